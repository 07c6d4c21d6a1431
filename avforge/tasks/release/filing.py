"""Writes one category's tables into the staging folder, so that its items can be let go."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from avforge.categories import CATEGORIES
from avforge.categories.category import Annexes
from avforge.core.hashing import digest
from avforge.core.item import SPLITS, Item, Rejection, Split, Tally
from avforge.core.release import Method, items_path
from avforge.gates.leaks import Footprint
from avforge.tasks.parquet import write_rows
from avforge.tasks.release import tables
from avforge.tasks.release.linking import MediaCopy


@dataclass(frozen=True, slots=True)
class Part:
    """One category of a release."""

    name: str
    method: Method
    items: Sequence[Item]
    rejections: Sequence[Rejection]
    funnel: Sequence[Tally]
    media: Mapping[str, MediaCopy]
    """By the path in the release."""
    annexes: Annexes = field(default_factory=dict)
    pending: Sequence[Item] = ()

    @property
    def held(self) -> list[Item]:
        return [*self.items, *self.pending]


@dataclass(frozen=True, slots=True)
class Filed:
    """What a release still needs of a part whose own tables are written."""

    name: str
    method: Method
    counts: Mapping[Split, int]
    rejections: Sequence[Rejection]
    funnel: Sequence[Tally]
    media: Mapping[str, MediaCopy]
    pending: Sequence[Item]
    tables: Mapping[str, str]
    """A digest of each one's rows, by its path."""
    footprint: Footprint

    @property
    def empty(self) -> bool:
        return not (self.counts or self.pending)


def file_part(part: Part, staging: Path) -> Filed:
    category, written = CATEGORIES.get(part.name), {}
    for path, annex in part.annexes.items():
        columns = {**tables.ANNEX_COLUMNS, **category.annexes[path]}
        written[path] = write_table(staging / path, columns, annex)
    found = Counter(item.split for item in part.items)
    counts = {split: found[split] for split in SPLITS if found[split]}
    for split in counts:
        path, items = items_path(part.name, split), (i for i in part.items if i.split == split)
        written[path] = write_items(staging / path, tables.item_columns(category), items)
    kept = part.rejections, part.funnel, part.media, part.pending
    return Filed(part.name, part.method, counts, *kept, written, Footprint.of(part.held))


def write_items(file: Path, columns: Mapping[str, type], items: Iterable[Item]) -> str:
    # Ids are hashes, so this order tells nothing about a bundle or a label.
    return write_table(file, columns, map(tables.item_row, sorted(items, key=attrgetter("id"))))


def write_table(file: Path, columns: Mapping[str, type], rows: Iterable[Mapping[str, Any]]) -> str:
    """Returns a digest of the rows. That of the file would change with pyarrow's version."""
    digests = []

    def noted(row: Mapping[str, Any]) -> Mapping[str, Any]:
        digests.append(digest(row))
        return row

    write_rows(file, columns, map(noted, rows))
    return digest(digests)
