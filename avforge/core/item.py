"""How a candidate ends: as the items of a bundle, or as a rejection."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

from avforge.core.clock import Seconds, Span
from avforge.core.footage import MediaRef
from avforge.core.timeline import Timeline

Split: TypeAlias = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

AnswerOrigin: TypeAlias = Literal["upstream", "rendered", "signal", "model", "human"]
Stage: TypeAlias = Literal[
    "convert", "probe", "propose", "refine", "select", "compose", "gate", "render"
]
STAGES: tuple[Stage, ...] = get_args(Stage)


@dataclass(frozen=True, slots=True)
class Label:
    """An annotation as its dataset has it, in the source's seconds. A question has no times."""

    label: str
    start: Seconds | None = None
    end: Seconds | None = None

    @classmethod
    def of(cls, label: str, span: Span) -> "Label":
        return cls(label, span.start, span.end)


@dataclass(frozen=True, slots=True)
class Draft:
    """What a recipe decides about an item. Times in the answer are clip seconds."""

    question: str
    answer: Any
    answer_origin: AnswerOrigin
    timeline: Timeline
    """Exactly what a model is given."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    extra_clips: Mapping[str, Timeline] = field(default_factory=dict)
    """Further clips by name: `full` is released as `media_full` and `timeline_full`."""
    upstream: tuple[Label, ...] = ()
    """What a model was given to refine. Empty if none was asked."""

    @property
    def clips(self) -> dict[str, Timeline]:
        """Every clip, by the suffix of its columns."""
        return {"": self.timeline} | {f"_{name}": clip for name, clip in self.extra_clips.items()}

    @property
    def sources(self) -> frozenset[MediaRef]:
        return frozenset(ref for clip in self.clips.values() for ref in clip.sources)


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    category: str
    split: Split
    group_id: str
    bundle_id: str
    dataset: str
    video_id: str
    origin_id: str
    license: str
    draft: Draft
    trail: tuple[str, ...]
    media: Mapping[str, str] = field(default_factory=dict)
    """Paths in the release, keyed like `Draft.clips`. Empty until the item is rendered."""


Bundle: TypeAlias = tuple[Item, ...]
"""Items that are kept or dropped together."""


@dataclass(frozen=True, slots=True)
class Rejection:
    id: str
    category: str | None
    """None for a row or a video, which no category got to see."""
    dataset: str
    video_id: str
    stage: Stage
    reason: str
    detail: str
    trail: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Tally:
    """One stage of the funnel. It counts rows, then videos, then candidates."""

    category: str | None
    dataset: str
    stage: Stage
    entered: int
    kept: int
    rejected: int
