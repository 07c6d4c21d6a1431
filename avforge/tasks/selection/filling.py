"""Takes a split's candidates in order, until the split is full."""

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from avforge.core.errors import Reject
from avforge.core.item import Bundle, Rejection, Split
from avforge.core.manifest import Splits
from avforge.tasks.pipeline.refining import rejection_of
from avforge.tasks.selection.roster import Entrant, Roster

# However small a split is, an answer may occur this often.
_LEAST_STRATUM_CAP = 2


@dataclass(frozen=True, slots=True)
class Room:
    """In bundles."""

    total: float
    by_dataset: Mapping[str, float]
    exact: bool


@dataclass(slots=True)
class Filling:
    taken: list[Entrant] = field(default_factory=list)
    bundles: list[Bundle] = field(default_factory=list)
    """One for each that was taken, unless a forecast composed only a sample."""
    rejections: list[Rejection] = field(default_factory=list)

    def take(self, candidate: Entrant, bundle: Bundle | None) -> None:
        self.taken.append(candidate)
        if bundle:
            self.bundles.append(bundle)


def room_in(split: Split, roster: Roster, splits: Splits, earlier: Sequence[Bundle]) -> Room:
    """`earlier` is what the category's other splits have taken."""
    limits, count = roster.order.limits, splits.count(split)
    share = splits.held_out.get(split) if count is None else None
    taken = Counter(bundle[0].dataset for bundle in earlier)

    def left(cap: int | None, used: int) -> float:
        if cap is None:
            return math.inf
        bundles = cap // roster.bundle_size
        return min(
            bundles - used, math.inf if share is None else math.ceil(round(bundles * share, 6))
        )

    by_dataset = {name: left(limits.per_source, taken[name]) for name in roster.order.datasets}
    total = left(limits.total, len(earlier)) if count is None else count // roster.bundle_size
    return Room(total, by_dataset, exact=count is not None)


def fill(
    split: Split,
    roster: Roster,
    ranked: Sequence[Entrant],
    room: Room,
    compose: Callable[[Entrant], Bundle | Rejection | None],
    crowded: Collection[str],
) -> Filling:
    """Every candidate ends in the result: as a bundle, or as a rejection."""
    filling, mix, held_out = Filling(), roster.order.recipe.mix, split != "train"
    hard = sum(candidate.id not in roster.guessable for candidate in ranked)
    size = room.total if room.exact else min(room.total, hard)
    stratum_cap = max(_LEAST_STRATUM_CAP, math.ceil(mix.max_stratum_share * size))
    datasets: Counter[str] = Counter()
    strata: Counter[str] = Counter()
    unpaired: dict[str, deque[tuple[Entrant, Bundle | None]]] = {
        name: deque() for name in mix.balanced
    }

    def objection(candidate: Entrant) -> Reject | None:
        dataset = candidate.video.source.dataset
        if held_out and candidate.id in roster.guessable:
            return Reject("guessable", "the question alone gives the answer")
        if candidate.id in crowded and not room.exact:
            return Reject("crowded", f"{split} has enough items that one blind guess gets right")
        if len(filling.taken) >= room.total:
            if room.exact:
                return Reject("reserve", f"{split} is full, and keeps this one as a spare")
            return Reject("category_cap", f"caps.per_category leaves {split} no more room")
        if datasets[dataset] >= room.by_dataset[dataset]:
            return Reject("source_cap", f"caps.per_source leaves {split} no more of {dataset}")
        if held_out and strata[candidate.stratum] >= stratum_cap:
            return Reject("frequent_answer", f"{split} has enough of {candidate.stratum!r}")
        return None

    for candidate in ranked:
        if why := objection(candidate):
            filling.rejections.append(rejection_of(roster.name, candidate, "select", why))
            continue
        if isinstance(bundle := compose(candidate), Rejection):
            filling.rejections.append(bundle)
            continue
        datasets[candidate.video.source.dataset] += 1
        strata[candidate.stratum] += 1
        if candidate.stratum not in unpaired:
            filling.take(candidate, bundle)
            continue
        unpaired[candidate.stratum].append((candidate, bundle))
        if all(unpaired.values()) and len(filling.taken) + len(unpaired) <= room.total:
            for queue in unpaired.values():
                filling.take(*queue.popleft())

    # An exact size comes before balance, but only where no other stratum can take the odd place.
    if room.exact and room.total - len(filling.taken) < len(unpaired):
        for queue in unpaired.values():
            if queue and len(filling.taken) < room.total:
                filling.take(*queue.popleft())
    why = Reject("unbalanced", f"{split} has equally many of {' and '.join(mix.balanced)}")
    left_over = (candidate for queue in unpaired.values() for candidate, _ in queue)
    filling.rejections += [rejection_of(roster.name, each, "select", why) for each in left_over]
    return filling
