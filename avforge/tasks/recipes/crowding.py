"""Candidates that, taken all together, would let one blind guess score well.

Filler hides where the scene is in a clip, but a model can find the scene and guess within it.
In a source of ten seconds no crop helps, so validation and test take fewer of the usual places.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from avforge.categories import Category
from avforge.core.clock import Span
from avforge.gates.blind.places import Floats, Sought, edges_of, rulers_along
from avforge.tasks.recipes.recipe import Candidate

P = TypeVar("P")

# Batches that are each hard to guess are hard together, and this keeps the work linear.
_BATCH = 1_000
_FEWEST_KEPT = 20
# In standard errors. Of many guesses, one is above any limit by luck, and the audit allows that.
_TOLERATED_LUCK = 2.5
_DROPPED_AT_ONCE = 0.03
# How much more the best guesses count than the next best.
_SHARPNESS = 40


def crowded(
    category: Category[Any],
    candidates: Sequence[Candidate[P]],
    placed: Callable[[P], tuple[Any, Span]],
    limit: float | None,
    worded: Sequence[float] = (),
) -> dict[str, float]:
    """The ids to leave out, so that no guess scores clearly over `limit` on the rest.

    Each has its harm, from 0 to 1. `placed` gives an answer and its scene, both in the source's
    seconds. `worded` has what a guess of the answer's words scores on each candidate.
    """
    if limit is None or len(candidates) <= _FEWEST_KEPT:
        return {}
    found: dict[str, float] = {}
    for first in range(batches := -(-len(candidates) // _BATCH)):
        batch = candidates[first::batches]
        scores = np.vstack(list(_scores(category, [placed(each.plan) for each in batch])))
        surplus = _surplus(np.vstack([scores, worded[first::batches]]), limit) if worded else None
        if surplus is None:
            surplus = _surplus(scores, limit)
        found |= {batch[place].id: 1 - n / len(batch) for n, place in enumerate(surplus or ())}
    return found


def _scores(category: Category[Any], placed: Sequence[tuple[Any, Span]]) -> Iterator[Floats]:
    rulers = rulers_along(edges_of([scene for _, scene in placed]))
    for metric, threshold in category.timed.items():
        sought = Sought.of([category.sought(answer, metric) for answer, _ in placed], threshold)
        yield from (sought.scores(ruler, sought.guesses(ruler)) for ruler in rulers)


def _surplus(scores: Floats, limit: float) -> list[int] | None:
    """Drops the columns that the best rows score on, a few at a time. None if that cannot help."""
    kept, totals = np.ones(scores.shape[1], bool), scores.sum(axis=1)
    surplus: list[int] = []
    while (count := int(kept.sum())) >= _FEWEST_KEPT:
        # Rounded, since machines sum in different orders and must break ties alike.
        means = (totals / count).round(9)
        best = means.max()
        luck = scores[means.argmax(), kept].std() / math.sqrt(count)
        if best <= limit + luck * (_TOLERATED_LUCK if kept.all() else 1):
            return surplus
        rivals = means > best - 5 / _SHARPNESS
        harm = (np.exp(_SHARPNESS * (means[rivals] - best)) @ scores[rivals]).round(6)
        dropped = np.argsort(np.where(kept, -harm, 1), kind="stable")[
            : math.ceil(_DROPPED_AT_ONCE * count)
        ]
        kept[dropped] = False
        surplus += dropped.tolist()
        totals -= scores[:, dropped].sum(axis=1)
    return None
