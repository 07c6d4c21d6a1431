"""What people say about items. A workspace keeps it in journals, outside its releases."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from pydantic import AwareDatetime, model_validator

from avforge.core.clock import Seconds
from avforge.core.item import AnswerOrigin, Split
from avforge.core.stored import Stored

Outcome: TypeAlias = Literal["accepted", "corrected", "wrong", "invalid", "unsure"]

ERROR_KINDS: Mapping[str, str] = {
    "timing": "The times are off",
    "label": "The words or the option are wrong",
    "absent": "The event is not in the clip",
    "ambiguous": "More than one answer fits",
    "giveaway": "It can be answered without the clip",
    "wording": "The question is unclear",
    "media": "The picture or sound is faulty",
    "other": "Something else",
}


class Entry(Stored):
    reviewer: str
    time: AwareDatetime
    release: str
    """The version that was on the screen."""


class OnItem(Entry):
    item: str
    bundle: str
    category: str
    dataset: str
    split: Split
    posed: str
    """A digest of the question and the clip."""


@dataclass(frozen=True, slots=True)
class Scene:
    """What it takes to find a verdict's subject again, once the item is cut or worded anew."""

    question: str
    """With any options."""
    fingerprint: str
    """Of the item's own video."""
    offset_s: Seconds
    """A time in that video, less the same moment's time in the clip."""
    answer_origin: AnswerOrigin


class Verdict(OnItem):
    """A reviewer's later verdict on the same question, clip and answer takes its place."""

    answer: str
    """The reference that was judged, as JSON."""
    valid: bool | None
    """Whether the task is sound. None is unsure."""
    correct: bool | None
    """Whether the reference is right."""
    errors: tuple[str, ...] = ()
    notes: str = ""
    corrected: str | None = None
    scene: Scene | None = None

    @property
    def outcome(self) -> Outcome:
        if self.valid is False:
            return "invalid"
        if self.correct is False:
            return "wrong" if self.corrected is None else "corrected"
        return "accepted" if self.valid and self.correct else "unsure"

    @property
    def finds_fault(self) -> bool:
        return False in (self.valid, self.correct)

    @property
    def rejects(self) -> bool:
        return self.finds_fault and self.corrected is None

    @model_validator(mode="after")
    def _corrects_a_fault(self) -> Self:
        if self.corrected is not None and (self.valid, self.correct) != (True, False):
            raise ValueError("only the wrong reference of a valid task can be corrected")
        return self


class BlindAnswer(OnItem):
    response: str


class Viewing(Entry):
    """Someone was given released test items to look at."""

    blind: bool
    items: tuple[str, ...]
