"""Bootstrap intervals that resample whole groups, since items of one video are not independent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Table: TypeAlias = NDArray[np.float64]
"""A row for each item or resample, and a column for each metric. NaN is no value."""

RESAMPLES = 2_000
PAIRED_RESAMPLES = 10_000
_DRAWS_AT_ONCE = 200_000


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean and its 95% interval. One group gives no interval, and no item no mean."""

    value: float | None
    low: float | None
    high: float | None
    n: int


def means(values: Table) -> Table:
    """Of each column's values."""
    return _ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0, dtype=float))


def resampled_means(values: Table, groups: Sequence[str], resamples: int = RESAMPLES) -> Table:
    """Each column's mean in each resample. Columns share the draws, and so can be compared.

    A column whose values lie in one group is all NaN: resampling can tell nothing about it.
    """
    names, group_of = np.unique(np.asarray(groups), return_inverse=True)
    count, width = len(names), values.shape[1]
    totals = np.zeros((count, 2 * width))
    np.add.at(totals, group_of, np.hstack([np.nan_to_num(values), ~np.isnan(values)]))
    random, batch, sums = np.random.default_rng(0), max(1, _DRAWS_AT_ONCE // count), []
    for done in range(0, resamples, batch):
        rows = min(batch, resamples - done)
        drawn = random.integers(count, size=(rows, count)) + count * np.arange(rows)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=rows * count).reshape(rows, count)
        sums.append(weights.astype(float) @ totals)
    resampled = _ratio(*np.hsplit(np.vstack(sums), 2))
    resampled[:, np.count_nonzero(totals[:, width:], axis=0) < 2] = np.nan
    return resampled


def estimate(value: float, resampled: Table, n: int) -> Estimate:
    """The percentile interval of one statistic."""
    known = resampled[~np.isnan(resampled)]
    low, high = np.quantile(known, (0.025, 0.975)).tolist() if len(known) else (None, None)
    return Estimate(None if np.isnan(value) else float(value), low, high, n)


def estimates(values: Table, groups: Sequence[str], resamples: int = RESAMPLES) -> list[Estimate]:
    """One for each column. For a paired comparison, pass the items' differences."""
    counts = np.sum(~np.isnan(values), axis=0).tolist()
    return list(map(estimate, means(values), resampled_means(values, groups, resamples).T, counts))


def macro_estimate(values: Table, groups: Sequence[str]) -> Estimate:
    """The mean of the columns' means, so that each stratum weighs the same."""
    resampled = resampled_means(values, groups).mean(axis=1)
    return estimate(float(means(values).mean()), resampled, len(values))


def gap_estimate(values: Table, groups: Sequence[str]) -> Estimate:
    """The first column's mean, less the second's."""
    gap = np.subtract(*resampled_means(values, groups).T)
    return estimate(np.subtract(*means(values)), gap, int(np.sum(~np.isnan(values))))


def stratified(values: Table, strata: Sequence[str | None]) -> dict[str, Table]:
    """One column for each stratum, as it first occurs, with NaN for the items outside it."""
    labels = np.array(strata, dtype=object)
    names = (name for name in dict.fromkeys(strata) if name is not None)
    return {name: np.where(labels == name, values, np.nan) for name in names}


def _ratio(sums: Table, counts: Table) -> Table:
    ratios: Table = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    return ratios
