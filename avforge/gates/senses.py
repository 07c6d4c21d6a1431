"""Whether there is anything to hear or to see. What was not measured gets the benefit of doubt."""

from statistics import fmean

import numpy as np

from avforge.core.measurements import Series

# Moments this far below a stretch's loudest count for less: the ear is busy with the loud ones.
_BACKGROUND = 0.1
_CLEAREST_STEPS = 4
_AMPLITUDES = 10 ** (np.arange(256) / -20.0)


def is_silent(spectrum: Series, silence_db: float) -> bool:
    return bool(spectrum.values) and -int(spectrum.rows.min()) < silence_db


def is_still(motion: Series, min_motion: int) -> bool:
    return bool(motion.values) and max(motion.values) < min_motion


def is_slide_show(motion: Series, min_motion: int, min_moving_share: float) -> bool:
    """Slides and lyric cards change now and then, but not with any sound."""
    moving = int(np.count_nonzero(motion.rows >= min_motion))
    return moving < min_moving_share * len(motion.values)


def sound_alike(one: Series, other: Series, min_contrast: float) -> bool:
    return bool(one.values and other.values) and contrast(one, other) < min_contrast


def contrast(one: Series, other: Series) -> float:
    """How much two stretches differ at their clearest moments, from 0 to 1.

    Steady noise scores about 0.15 against itself, a change of 6 dB 0.3, and another note 0.8.
    """
    steps = min(len(one.values), len(other.values)) // one.width
    first, second = _AMPLITUDES.take(one.rows[:steps]), _AMPLITUDES.take(other.rows[:steps])
    level = (first + second).sum(axis=1)
    unlike = np.abs(first - second).sum(axis=1) / (level + _BACKGROUND * level.max())
    return fmean(sorted(unlike.tolist())[-_CLEAREST_STEPS:])
