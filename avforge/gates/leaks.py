"""Material that occurs in more than one split."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import combinations
from typing import Self

from avforge.core.grouping import Grouping, Provenance
from avforge.core.item import SPLITS, Item, Split


@dataclass(frozen=True, slots=True)
class Footprint:
    """The ids of what some items draw on, by split."""

    groups: Mapping[Split, Set[str]]
    leads: Mapping[Split, Set[str]]
    sources: Mapping[Split, Set[str]]
    """With filler and donors."""

    @classmethod
    def of(cls, items: Iterable[Item]) -> Self:
        groups, leads, sources = ({split: set[str]() for split in SPLITS} for _ in range(3))
        for item in items:
            groups[item.split].add(item.group_id)
            leads[item.split].add(item.draft.timeline.lead.id)
            sources[item.split].update(source.id for source in item.draft.sources)
        return cls(groups, leads, sources)


def leaks(
    footprints: Iterable[Footprint], videos: Mapping[str, Provenance], grouping: Grouping
) -> list[str]:
    """`videos` describes every source that a timeline names, by its id."""
    names: dict[Split, set[str]] = defaultdict(set)
    used: dict[Split, set[str]] = defaultdict(set)
    for each in footprints:
        for split in SPLITS:
            names[split].update(f"group:{group}" for group in each.groups[split])
            used[split] |= (each.sources if grouping.borrow_within_split else each.leads)[split]
    for split, source_ids in used.items():
        for video in (videos[source_id] for source_id in source_ids):
            names[split].update((f"group:{video.group_id}", *grouping.names(video)))
    shared = set[str]().union(*(names[a] & names[b] for a, b in combinations(SPLITS, 2)))
    return [
        f"{name} is in {' and '.join(sorted(split for split in SPLITS if name in names[split]))}"
        for name in sorted(shared)
    ]
