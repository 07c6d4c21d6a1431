"""Which frames of a picture track are copied from their source, and which are encoded."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from avforge.core.clock import Seconds, frames_ceil
from avforge.core.footage import MediaRef, PictureStream
from avforge.core.hashing import digest
from avforge.core.timeline import Piece, Timeline
from avforge.renderers.canvas import Canvas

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


Stretch: TypeAlias = Encoded | Piece
"""A piece is copied."""

CopiedEnd: TypeAlias = Callable[[int, int], int]
"""From a keyframe, and up to a frame: how far the source's packets reach with none missing."""


def can_copy(timeline: Timeline, canvas: Canvas, lead: PictureStream) -> bool:
    """Never beside borrowed footage: what is copied would mark the scene that holds the answer."""
    own = all(piece.source == timeline.lead for piece in timeline.picture)
    return own and lead.reorder is not None and canvas.fits(lead)


def around_keyframes(
    piece: Piece, canvas: Canvas, keyframes: tuple[int, ...], copied_end: CopiedEnd
) -> Iterator[Stretch]:
    """Encode up to the first keyframe, copy on, and encode what needs frames past the end."""
    inside = keyframes[bisect_left(keyframes, piece.start) : bisect_right(keyframes, piece.end)]
    start = end = piece.end
    if inside and inside[0] < piece.end:
        start = inside[0]
        end = piece.end if inside[-1] == piece.end else copied_end(inside[-1], piece.end)
    yield from _tiled(piece.source, canvas, piece.start, start, exact=True)
    if start < end:
        yield Piece(piece.source, start, end - start)
    yield from _tiled(piece.source, canvas, end, piece.end, exact=True)


def in_tiles(piece: Piece, canvas: Canvas) -> Iterator[Stretch]:
    """Encode all of it. Only the frames before the first tile's edge are this piece's own."""
    return _tiled(piece.source, canvas, piece.start, piece.end, exact=False)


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
