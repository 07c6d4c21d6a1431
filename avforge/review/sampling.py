"""Which items a reviewer is given, and in which order."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from random import Random
from typing import Any

from avforge.categories import CATEGORIES, category_named
from avforge.categories.category import Row
from avforge.core.errors import InputError
from avforge.core.hashing import seeded
from avforge.core.item import Split
from avforge.review.catalog import Catalog
from avforge.tasks.release.tables import item_of
from avforge.tasks.verdicts import Verdicts

SIZE = 32
_COLUMNS = "id", "category", "split", "dataset", "group_id", "bundle_id", "media"


@dataclass(frozen=True, slots=True)
class Choice:
    size: int | None = None
    """Items a category. None is the usual number."""
    splits: Sequence[Split] = ()
    only: Sequence[str] = ()
    seed: int = 0
    blind: bool = False
    everything: bool = False
    pending: bool = False
    lapsed: bool = False

    @property
    def open_splits(self) -> Sequence[Split]:
        """`score` takes one split at a time, so blind answers are of one by default."""
        return self.splits or (("validation",) if self.blind else ("train", "validation"))


def eligible(catalog: Catalog, choice: Choice, verdicts: Verdicts) -> list[Row]:
    """Pending items are not released yet, so those bound for test need no asking for."""
    if choice.blind and (choice.pending or choice.lapsed):
        raise InputError("--blind goes with neither --pending nor --lapsed")
    wanted = {category_named(typed, where="--only").name for typed in choice.only}
    strata = {name for each in CATEGORIES.entries.values() for name in each.blind_strata}
    columns = list({*_COLUMNS, *strata})

    def admitted(row: Row) -> bool:
        if row["media"] not in catalog.release.files or (wanted and row["category"] not in wanted):
            return False
        if row["pending"]:
            return not choice.blind and (not choice.splits or row["split"] in choice.splits)
        return not choice.pending and row["split"] in choice.open_splits

    rows: list[Row] = [
        row for path in catalog.paths for row in catalog.listing(path, columns) if admitted(row)
    ]
    if choice.lapsed:
        judged = (row for row in rows if row["id"] in verdicts.by_item)
        rows = [row for row in judged if verdicts.has_lapsed(item_of(catalog.row(row["id"])))]
    if not rows:
        raise InputError(_why_none(catalog, choice))
    return rows


def for_review(rows: Sequence[Row], choice: Choice, version: str) -> list[Row]:
    """Everyone gets the same sample of a release, and the next release has a fresh one.

    An old sample would have lost its faulty items, and would flatter the trend.
    """
    whole = choice.everything or choice.pending or choice.lapsed
    size = choice.size or (None if whole else SIZE)
    chosen: list[Row] = []
    for name, members in _by(rows, itemgetter("category")).items():
        shuffled = _shuffled(members, seeded(choice.seed, version, name))
        waiting = _spread(row for row in shuffled if row["pending"])
        released = _spread(row for row in shuffled if not row["pending"])
        chosen += _by_clip([*waiting, *released][:size])
    return sorted(chosen, key=lambda row: not row["pending"])


def for_blind(
    rows: Sequence[Row], choice: Choice, version: str, reviewer: str, seen: Set[str]
) -> list[Row]:
    """Each person gets a sample of their own, less the bundles whose answers they have `seen`."""
    chosen: list[Row] = []
    for name, members in _by(rows, itemgetter("category")).items():
        category = CATEGORIES.get(name)
        shuffled = _shuffled(members, seeded(choice.seed, version, name, reviewer))
        unseen = [row for row in shuffled if row["bundle_id"] not in seen]
        # One item of a bundle tells the answers of the others.
        bundles = _by(unseen, itemgetter("bundle_id")).values()
        single = unseen if choice.everything else [bundle[0] for bundle in bundles]
        strata = category.blind_strata
        ranked = _in_turn(
            _in_proportion(_by(part, itemgetter(*strata)).values())
            for part in _by(single, itemgetter(strata[0])).values()
        )
        size = choice.size or (None if choice.everything else category.blind_size)
        chosen += _by_clip(ranked[:size])
    return chosen


def _spread(rows: Iterable[Row]) -> list[Row]:
    """Any first few are even over datasets, and within each over groups and bundles."""

    def over(part: Iterable[Row], columns: Sequence[str]) -> list[Row]:
        if not columns:
            return list(part)
        kinds = _by(part, itemgetter(columns[0])).values()
        return _in_turn(over(kind, columns[1:]) if kind[1:] else kind for kind in kinds)

    return over(rows, ("dataset", "group_id", "bundle_id"))


def _in_proportion(strata: Iterable[Sequence[Row]]) -> list[Row]:
    """Questions on one recording are taken together, so that it is heard only once."""
    claims = (
        [((seat + 0.5) / len(stratum), row) for seat, row in enumerate(_by_clip(stratum))]
        for stratum in strata
    )
    return [row for _, row in heapq.merge(*claims, key=itemgetter(0))]


def _by_clip(rows: Iterable[Row]) -> list[Row]:
    return list(chain.from_iterable(_by(rows, itemgetter("media")).values()))


def _in_turn(kinds: Iterable[Sequence[Row]]) -> list[Row]:
    turns = ((turn, row) for kind in kinds for turn, row in enumerate(kind))
    return [row for _, row in sorted(turns, key=itemgetter(0))]


def _by(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> dict[Any, list[Row]]:
    kinds: dict[Hashable, list[Row]] = defaultdict(list)
    for row in rows:
        kinds[key(row)].append(row)
    return kinds


def _shuffled(rows: Sequence[Row], rng: Random) -> list[Row]:
    return rng.sample(rows, len(rows))


def _why_none(catalog: Catalog, choice: Choice) -> str:
    if catalog.release.unrendered:
        return f"{catalog.folder} has no clips. `avforge materialize` renders them."
    kind = "lapsed " if choice.lapsed else "pending " if choice.pending else ""
    of = f" of {' or '.join(choice.only)}" if choice.only else ""
    within = "" if choice.pending else f" in {' or '.join(choice.open_splits)}"
    held = "; ".join(f"{name} in {', '.join(row)}" for name, row in catalog.release.counts.items())
    return (
        f"{catalog.folder} has no {kind}items{of} with media{within}. "
        f"It has {held or 'only pending items'}. Test items need --split test."
    )
