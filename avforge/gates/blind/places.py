"""Every constant guess of a time at once. The real metrics are too slow to try on so many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from avforge.core.clock import Span

Floats: TypeAlias = NDArray[np.float64]

_MOMENTS, _STARTS, _LENGTHS = 96, 24, 8
_ROUNDING = 1e-6


def edges_of(spans: Sequence[Span]) -> Floats:
    """A row of starts and a row of ends."""
    return np.array([[span.start for span in spans], [span.end for span in spans]], float)


def rulers_along(parts: Floats) -> list[Floats]:
    """Seconds from each part's start, seconds from its end, and shares of it.

    A ruler is a row of origins and a row of units, with a column for each item.
    """
    starts, ends = parts
    second = np.ones_like(starts)
    return [np.stack(r) for r in ((starts, second), (ends, second), (starts, ends - starts))]


@dataclass(frozen=True, slots=True)
class Sought:
    """The spans of many answers, each item's together."""

    edges: Floats
    counts: NDArray[np.int64]
    threshold: float | None
    """The seconds or IoU that make a hit. None scores the IoU itself."""

    @classmethod
    def of(cls, answers: Sequence[Sequence[Span]], threshold: float | None) -> "Sought":
        spans = [span for answer in answers for span in answer]
        return cls(edges_of(spans), np.array(list(map(len, answers))), threshold)

    def guesses(self, ruler: Floats) -> Floats:
        """A row of starts and a row of ends on the ruler, dense where the answers are."""
        starts, ends, units = self._on(ruler)
        if (starts == ends).all():
            # The best window has an answer at its edge, unless they all lie together.
            shifted = starts + (self.threshold or 1.0) / units
            return np.tile(
                np.hstack([_spread(each, _MOMENTS) for each in (starts, shifted)]), (2, 1)
            )
        first, length = np.meshgrid(_spread(starts, _STARTS), _spread(ends - starts, _LENGTHS))
        return np.stack([first.ravel(), (first + length).ravel()])

    def scores(self, ruler: Floats, guesses: Floats) -> Floats:
        """A row for each guess, and a column for each item."""
        starts, ends, units = self._on(ruler)
        first, last = guesses[..., np.newaxis]
        if (starts == ends).all():
            hits = np.abs(first - starts) * units <= (self.threshold or 1.0) + _ROUNDING
        else:
            hull = np.maximum(np.maximum(last, ends) - np.minimum(first, starts), _ROUNDING)
            overlap = np.maximum(0, np.minimum(last, ends) - np.maximum(first, starts)) / hull
            hits = overlap if self.threshold is None else overlap >= self.threshold - _ROUNDING
        best = np.maximum.reduceat(hits, self.counts.cumsum() - self.counts, axis=1)
        # The F1 of one span that is right, where the answer has several.
        return np.asarray(best * (2 / (self.counts + 1)))

    def _on(self, ruler: Floats) -> tuple[Floats, Floats, Floats]:
        origins, units = np.repeat(ruler, self.counts, axis=1)
        starts, ends = (self.edges - origins) / units
        return starts, ends, units


def _spread(values: Floats, count: int) -> Floats:
    ranked = np.sort(values)
    return np.unique(ranked[((np.arange(count) + 0.5) * len(ranked) / count).astype(int)])
