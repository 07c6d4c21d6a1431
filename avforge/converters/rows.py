"""What a converter yields: one record for each row of an annotation file, not yet checked."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from avforge.core.source import Modality, Question

Kind: TypeAlias = Literal["event", "step"]


@dataclass(frozen=True, slots=True)
class Timed:
    label: str
    times: tuple[tuple[str | float, str | float], ...]
    """The start and end of each occurrence, as written: seconds or `[HH:]MM:SS.ff`."""
    kind: Kind | None = "event"
    """None where a faulty row does not tell."""
    modality: Modality = "both"


@dataclass(frozen=True, slots=True)
class Tags:
    labels: tuple[str, ...] = ()
    events_marked: bool = False
    """Someone looked for events in this video and marked none."""


@dataclass(frozen=True, slots=True)
class Fault:
    reason: str
    problem: str


@dataclass(frozen=True, slots=True)
class Row:
    at: str
    """Such as `events.csv row 12`. It ends up in releases, so it names no folder of the user's."""
    video_id: str
    says: Timed | Tags | Question
    fault: Fault | None = None
    """What is wrong with the row, where only its converter can tell."""
    origin_id: str = ""
    """Empty where it is the video id, or where another row of the video gives it."""
    file: str = ""
    """The row's name for the media file, where it has a folder or an extension."""
    in_sync: bool = True


ORPHAN = "orphan_row"
"""The reason for a row that names a video which its dataset does not list."""
