"""Which frames of a picture track are copied from their source, and which are encoded."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from avforge.core.clock import Seconds, frames_ceil
from avforge.core.footage import Copying, MediaRef
from avforge.core.hashing import digest
from avforge.core.profile import InputProfile, Profile
from avforge.core.timeline import Piece, Timeline
from avforge.renderers.canvas import Canvas
from avforge.renderers.probe import Library

# Longer tiles compress better. Shorter ones leave less for each clip to encode for itself.
_TILE: Seconds = 1.5


@dataclass(frozen=True, slots=True)
class Run:
    """Frames of a source that one encoder turns into packets, of which the first is a keyframe.

    The packets depend on nothing else, so any clip can use them, and it can stop at any one.
    """

    source: MediaRef
    canvas: Canvas
    frames: range | tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Encoded:
    run: Run
    length: int


@dataclass(frozen=True, slots=True)
class Copied:
    source: MediaRef
    keyframe: int
    """Counted at the source's own rate."""
    length: int


Stretch: TypeAlias = Encoded | Copied


def plan_of(timeline: Timeline, library: Library, profile: Profile) -> list[Stretch]:
    """Empty for a track that is to be encoded whole."""
    if not profile.splice:
        return []
    canvas = Canvas.of(timeline, library, profile)
    if isinstance(profile, InputProfile):
        if len(timeline.picture) > 1:
            return []
        [piece] = timeline.picture
        frames = tuple(piece.start + n for n in profile.sampled(piece.length, canvas.rate))
        plan: list[Stretch] = [Encoded(Run(piece.source, canvas, frames), len(frames))]
    else:
        plan = list(_stretches(timeline, library, canvas))
    # NVENC is for pictures of which nothing can be copied.
    spliced = profile.encoder == "x264" or any(isinstance(each, Copied) for each in plan)
    return plan if spliced else []


def _stretches(timeline: Timeline, library: Library, canvas: Canvas) -> Iterator[Stretch]:
    """Borrowed footage is copied too, if it was encoded as the lead was."""
    lead = library[timeline.lead].footage.streams.picture
    unscaled = (canvas.width, canvas.height) == (lead.width, lead.height)
    for piece in timeline.picture:
        picture = library[piece.source].footage.streams.picture
        alike = unscaled and picture.encoding == lead.encoding
        drift = picture.drift(canvas.rate, piece.start, piece.end)
        if picture.copying and alike and drift is not None:
            yield from _around_keyframes(piece, canvas, picture.keyframes, picture.copying, drift)
        else:
            # Only the frames before the first tile's edge are this piece's own.
            yield from _tiled(piece.source, canvas, piece.start, piece.end, exact=False)


def _around_keyframes(
    piece: Piece, canvas: Canvas, keyframes: tuple[int, ...], copying: Copying, drift: int
) -> Iterator[Stretch]:
    """Encode up to the first keyframe, copy on, and encode what needs frames past the end."""
    following, end = bisect_left(keyframes, piece.start + drift), piece.end + drift
    keyframe = min([*keyframes[following : following + 1], end])
    stop = copying.last_stop(keyframe, end) or keyframe
    yield from _tiled(piece.source, canvas, piece.start, keyframe - drift, exact=True)
    if keyframe < stop:
        yield Copied(piece.source, keyframe, stop - keyframe)
    yield from _tiled(piece.source, canvas, stop - drift, piece.end, exact=True)


def _tiled(
    source: MediaRef, canvas: Canvas, start: int, end: int, *, exact: bool
) -> Iterator[Encoded]:
    while start < end:
        edge = _next_edge(source, frames_ceil(_TILE, canvas.rate), start)
        stop = min(edge, end)
        yield Encoded(Run(source, canvas, range(start, stop if exact else edge)), stop - start)
        start = stop


def _next_edge(source: MediaRef, tile: int, start: int) -> int:
    """Tiles are uneven, so that keyframes tell neither a source's clock nor a clip's seams."""
    # Two keyframes in a row would need different ids, so a run has two frames where it can.
    return next(
        edge
        for number in range(start // tile, start // tile + 4)
        if (edge := number * tile + int(digest(source.fingerprint, number), 16) % tile) > start + 1
    )
