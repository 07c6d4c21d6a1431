"""Cuts a recording into clips of even length, in the pauses of its speech."""

import math
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from avforge.core.clock import Seconds, Span
from avforge.core.measurements import Segmentation
from avforge.renderers.recordings import Decoded
from avforge.renderers.signals import ANALYSIS_RATE
from avforge.renderers.speech import FRAMES, HOP, WINDOW, SpeechDetector, frames_at, speech_spans

VERSION = 1
CLIP_S = 30.0, 40.0

_PER_S = 10  # places to cut
_STRIDE = ANALYSIS_RATE // _PER_S
_PAUSE_FRAMES = 31  # about half a second
_QUIET_DB = -70.0
_SLACK = 1e-6


def segment(
    sound: Decoded,
    detector: SpeechDetector,
    clip_s: tuple[Seconds, Seconds] = CLIP_S,
    *,
    threads: int = 1,
    step: int = FRAMES,
) -> Segmentation:
    """By default the windows do not overlap, which finds speech as well as a `step` of 1 s."""
    windows = sound.blocks(WINDOW, WINDOW - step * HOP)
    chances = detector.chances(windows, step, sound.samples, threads)
    clips = tile(sound.duration, clip_s, _harm(chances, _levels(sound)))
    return Segmentation(sound.duration, speech_spans(chances, sound.samples), clips)


def tile(
    duration: Seconds, clip_s: tuple[Seconds, Seconds], harm: NDArray[np.float64] | None = None
) -> tuple[Span, ...]:
    """The clips whose cuts do least harm in all. `harm` is that of a cut at each tenth of a second.

    Where no number of clips fits the duration, they are equal, and as near the range as can be.
    """
    cuts = None if harm is None else _best_cuts(duration, clip_s, harm)
    if cuts is None:
        fewest = max(1, math.floor(duration / clip_s[1]))
        count = min(
            (fewest, fewest + 1),
            key=lambda n: max(clip_s[0] - duration / n, duration / n - clip_s[1]),
        )
        cuts = [round(duration * number / count, 3) for number in range(1, count)]
    return tuple(Span(start, end) for start, end in pairwise([0.0, *cuts, duration]))


def _best_cuts(
    duration: Seconds, clip_s: tuple[Seconds, Seconds], harm: NDArray[np.float64]
) -> list[Seconds] | None:
    """A shortest path. Taking the best pause clip by clip would leave later cuts without one."""
    shortest, longest = _places(*clip_s)
    first, last = _places(max(0.0, duration - clip_s[1]), duration - clip_s[0])
    if not 0 < shortest <= longest or last < first:
        return None
    # `least[longest + n]` is the harm of the best clips that end at place n.
    least = np.full(longest + last + 1, np.inf)
    least[longest] = 0.0
    before = np.zeros(last + 1, np.int64)
    reach = sliding_window_view(least, longest - shortest + 1)
    # No clip starts and ends within `shortest` places, so that many are settled at once.
    for start in range(shortest, last + 1, shortest):
        places = np.arange(start, min(start + shortest, last + 1))
        before[places] = places - longest + reach[places].argmin(axis=1)
        least[longest + places] = least[longest + before[places]] + harm[places]

    place = first + int(least[longest + first :].argmin())
    if math.isinf(least[longest + place]):
        return None
    cuts = []
    while place:
        cuts.append(place / _PER_S)
        place = int(before[place])
    return cuts[::-1]


def _places(start: Seconds, end: Seconds) -> tuple[int, int]:
    return math.ceil(start * _PER_S - _SLACK), math.floor(end * _PER_S + _SLACK)


def _harm(chances: NDArray[np.float32], levels: NDArray[np.float32]) -> NDArray[np.float64]:
    """One cut in speech outweighs all else. After that, long and quiet pauses are best."""
    frames = frames_at(np.arange(len(levels)) / _PER_S).clip(0, len(chances) - 1)
    kernel = np.hanning(_PAUSE_FRAMES).astype(np.float32)
    around = np.convolve(np.pad(chances, _PAUSE_FRAMES // 2), kernel / kernel.sum(), "valid")
    loudness = (1 - levels / _QUIET_DB).clip(0, 1)
    return np.asarray(len(levels) * (chances[frames] > 0.5) + around[frames] + loudness, np.float64)


def _levels(sound: Decoded) -> NDArray[np.float32]:
    """In dB, of the 0.2 s around each place."""
    powers = []
    for block in sound.blocks(600 * _STRIDE):
        rows = np.pad(block, (0, -len(block) % _STRIDE)).reshape(-1, _STRIDE)
        powers.append(np.einsum("ij,ij->i", rows, rows) / _STRIDE)
    around = np.convolve(np.concatenate(powers), [0.5, 0.5])
    return np.asarray(10 * np.log10(around + 1e-10), np.float32)
