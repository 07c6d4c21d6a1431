"""Everything that two splits share, whether or not the release's rules allow it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import orjson

from avforge.categories.category import Row
from avforge.core.audit import Leak, LeakKind
from avforge.core.grouping import Grouping

Uses: TypeAlias = dict[LeakKind, dict[str, list[str]]]
"""Of each kind, the names that each split has."""


def uses_of(rows: Iterable[Row]) -> Uses:
    found: dict[LeakKind, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in rows:
        timeline = orjson.loads(row["timeline"])
        lead, pieces = timeline["lead"], [*timeline["picture"], *timeline["sound"]]
        names: dict[LeakKind, Iterable[str | None]] = {
            "group": [row["group_id"]],
            "clip": [row.get("media")],
            "origin": [row["origin_id"]],
            "file": [lead["fingerprint"]],
            "borrowed": {piece["source"]["id"] for piece in pieces} - {lead["id"]},
        }
        for kind, each in names.items():
            found[kind][row["split"]].update(filter(None, each))
    return {kind: {split: sorted(n) for split, n in by.items()} for kind, by in found.items()}


def crossings(
    uses: Sequence[Uses], group_of: Mapping[str, str], grouping: Grouping
) -> Iterator[Leak]:
    """`group_of` has the group of each video that may be borrowed from."""
    splits: dict[LeakKind, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for kind, by_split in (entry for each in uses for entry in each.items()):
        for split, names in by_split.items():
            for name in names:
                splits[kind][name].add(split)
    for lender, borrowing in splits["borrowed"].items():
        borrowing |= splits["group"].get(group_of.get(lender, ""), set())
    forbidden: Mapping[LeakKind, bool] = {
        "group": True,
        "clip": grouping.by_media,
        "origin": grouping.by_origin,
        "file": grouping.by_media,
        "borrowed": grouping.borrow_within_split,
    }
    for kind in forbidden:
        if shared := [name for name, found in splits[kind].items() if len(found) > 1]:
            example = f"{min(shared)} is in {' and '.join(sorted(splits[kind][min(shared)]))}"
            yield Leak(kind, len(shared), example, allowed=not forbidden[kind])
