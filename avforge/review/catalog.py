"""A release's items, read only as far as they are asked for."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from avforge.categories import CATEGORIES
from avforge.categories.category import Annexes, Row
from avforge.core.confinement import refuse_inside
from avforge.core.errors import InputError
from avforge.core.release import PENDING, Release, items_path
from avforge.core.workspace import Workspace
from avforge.tasks.parquet import read_table


class Catalog:
    def __init__(self, folder: Path, workspace: Path | None = None) -> None:
        # `latest` may move while this is in use.
        self.folder = folder.resolve() if folder.is_symlink() else folder
        self.release = Release.open(self.folder)
        self.folder = self.folder.resolve()
        self._workspace = workspace
        self._tables: dict[str, pa.Table] = {}
        self._annexes: dict[tuple[str, str], Annexes] = {}

    @cached_property
    def workspace(self) -> Workspace | None:
        """None for a release that was copied out of its own."""
        if self._workspace is None:
            inside = self.folder.parent.name == "releases"
            return Workspace(self.folder.parents[1]) if inside else None
        refuse_inside(self.folder, self._workspace, "--workspace")
        return Workspace(self._workspace.resolve())

    def home(self) -> Workspace:
        if self.workspace is None:
            raise InputError(
                f"{self.folder} is not in a workspace, which is where verdicts are kept. "
                "Name one with --workspace DIR."
            )
        return self.workspace

    @cached_property
    def paths(self) -> list[str]:
        """Of the tables of items, with the pending ones first."""
        counts = self.release.counts
        released = [items_path(name, split) for name in counts for split in counts[name]]
        return [PENDING, *released] if self.release.pending else released

    def file(self, path: str) -> Path:
        """A release may come from anyone, so its paths and links are not trusted."""
        file = (self.folder / path).resolve()
        if path not in self.release.files or not file.is_relative_to(self.folder):
            raise InputError(f"{self.folder} names {path!r}, which is not one of its files")
        if not file.is_file():
            raise InputError(f"{file} is missing. `avforge verify` checks the whole release.")
        return file

    def read(self, path: str, columns: Sequence[str] | None = None) -> pa.Table:
        try:
            return read_table(self.file(path), columns)
        except pa.ArrowInvalid as error:
            raise InputError(f"{self.folder / path} is damaged: {error}") from None

    def listing(self, path: str, columns: Sequence[str] | None = None) -> list[dict[str, Any]]:
        """Every row of a table, and whether it is pending."""
        return [row | {"pending": path == PENDING} for row in self.read(path, columns).to_pylist()]

    def row(self, item: str) -> Row:
        path, number = self.places[item]
        if path not in self._tables:
            self._tables[path] = self.read(path)
        [row] = self._tables[path].slice(number, 1).to_pylist()
        return {**row, "pending": path == PENDING}

    @cached_property
    def places(self) -> dict[str, tuple[str, int]]:
        """Each item's table, and its row there."""
        return {
            item: (path, number)
            for path in self.paths
            for number, item in enumerate(self.read(path, ["id"])["id"].to_pylist())
        }

    def matching(self, path: str, column: str, value: str) -> Iterator[Row]:
        values = self.read(path, [column])[column].to_pylist()
        if numbers := [number for number, each in enumerate(values) if each == value]:
            table = self.read(path)
            # `take` would import pyarrow.compute, which is slower than all the rest.
            yield from (table.slice(number, 1).to_pylist()[0] for number in numbers)

    def annexes(self, row: Row) -> Annexes:
        """The rows that describe an item's clip."""
        if (key := (row["category"], row["media"])) not in self._annexes:
            paths = CATEGORIES.get(row["category"]).annexes.keys() & self.release.files.keys()
            self._annexes[key] = {p: list(self.matching(p, "media", row["media"])) for p in paths}
        return self._annexes[key]

    def refuses_giveaways(self, category: str) -> bool:
        return bool(self.release.methods[category].settings["refuse_giveaways"])
