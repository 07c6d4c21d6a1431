"""What a converter yields: one record for each row of an annotation file, not yet checked."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from avforge.core.clock import Seconds, Span
from avforge.core.source import Language, Link, Modality, Question

Kind: TypeAlias = Literal["event", "step"]


# Timed and Row are tuples because every build makes them by the hundred thousand.
class Timed(NamedTuple):
    label: str
    times: tuple[tuple[str | float, str | float], ...]
    """The start and end of each occurrence, as written: seconds or `[HH:]MM:SS.ff`."""
    kind: Kind | None = "event"
    """None where a faulty row does not tell."""
    modality: Modality = "both"
    action: str = ""
    named: bool = True
    """False for a class such as `Other`, which takes up time but cannot be asked about."""


@dataclass(frozen=True, slots=True)
class Tags:
    labels: tuple[str, ...] = ()
    events_marked: bool = False
    """Someone looked for events in this video and marked none."""


@dataclass(frozen=True, slots=True)
class Fault:
    reason: str
    problem: str


class Row(NamedTuple):
    at: str
    """Such as `events.csv row 12`. It ends up in releases, so it names no folder of the user's."""
    video_id: str
    says: Timed | Tags | Question
    fault: Fault | None = None
    """What is wrong with the row, where only its converter can tell."""
    origin_id: str = ""
    """Empty where it is the video id, or where another row of the video gives it."""
    file: str = ""
    """The row's name for the media file, where that is not just the video id."""
    in_sync: bool = True
    annotated_s: Seconds | None = None
    """The video's length, where it differs from video to video."""
    link: Link | None = None
    language: Language | None = None
    domain: str = ""


def youtube(youtube_id: str, window: Span | None = None) -> Link:
    return Link(f"https://www.youtube.com/watch?v={youtube_id}", window)


ORPHAN = "orphan_row"
"""The reason for a row that names a video which its dataset does not list."""
