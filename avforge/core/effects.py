"""Everything that a recipe may ask of the outside world."""

from collections.abc import Awaitable, Iterable
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar

from avforge.core.clock import Seconds, Span
from avforge.core.endpoint import Role
from avforge.core.errors import Reject
from avforge.core.footage import Footage, MediaRef
from avforge.core.forms import Form
from avforge.core.measurements import Attack, Prosody, Segmentation, Series, Turn
from avforge.core.profile import InputProfile
from avforge.core.timeline import Timeline

F = TypeVar("F", bound=Form)
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Soundtrack:
    """An input with no picture: spans of one source, end to end, as a 16 kHz mono WAV file."""

    source: MediaRef
    spans: tuple[Span, ...]

    @property
    def duration(self) -> Seconds:
        return sum(span.length for span in self.spans)


@dataclass(frozen=True, slots=True)
class View:
    """What a model under test is given of a released file."""

    source: MediaRef
    span: Span
    """With a picture, it begins at zero."""
    heard_s: Seconds
    """How much of the span has its sound."""
    picture: InputProfile | None = None
    """None gives a 16 kHz mono WAV file."""
    shuffle: int | None = None
    """A seed that puts the frames in another order."""

    @property
    def duration(self) -> Seconds:
        return self.span.length


Shown: TypeAlias = Timeline | Soundtrack | View


@dataclass(frozen=True, slots=True)
class Ask:
    key: str
    """Names the reply. Asks with one key are paid for once."""
    role: Role
    stage: str
    """The name of the prompt's template."""
    prompt: str
    form: type[Form] | None
    """None asks for free text."""
    shown: Shown | None = None
    attempt: int = 1
    language: str | None = None
    """Of a transcription. With none, the server guesses."""

    @property
    def transcribes(self) -> bool:
        return self.stage == "transcription"


class Deferred(Exception):
    """A reply is not in yet. The candidate is run again from the top once it is."""


class Asking(Protocol):
    async def ask(
        self,
        role: Role,
        stage: str,
        form: type[F],
        shown: Shown | None = None,
        /,
        *,
        assume: F | None = None,
        attempts: int = 1,
        **values: object,
    ) -> F:
        """A model's reply to the template `stage`, filled with the values.

        Raises Reject if the reply is invalid or an abstention. Let Deferred pass. `assume` stands
        in for a missing reply in a dry run, so that it can count the calls and items that follow.
        With more `attempts`, a model is told what was wrong with its reply, and asked again.
        """

    async def transcribe(self, sound: Soundtrack, language: str | None, *, assume: str = "") -> str:
        """By the `asr` role."""


class Effects(Asking, Protocol):
    """Times are source seconds. A measurement raises Reject if the media cannot be decoded."""

    async def spectrum(self, footage: Footage, span: Span) -> Series:
        """The level of each frequency band, in dB below full scale."""

    async def motion(self, footage: Footage, span: Span) -> Series:
        """How many pixels in 10,000 change by the next step."""

    async def attacks(self, footage: Footage, span: Span) -> tuple[Attack, ...]: ...

    async def speech(self, footage: Footage, span: Span) -> tuple[Span, ...]: ...

    async def segments(self, footage: Footage, clip_s: tuple[Seconds, Seconds]) -> Segmentation:
        """Of a whole recording, as are the next two."""

    async def prosody(self, footage: Footage) -> Prosody: ...

    async def turns(self, footage: Footage) -> tuple[Turn, ...]:
        """Who speaks when. Empty unless the manifest names a diarization pipeline."""


async def together(steps: Iterable[Awaitable[T]]) -> list[T]:
    """Awaits every step though some are deferred, so that all their calls go out in one round."""
    results, faults = [], []
    for step in steps:
        try:
            results.append(await step)
        except (Deferred, Reject) as fault:
            faults.append(fault)
    if faults:
        # Deferred comes first, so that the outcome does not depend on which replies are in.
        raise min(faults, key=lambda fault: isinstance(fault, Reject))
    return results
