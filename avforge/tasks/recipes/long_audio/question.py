"""A question while it is written and checked, and the desk at which that is done."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from avforge.categories.long_audio import LETTERS, Task
from avforge.core.clock import Span
from avforge.core.forms import Form
from avforge.core.source import Language
from avforge.prompts import Prompts
from avforge.tasks.recipes.long_audio.crew import Crew
from avforge.tasks.recipes.long_audio.recording import Clip, Recording, described
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings

F = TypeVar("F", bound=Form)

_LANGUAGES = {"en": "English", "zh": "Chinese"}


@dataclass(frozen=True, slots=True)
class Slot:
    """One of a task's questions. Each has its own stretch, which spreads the evidence."""

    task: Task
    number: int
    stretch: Span


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    right: str
    wrong: tuple[str, ...]
    evidence: tuple[Span, ...]
    gist: str
    """The writer's own words, by which duplicates are found."""
    aspect: str | None = None
    tell: tuple[str, int] | None = None
    """What a blind guesser could go by: a feature of the right option, and its value."""

    def options(self, place: int) -> list[str]:
        """Rotated, so that the right one is at that place."""
        ring = self.right, *self.wrong
        return [ring[(index - place) % len(LETTERS)] for index in range(len(LETTERS))]


@dataclass(frozen=True, slots=True)
class Passed:
    question: Question
    task: Task
    language: Language
    domain: str
    place: int
    """Of the right option."""


@dataclass(frozen=True, slots=True)
class Desk:
    slot: Slot
    recording: Recording
    crew: Crew
    settings: LongAudioSettings
    prompts: Prompts
    rng: random.Random

    @property
    def nearby(self) -> list[Clip]:
        return [clip for clip in self.recording.clips if clip.span.overlaps(self.slot.stretch)]

    async def write(self, stage: str, assume: F, clips: Sequence[Clip] = (), /, **values: Any) -> F:
        recording = self.recording
        return await self.crew.ask(
            "write",
            stage,
            assume,
            task=self.slot.task,
            language=_LANGUAGES[recording.language],
            diarized=bool(recording.turns),
            summary=recording.summary,
            captions=described(clips),
            **values,
        )

    def worded(self, name: str, /, **values: object) -> str:
        """Our own wording, so that what is asked is just what was checked."""
        template = f"long_audio/{self.recording.language}/{name}"
        return self.prompts.word_question(template, self.rng, **values)

    def unasked(self, count: int) -> list[str]:
        """What a dry run takes a writer's phrases to be. They are alike in length alone."""
        word = "未问" if self.recording.language == "zh" else "unasked"
        rng = random.Random(repr(self.slot))
        return [f"{word} {rng.getrandbits(32):010} {rng.getrandbits(32):010}" for _ in range(count)]
