"""A release that is open for reading. Every file is compared with its checksum first."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import pyarrow as pa

from avforge import __version__
from avforge.categories.category import Row
from avforge.core.cache import Cache
from avforge.core.errors import InputError
from avforge.core.grouping import Provenance
from avforge.core.hashing import digest
from avforge.core.release import SOURCES, Release, items_path
from avforge.tasks.evaluation.exam import checked_clip, checked_file, read_columns
from avforge.tasks.release.tables import SOURCE_COLUMNS

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Shelf:
    folder: Path
    release: Release
    cache: Cache | None = None
    """That of the build which is writing the release."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        # `latest` may move while this runs.
        return cls(folder.resolve(), Release.open(folder))

    def file(self, path: str) -> Path:
        return checked_file(self.folder, path, self.release.files.get(path))

    def clip(self, path: str) -> Path:
        if path in self.release.unrendered:
            raise InputError(f"{self.folder} has no media. Run `avforge materialize` first.")
        return checked_clip(self.folder, path, self.release.files.get(path))

    def videos(self) -> list[Provenance]:
        return [Provenance(**row) for row in self.read(SOURCES, SOURCE_COLUMNS)]

    def read(self, path: str, columns: Iterable[str]) -> list[Row]:
        return read_columns(self.folder, self.release, path, list(columns))

    def items(self, category: str, columns: Iterable[str]) -> list[Row]:
        return [row for path in self._tables(category) for row in self.read(path, columns)]

    def remember(
        self, effect: str, category: str, inputs: object, shape: type[T], compute: Callable[[], T]
    ) -> T:
        """For what follows from one category's items, which most rebuilds leave as they were."""
        if self.cache is None:
            return compute()
        checksums = {path: self.release.files[path] for path in self._tables(category)}
        return self.cache.remember(effect, digest(__version__, inputs, checksums), shape, compute)

    def _tables(self, category: str) -> list[str]:
        return [items_path(category, split) for split in self.release.counts[category]]


@contextmanager
def refusing_malformed(where: Path) -> Iterator[None]:
    """Checksums show that tables are as their maker wrote them, not that they make sense."""
    try:
        yield
    except (LookupError, TypeError, ValueError, ZeroDivisionError, pa.ArrowException) as error:
        raise InputError(f"{where}: the tables do not fit the release format: {error!r}") from error
