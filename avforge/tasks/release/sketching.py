"""`sketches.parquet`: what a media-free release keeps of each clip, to know it again by."""

from collections.abc import Iterator
from pathlib import Path

from avforge.categories.category import Row
from avforge.core.measurements import Series
from avforge.core.timeline import Timeline, Track
from avforge.gates.likeness import unlikeness
from avforge.renderers.sketches import sketch_of

SKETCH_COLUMNS: dict[str, type] = {"media": str, "picture": bytes, "sound": bytes}


def sketch_row(path: str, clip: Path) -> dict[str, object]:
    picture, sound = sketch_of(clip)
    return {"media": path, "picture": picture.values, "sound": sound.values}


def unlike_sources(clip: Path, timeline: Timeline, sketch: Row) -> Iterator[tuple[str, str]]:
    """The id of each source whose part of the clip is not as sketched, and how."""
    tracks: tuple[Track, Track] = "picture", "sound"
    for track, found in zip(tracks, sketch_of(clip), strict=True):
        wanted = Series(found.start, found.step, found.width, sketch[track])
        for source, taken, placed in timeline.placements(track):
            if how := unlikeness(track, wanted, found, placed):
                yield source.id, f"{how}, between {taken.start:.1f} and {taken.end:.1f} s"
