"""What is known of a recording once it is captioned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Literal, TypeAlias

from avforge.categories.category import Annexes, Row
from avforge.categories.long_audio import CAPTIONS, SEGMENTS, SUMMARIES, TRAITS, encode_spans
from avforge.core.clock import Seconds, Span
from avforge.core.measurements import Turn
from avforge.core.source import Language

Kind: TypeAlias = Literal["voice", "sound", "music"]
Pitch: TypeAlias = Literal["low", "medium", "high"]
Loudness: TypeAlias = Literal["soft", "medium", "loud"]


@dataclass(frozen=True, kw_only=True)
class Voicing:
    """Who speaks, and how."""

    speaker: str | None = None
    emotion: str | None = None
    age: str | None = None
    gender: str | None = None
    timbre: str | None = None
    pitch: Pitch | None = None
    loudness: Loudness | None = None


@dataclass(frozen=True)
class Caption(Voicing):
    """One thing that is heard, in seconds of the recording."""

    kind: Kind
    span: Span
    text: str
    pitch_hz: float | None = None
    loudness_db: float | None = None

    @property
    def traits(self) -> dict[str, str]:
        return {name: said for name in TRAITS if (said := getattr(self, name))}

    def __str__(self) -> str:
        when = f"{self.span.start:.0f}-{self.span.end:.0f} s"
        if self.kind != "voice":
            return f"{when}, {self.kind}: {self.text}"
        traits = "; ".join(f"{name}: {said}" for name, said in self.traits.items())
        return f'{when}, {self.speaker or "voice"}{f" ({traits})" if traits else ""}: "{self.text}"'


@dataclass(frozen=True, slots=True)
class Clip:
    number: int
    span: Span
    speech: tuple[Span, ...]
    captions: tuple[Caption, ...] = ()
    transcript: str | None = None
    gap: str | None = None
    """Why nothing is known of the clip."""

    def __str__(self) -> str:
        lines = [f"{number}. {caption}" for number, caption in enumerate(self.captions, 1)]
        if self.transcript and self.transcript != joined_words(self.captions):
            lines.append(f'A speech recogniser hears: "{self.transcript}"')
        nothing = "(its caption is missing)" if self.gap else "(nothing is heard)"
        return "\n".join([f"Clip {self.number}", *(lines or [nothing])])


@dataclass(frozen=True, slots=True)
class Norm:
    """The median voice of a recording."""

    pitch_hz: float | None
    loudness_db: float | None


@dataclass(frozen=True, slots=True)
class Recording:
    clips: tuple[Clip, ...]
    language: Language
    domain: str
    summary: str
    norm: Norm
    turns: tuple[Turn, ...]
    """Empty without diarization."""

    @property
    def duration(self) -> Seconds:
        return self.clips[-1].span.end

    def annexes(self) -> Annexes:
        whole = {"language": self.language, "domain": self.domain, "summary": self.summary}
        return {
            SEGMENTS: [_segment_row(clip) for clip in self.clips],
            CAPTIONS: [_caption_row(clip, each) for clip in self.clips for each in clip.captions],
            SUMMARIES: [whole],
        }


def described(clips: Iterable[Clip]) -> str:
    return "\n\n".join(map(str, clips))


def joined_words(captions: Sequence[Caption]) -> str:
    return " ".join(caption.text for caption in captions if caption.kind == "voice")


def _segment_row(clip: Clip) -> Row:
    place = {"segment": clip.number, "start": clip.span.start, "end": clip.span.end}
    speech = encode_spans(clip.speech)
    return place | {"speech": speech, "transcript": clip.transcript, "gap": clip.gap}


def _caption_row(clip: Clip, caption: Caption) -> Row:
    row = {field.name: getattr(caption, field.name) for field in fields(caption)}
    span = row.pop("span")
    return {"segment": clip.number, "start": span.start, "end": span.end} | row
