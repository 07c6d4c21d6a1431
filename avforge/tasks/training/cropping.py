"""Where a training window lies in a released clip."""

import random
from collections.abc import Sequence

from avforge.core.clock import Seconds, Span, frames_ceil, frames_floor
from avforge.core.errors import Reject
from avforge.core.footage import Footage
from avforge.core.timeline import Piece

# An event that begins with the crop cannot be seen to begin. Frames are sampled a second apart.
_MARGIN: Seconds = 1.0
# A release gives times to the millisecond.
_ROUNDING: Seconds = 0.001


def window_in(clip: Footage, held: Sequence[Span], length: Seconds, rng: random.Random) -> Piece:
    """One of the windows that hold every span, each as likely as the next.

    The margin narrows where the spans would not fit with it.
    """
    rate, frames = clip.rate, clip.streams.picture.frames
    if (size := frames_floor(length, rate)) >= frames:
        return Piece(clip.ref, 0, frames)
    earliest, latest = 0, frames - size
    if held:
        start, end = min(span.start for span in held), max(span.end for span in held)
        first = max(0, frames_floor(start + _ROUNDING / 2, rate))
        last = min(frames, frames_ceil(end - _ROUNDING / 2, rate))
        if (spare := size - (last - first)) < 0:
            raise Reject("too_long", f"the answer takes {end - start:.2f} s of {length:g} s")
        margin = min(frames_ceil(_MARGIN, rate), spare // 2)
        earliest, latest = (
            min(max(0, place), latest) for place in (last + margin - size, first - margin)
        )
    return Piece(clip.ref, rng.randint(earliest, latest), size)
