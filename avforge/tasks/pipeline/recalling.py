"""Work that is quick once its effects are cached. Only what needs new ones goes to the workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias, TypeVar

from avforge.core.cache import Cache
from avforge.core.packs import Uncached, packed
from avforge.tasks.scheduling import Scheduler, Weight

T = TypeVar("T")
R = TypeVar("R")

Work: TypeAlias = Callable[[Cache, Sequence[T]], list[R | Uncached]]
"""One result for each unit, which is `Uncached` if the cache raised that."""

_BATCH = 512


def recall(
    name: str,
    work: Work[T, R],
    units: Sequence[T],
    cache: Cache,
    scheduler: Scheduler,
    weight: Weight[T] = None,
) -> list[R]:
    """A task costs far more than a cache hit, and its results come back as copies."""
    results: list[R | Uncached] = []
    with packed(cache) as packs:
        with scheduler.watching(name, len(units)) as advance:
            for first in range(0, len(units), _BATCH):
                results += work(replace(packs, computing=False), units[first : first + _BATCH])
                advance(len(results))
        lacking = [units[at] for at, result in enumerate(results) if isinstance(result, Uncached)]
        scheduler.map(name, partial(_fill_cache, work, cache), lacking, weight)
        # This may compute, since a network filesystem can be slow to show what workers wrote.
        again = iter(work(packs, lacking) if lacking else ())
    found = (next(again) if isinstance(result, Uncached) else result for result in results)
    return [result for result in found if not isinstance(result, Uncached)]


def _fill_cache(work: Work[T, R], cache: Cache, units: list[T]) -> list[None]:
    return [None for _ in work(cache, units)]
