"""Whether a clip that was rendered from another copy of its sources holds the same."""

import numpy as np

from avforge.core.clock import Seconds, Span
from avforge.core.measurements import Series
from avforge.core.timeline import Track

# In grey levels and decibels. Encoding again moves a sketch by a fraction of these.
_MOST_ERROR = {"picture": 4.0, "sound": 3.0}
_MOST_OFFSET = {"picture": 12.0, "sound": 9.0}
_MOST_LAG: dict[Track, Seconds] = {"picture": 0.08, "sound": 0.04}
_QUIETEST_DB = 60
_WINDOW: Seconds = 1.0
_LEAST_SLOPE = 60.0


def unlikeness(track: Track, wanted: Series, found: Series, piece: Span) -> str | None:
    """How one piece of a clip differs from its sketch, if it does. Volume and brightness may."""
    if len(wanted.values) != len(found.values):
        return f"its {track} has another length"
    # The steps at the edges hold some of the neighbouring pieces.
    inner = piece.widened(-1.5 * wanted.step)
    if inner.length < 2 * wanted.step:
        return None
    one, other = (each.during(inner).rows.astype(float) for each in (wanted, found))
    clear = np.ones(one.shape, bool)
    if track == "sound":
        clear = np.minimum(one, other) < _QUIETEST_DB
    difference = (other - one) * clear
    offset = np.median(difference[clear]) if clear.any() else 0.0
    difference -= np.clip(offset, -_MOST_OFFSET[track], _MOST_OFFSET[track]) * clear

    errors = np.abs(difference).mean(axis=1)
    window = min(round(_WINDOW / wanted.step), len(errors))
    if np.convolve(errors, np.ones(window) / window, "valid").max() > _MOST_ERROR[track]:
        return f"its {track} differs"

    # A small shift shows as an error in proportion to the slope.
    slope = np.gradient(one, axis=0) * clear if len(one) > 1 else np.zeros(one.shape)
    if (steepness := float((slope**2).sum())) > _LEAST_SLOPE:
        lag = -float((difference * slope).sum()) / steepness * wanted.step
        if abs(lag) > _MOST_LAG[track]:
            return f"its {track} is {'late' if lag > 0 else 'early'}"
    return None
