"""What a format is, and what it is handed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from avforge.categories.category import Row
from avforge.core.errors import InputError
from avforge.core.item import Split
from avforge.core.release import Release, items_path
from avforge.tasks.evaluation.exam import checked_file
from avforge.tasks.parquet import read_rows
from avforge.tasks.scheduling import Progress, unwatched


@dataclass(frozen=True, slots=True)
class Shipment:
    """The part of a release that is exported."""

    folder: Path
    release: Release
    splits: Sequence[Split]
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the format's own that were given."""
    progress: Progress = unwatched

    def file(self, path: str) -> Path:
        return checked_file(self.folder, path, self.release.files.get(path))

    def rows(self, category: str) -> dict[Split, Sequence[Row]]:
        """By split. Raises InputError if there are none."""
        splits = [each for each in self.splits if each in self.release.counts.get(category, ())]
        if not splits:
            waiting = self.release.pending.get(category)
            raise InputError(
                f"{self.folder} has no {category} items in {' or '.join(self.splits)}"
                + (f". {waiting:,} wait for approval." if waiting else "")
            )
        return {split: read_rows(self.file(items_path(category, split))) for split in splits}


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
