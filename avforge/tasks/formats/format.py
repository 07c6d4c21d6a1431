"""What a format is, and what it is handed."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from avforge.categories.category import Row
from avforge.core.errors import InputError
from avforge.core.files import share
from avforge.core.item import Split
from avforge.core.release import Release, items_path
from avforge.tasks.parquet import read_rows
from avforge.tasks.release.deriving import Extract
from avforge.tasks.release.shelf import Shelf
from avforge.tasks.scheduling import Progress, Threads, unwatched


@dataclass(frozen=True, slots=True)
class Shipment:
    """The part of a release that is exported."""

    folder: Path
    release: Release
    splits: Sequence[Split]
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the format's own that were given."""
    progress: Progress = unwatched
    excluded: Set[str] = frozenset()
    """The ids of bundles that are left out."""

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.folder, self.release)

    def clip(self, path: str) -> Path:
        return self.shelf.clip(path)

    def extract(self, splits: Sequence[Split] | None = None) -> Extract:
        """Every category's items. Raises InputError if there are none."""
        reasons = dict.fromkeys(self.excluded, "excluded")
        return Extract.of(self.shelf, self.splits if splits is None else splits, reasons)

    def share(self, clips: Sequence[str], out: Path) -> None:
        """Under the same paths. On one filesystem they take no more space."""

        def shard(paths: list[str]) -> list[None]:
            for path in paths:
                clip = self.clip(path)
                (out / path).parent.mkdir(parents=True, exist_ok=True)
                share(clip.resolve(), out / path)
            return [None] * len(paths)

        Threads(self.progress).map("link media", shard, clips)

    def rows(self, category: str) -> dict[Split, Sequence[Row]]:
        """By split. Raises InputError if there are none."""
        splits = [each for each in self.splits if each in self.release.counts.get(category, ())]
        if not splits:
            waiting = self.release.pending.get(category)
            raise InputError(
                f"{self.folder} has no {category} items in {' or '.join(self.splits)}"
                + (f". {waiting:,} wait for approval." if waiting else "")
            )
        tables = {s: read_rows(self.shelf.file(items_path(category, s))) for s in splits}
        return {
            split: [row for row in rows if row.get("bundle_id") not in self.excluded]
            for split, rows in tables.items()
        }


@dataclass(frozen=True, slots=True)
class Exported:
    out: Path
    items: int
    rejected: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Items that the format cannot hold, by category and reason."""


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    write: Callable[[Shipment, Path], Exported]
    """Fills a folder, which may not exist yet."""
    options: tuple[str, ...] = ()
