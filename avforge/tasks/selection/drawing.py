"""Gives new groups their splits, so that every category comes near its sizes."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass

from avforge.core.hashing import seeded
from avforge.core.item import SPLITS, Split
from avforge.core.manifest import Splits
from avforge.tasks.selection.ledger import Places
from avforge.tasks.selection.roster import Entrant, Roster, evenly

# With fewer, a small share may round to nothing. From here on it gets at least one.
_GROUPS_FOR_ALL_SPLITS = 3


@dataclass(frozen=True, slots=True)
class _Supply:
    """A category's candidates by dataset, and how many each group has."""

    roster: Roster
    members: Mapping[str, Sequence[Entrant]]
    every: Mapping[str, Counter[str]]
    hard: Mapping[str, Counter[str]]

    @classmethod
    def of(cls, roster: Roster) -> "_Supply":
        members: dict[str, list[Entrant]] = defaultdict(list)
        every: dict[str, Counter[str]] = defaultdict(Counter)
        hard: dict[str, Counter[str]] = defaultdict(Counter)
        for candidate in roster.candidates:
            dataset, group = candidate.video.source.dataset, candidate.video.group
            members[dataset].append(candidate)
            every[dataset][group] += 1
            hard[dataset][group] += candidate.id not in roster.guessable
        return cls(roster, members, every, hard)


def draw(
    rosters: Sequence[Roster], places: Places, splits: Splits, seed: int, excused: Collection[str]
) -> None:
    """`excused` categories take whatever the others leave them."""
    entered = {roster.name: {each.video.group for each in roster.candidates} for roster in rosters}
    with_items = set[str]().union(*entered.values())
    # A scarce category chooses first, while the groups that it needs are free.
    choosing = sorted(
        (_Supply.of(roster) for roster in rosters if roster.name not in excused),
        key=lambda supply: len(entered[supply.roster.name]),
    )
    has_counts = any(splits.count(split) for split in SPLITS)
    for spare in (0.0, splits.reserve) if has_counts else (0.0,):
        settled: set[str] = set()
        for supply in choosing:
            groups = entered[supply.roster.name]
            if any(places.split_of(group) is None for group in groups):
                _recruit_for(supply, places, splits, spare, settled)
            settled |= groups

    shares = {split: size for split, size in splits.held_out.items() if isinstance(size, float)}
    _scatter(with_items, shares if splits.held_out_share == 1 else {"train": 1}, places, seed)
    # Videos that only lend follow the items that may borrow from them.
    lenders = {stock.video.group for roster in rosters for stock in roster.stock}
    sizes = Counter(split for group in with_items if (split := places.split_of(group)))
    _scatter(lenders, sizes or {"train": 1}, places, seed)


def _recruit_for(
    supply: _Supply, places: Places, splits: Splits, spare: float, settled: Set[str]
) -> None:
    quotas = {split: _quotas(supply, split, splits, spare) for split in splits.held_out}
    guessable = supply.roster.guessable
    for dataset, members in sorted(supply.members.items()):
        wanted = {split: quota[dataset] for split, quota in quotas.items() if quota[dataset]}
        # A share is of all candidates. A whole number is met only by those that are hard enough.
        worth = {
            split: (supply.every if splits.count(split) is None else supply.hard)[dataset]
            for split in wanted
        }
        have = {
            split: sum(n for group, n in worth[split].items() if places.split_of(group) == split)
            for split in wanted
        }
        if all(have[split] >= wanted[split] for split in wanted):
            continue
        free = evenly(each for each in members if places.split_of(each.video.group) is None)
        # Held-out splits would turn some of the crowded away, and train can use them.
        crowded = supply.roster.crowded(members)
        # Taking a group that a settled category has items in would upset that one's share.
        free.sort(key=lambda c: (c.id in guessable, crowded.get(c.id, 0), c.video.group in settled))
        for candidate in free:
            if not (short := [split for split in wanted if have[split] < wanted[split]]):
                break
            group = candidate.video.group
            needy = [split for split in short if worth[split][group]]
            if needy and places.split_of(group) is None:
                # The splits take turns, so that rare strata reach both.
                split = min(needy, key=lambda each: have[each] / wanted[each])
                places.put(group, split)
                have[split] += worth[split][group]


def _quotas(supply: _Supply, split: Split, splits: Splits, spare: float) -> Counter[str]:
    """Candidates by dataset: equal for a whole number, and in proportion for a share."""
    if (count := splits.count(split)) is not None:
        hard = {dataset: groups.total() for dataset, groups in supply.hard.items()}
        part = count / max(1, sum(splits.count(each) or 0 for each in SPLITS))
        room = {dataset: round(number * part) for dataset, number in hard.items()}
        seats = int(count // supply.roster.bundle_size * (1 + spare))
        return _apportion(seats, dict.fromkeys(hard, 1), room)
    share = splits.held_out[split]
    sizes = {dataset: len(members) for dataset, members in supply.members.items()}
    enough = len(set[str]().union(*supply.every.values())) >= _GROUPS_FOR_ALL_SPLITS
    least = 1 if share and enough else 0
    return _apportion(max(least, round(share * sum(sizes.values()))), sizes, sizes)


def _apportion(seats: int, weights: Mapping[str, int], room: Mapping[str, int]) -> Counter[str]:
    """Sainte-Laguë's method."""
    claims = (
        ((seat + 0.5) / weight, dataset)
        for dataset, weight in weights.items()
        for seat in range(min(seats, room[dataset]))
    )
    return Counter(dataset for _, dataset in heapq.nsmallest(seats, claims))


def _scatter(groups: Set[str], weights: Mapping[Split, float], places: Places, seed: int) -> None:
    options = [split for split in SPLITS if weights.get(split)]
    odds = [weights[split] for split in options]
    for group in groups:
        if places.split_of(group) is None:
            drawn = seeded(seed, group).choices(options, odds) if options[1:] else options
            places.put(group, drawn[0])
