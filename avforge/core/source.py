"""What a converter makes of a dataset: one record a video, in the video's own seconds."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from avforge.core.clock import Seconds, Span

Modality: TypeAlias = Literal["audio", "visual", "both"]
Material: TypeAlias = Literal["video", "recording"]
"""Of a recording, only the sound is used, and it is used whole."""
Language: TypeAlias = Literal["en", "zh"]


@dataclass(frozen=True, slots=True)
class Event:
    label: str
    span: Span
    modality: Modality = "both"

    def __post_init__(self) -> None:
        _share_label(self)


@dataclass(frozen=True, slots=True)
class Step:
    label: str
    span: Span
    action: str = ""
    """Equal for steps that are one action, however worded. Empty to compare them by label."""

    def __post_init__(self) -> None:
        _share_label(self)


def _share_label(annotation: Event | Step) -> None:
    """A dataset has a few hundred classes, and a parser makes a string for every row."""
    object.__setattr__(annotation, "label", sys.intern(annotation.label))


@dataclass(frozen=True, slots=True)
class Question:
    """A question about the whole video, with no times."""

    text: str
    answer: str | None = None


@dataclass(frozen=True, slots=True)
class Unplaced:
    """An event or step whose row was rejected, or whose class names nothing, such as `Other`.

    It still happened, so "first", "next" and "event-free" are in doubt around it.
    """

    kind: Literal["event", "step"]
    label: str
    near: Span | None
    """Between the row's two times, if both could be read. Otherwise it may lie anywhere."""


@dataclass(frozen=True, slots=True)
class Link:
    """Where a video can be downloaded."""

    url: str
    window: Span | None = None
    """The part of the hosted video that was annotated. None for all of it."""


@dataclass(frozen=True, slots=True)
class Source:
    dataset: str
    """The source's name in the manifest."""
    converter: str
    video_id: str
    origin_id: str
    """The recording this was cut from, such as a YouTube id. Equal across datasets."""
    license: str
    media: Path | None = None
    events: tuple[Event, ...] = ()
    steps: tuple[Step, ...] = ()
    questions: tuple[Question, ...] = ()
    tags: tuple[str, ...] = ()
    """Classes said to be in the video, with no times."""
    unplaced: tuple[Unplaced, ...] = ()
    events_marked: bool = False
    """Someone marked this video's events, so the time between them is event-free."""
    annotated_s: Seconds | None = None
    """The length of the clip that was annotated, where the dataset fixes it."""
    resolution_s: Seconds = 0.0
    """The step of the annotated times. Zero means exact."""
    in_sync: bool = True
    """False where the dataset's authors altered the sound or the picture."""
    link: Link | None = None
    material: Material = "video"
    language: Language | None = None
    domain: str = ""
    id: str = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", f"{self.dataset}/{self.video_id}")

    @property
    def labels(self) -> frozenset[str]:
        """Every class known to be somewhere in the video."""
        timed: tuple[Event | Step | Unplaced, ...] = (*self.events, *self.steps, *self.unplaced)
        return frozenset(self.tags) | {each.label for each in timed}
