"""Moves an edge that the rules leave free to where the picture can be cut without encoding.

A source that cannot be copied, or that a dry run has not read, leaves every edge where it is.
"""

from bisect import bisect_left, bisect_right

from avforge.core.clock import Seconds, Span, frames_ceil, frames_floor, seconds_at
from avforge.core.footage import Footage

_REACH: Seconds = 4.0
# H.264 holds back 16 frames at most.
_FRAMES_BACK = 16


def keyframes_in(footage: Footage, span: Span) -> tuple[int, ...]:
    picture = footage.streams.picture
    if not picture.copying:
        return ()
    first = bisect_left(picture.keyframes, frames_ceil(span.start, picture.rate))
    end = bisect_right(picture.keyframes, frames_floor(span.end, picture.rate))
    return picture.keyframes[first:end]


def cheap_start(footage: Footage, drawn: Seconds, allowed: Span) -> Seconds:
    """Never the source's own start, from which a label's time would be the answer."""
    near = keyframes_in(footage, Span(drawn, drawn).widened(_REACH).within(allowed))
    times = (seconds_at(frame, footage.rate) for frame in near if frame)
    return min(times, key=lambda time: abs(time - drawn), default=drawn)


def cheap_end(footage: Footage, drawn: Seconds, earliest: Seconds) -> Seconds:
    rate = footage.rate
    stop = cheap_stop(footage, frames_floor(drawn, rate), frames_ceil(earliest, rate))
    return drawn if stop is None else seconds_at(stop, rate)


def cheap_stop(footage: Footage, drawn: int, earliest: int) -> int | None:
    """A frame before which a copy can end, at most a few sooner than the one drawn."""
    copying = footage.streams.picture.copying
    return copying.last_stop(max(earliest, drawn - _FRAMES_BACK), drawn) if copying else None
