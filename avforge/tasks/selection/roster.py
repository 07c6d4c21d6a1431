"""A category's refined candidates, in the order in which they are taken."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import count
from operator import attrgetter, itemgetter
from typing import Any, TypeAlias, TypeVar

from avforge.categories.category import Annexes
from avforge.core.errors import Reject
from avforge.core.hashing import digest
from avforge.core.item import Rejection
from avforge.tasks.pipeline.refining import Refinement, rejection_of
from avforge.tasks.project import Order
from avforge.tasks.recipes import Candidate, Stock
from avforge.tasks.recipes.recipe import Judge

T = TypeVar("T")
Entrant: TypeAlias = Candidate[Any]

_SMALL = 50


@dataclass(frozen=True, slots=True)
class Roster:
    order: Order
    candidates: Sequence[Entrant]
    """Shuffled by the seed."""
    guessable: Set[str]
    stock: Sequence[Stock]
    proposed: Mapping[str, int]
    rejections: Sequence[Rejection]
    annexes: Mapping[str, Annexes]

    @property
    def name(self) -> str:
        return self.order.recipe.name

    @property
    def bundle_size(self) -> int:
        return self.order.recipe.mix.bundle_size

    @property
    def hard(self) -> Sequence[Entrant]:
        """Those that validation and test may take."""
        if not self.guessable:
            return self.candidates
        return [each for each in self.candidates if each.id not in self.guessable]

    def crowded(self, candidates: Iterable[Entrant]) -> dict[str, float]:
        """Source by source, so that any mix of them is as hard. Small ones are judged together."""
        datasets: dict[str, list[Entrant]] = defaultdict(list)
        for each in candidates:
            if each.id not in self.guessable:
                datasets[each.video.source.dataset].append(each)
        small = [each for few in datasets.values() if len(few) < _SMALL for each in few]
        crowds = [small, *(many for many in datasets.values() if len(many) >= _SMALL)]
        return {k: v for crowd in crowds for k, v in self.order.recipe.crowded(crowd).items()}


def enrol(order: Order, refinement: Refinement, judge: Judge) -> Roster:
    recipe, cap = order.recipe, order.limits.per_video
    # An id is a hash already, so multiplying it by the seed's is as good as a shuffle.
    salt = int(digest(recipe.seed), 16) | 1
    candidates = sorted(refinement.candidates, key=lambda c: int(c.id, 16) * salt % 2**96)
    rejections = list(refinement.rejections)
    if cap is not None:
        by_video: dict[str, list[Entrant]] = defaultdict(list)
        for candidate in candidates:
            by_video[candidate.video.source.id].append(candidate)
        keep = max(1, cap // recipe.mix.bundle_size)
        over = {
            candidate.id
            for crowd in by_video.values()
            if len(crowd) > keep
            for candidate in _in_turn(crowd, attrgetter("stratum"))[keep:]
        }
        why = Reject("video_cap", f"caps.per_video allows {cap} items")
        rejections += [
            rejection_of(recipe.name, c, "select", why) for c in candidates if c.id in over
        ]
        candidates = [candidate for candidate in candidates if candidate.id not in over]
    curated = list(recipe.curate(candidates, judge))
    rejections += [rejection_of(recipe.name, c, "select", fault) for c, fault in curated if fault]
    candidates = [candidate for candidate, fault in curated if not fault]
    guessable, stock, proposed = recipe.guessable(candidates), refinement.stock, refinement.proposed
    return Roster(order, candidates, guessable, stock, proposed, rejections, refinement.annexes)


def evenly(candidates: Iterable[Entrant]) -> list[Entrant]:
    """Reordered so that any first few are spread over datasets, then strata, then videos."""
    # Shuffled records lie far apart in memory, so each is read only once.
    keyed = [(c, (video := c.video).group, video.source.dataset, c.stratum) for c in candidates]
    for kind in (itemgetter(1), itemgetter(2, 3), itemgetter(2)):
        keyed = _in_turn(keyed, kind)
    return [each[0] for each in keyed]


def _in_turn(candidates: Iterable[T], kind: Callable[[T], Hashable]) -> list[T]:
    """The first of every kind, then the second of every kind, and so on."""
    turns: dict[Hashable, Iterator[int]] = defaultdict(count)
    return sorted(candidates, key=lambda each: next(turns[kind(each)]))
