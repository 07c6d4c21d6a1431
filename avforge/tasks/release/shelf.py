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
from avforge.core.confinement import is_disguised
from avforge.core.errors import InputError
from avforge.core.footage import MediaRef
from avforge.core.grouping import Provenance
from avforge.core.hashing import digest, sha256_of
from avforge.core.release import SOURCES, Release, items_path
from avforge.tasks.parquet import read_rows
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
        return _checked_file(self.folder, path, self.release.files.get(path))

    def clip(self, path: str) -> Path:
        if path in self.release.unrendered:
            raise InputError(f"{self.folder} has no media. Run `avforge materialize` first.")
        return checked_clip(self.folder, path, self.release.files.get(path))

    def media(self, row: Row) -> MediaRef:
        """An item's clip, by its path and its checksum."""
        if (path := row.get("media") or "") not in self.release.files:
            raise InputError(
                f"{self.folder} does not hold the media of {row['id']}. If it is a release "
                "without media, run `avforge materialize` first."
            )
        return MediaRef(path, self.release.files[path])

    def videos(self) -> list[Provenance]:
        return [Provenance(**row) for row in self.read(SOURCES, SOURCE_COLUMNS)]

    def read(self, path: str, columns: Iterable[str]) -> list[Row]:
        return list(read_rows(self.file(path), list(columns)))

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


def _checked_file(folder: Path, path: str, checksum: str | None) -> Path:
    """A file of the release, if it has the checksum that `release.json` gives it."""
    file = folder / path
    if checksum is None:
        raise InputError(f"{folder} names {path!r}, which is not one of its files")
    if not file.is_file():
        raise InputError(f"{file} is missing. `avforge verify` checks the whole release.")
    if sha256_of(file) != checksum:
        raise InputError(f"{file} has changed since it was released: its checksum differs")
    return file


def checked_clip(folder: Path, path: str, checksum: str | None) -> Path:
    if is_disguised(file := _checked_file(folder, path, checksum)):
        raise InputError(f"{file} cannot be shown to a model: it is neither MP4 nor FLAC")
    return file


@contextmanager
def refusing_malformed(where: Path) -> Iterator[None]:
    """Checksums show that tables are as their maker wrote them, not that they make sense."""
    try:
        yield
    except (LookupError, TypeError, ValueError, ZeroDivisionError, pa.ArrowException) as error:
        raise InputError(f"{where}: the tables do not fit the release format: {error!r}") from error
