"""Where a training window lies in a released clip."""

import random
from collections.abc import Sequence

from avforge.core.clock import MILLISECOND, Seconds, Span, frames_ceil, frames_floor, hull
from avforge.core.errors import Reject
from avforge.core.footage import Footage
from avforge.core.timeline import Piece

# An event that begins with the crop cannot be seen to begin. Frames are sampled a second apart.
_MARGIN: Seconds = 1.0


def window_in(clip: Footage, held: Sequence[Span], length: Seconds, rng: random.Random) -> Piece:
    """One of the windows that hold every span, each as likely as the next.

    The margin narrows where the spans would not fit with it.
    """
    rate, frames = clip.rate, clip.streams.picture.frames
    if (size := frames_floor(length, rate)) >= frames:
        return Piece(clip.ref, 0, frames)
    earliest, latest = 0, frames - size
    if held:
        answer = hull(held)
        first = max(0, frames_floor(answer.start + MILLISECOND / 2, rate))
        last = min(frames, frames_ceil(answer.end - MILLISECOND / 2, rate))
        if (spare := size - (last - first)) < 0:
            raise Reject("too_long", f"the answer takes {answer.length:.2f} s of {length:g} s")
        margin = min(frames_ceil(_MARGIN, rate), spare // 2)
        earliest, latest = (
            min(max(0, place), latest) for place in (last + margin - size, first - margin)
        )
    return Piece(clip.ref, rng.randint(earliest, latest), size)
