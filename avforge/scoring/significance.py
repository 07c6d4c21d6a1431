"""Whether a mean score is surely above a ceiling, when the items of a group go together."""

from collections.abc import Sequence

import numpy as np

from avforge.scoring.intervals import Table


def p_above(scores: Table, groups: Sequence[str], ceiling: float) -> float:
    """A one-sided binomial test on an effective number of items, for scores from 0 to 1.

    A bootstrap is sure of itself whenever a few groups happen to agree. Here the items are
    discounted by how alike those of a group are, and again by how few groups show that.
    """
    _, group_of = np.unique(np.asarray(groups), return_inverse=True)
    count, mean = int(group_of.max()) + 1, float(scores.mean())
    if count < 2 or mean <= ceiling:
        return 1.0
    from scipy.special import betainc, ndtri, stdtrit  # slow to import, and seldom reached

    sizes = np.bincount(group_of)
    effective = float(sizes.sum() ** 2 / (sizes**2).sum())
    residuals = np.bincount(group_of, scores - mean) / len(scores)
    if (variance := float(residuals @ residuals) * count / (count - 1)) > 1e-12:
        caution = (ndtri(0.975) / stdtrit(count - 1, 0.975)) ** 2
        effective = max(effective, min(len(scores), mean * (1 - mean) / variance) * caution)
    return float(betainc(effective * mean, effective * (1 - mean) + 1, ceiling))


def holm(p_values: Sequence[float], alpha: float) -> set[int]:
    """The places of the tests that hold, with a risk of `alpha` that any of them is false."""
    sure: set[int] = set()
    for place in sorted(range(len(p_values)), key=p_values.__getitem__):
        if p_values[place] * (len(p_values) - len(sure)) > alpha:
            break
        sure.add(place)
    return sure
