"""What a release holds out, and so what no training set may have."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from avforge.core.errors import InputError
from avforge.core.item import Split
from avforge.core.release import items_path
from avforge.core.stored import Stored
from avforge.tasks.release.shelf import Shelf

HOLDOUT = "holdout.json"


class Holdout(Stored):
    release: str
    splits: dict[str, dict[str, Split]]
    """The split of each held-out value, by the column that has it."""

    @classmethod
    def of(cls, shelf: Shelf) -> Self:
        release = shelf.release
        # A group's id can differ between releases, and its videos' origins cannot.
        columns = ["group_id", *["origin_id"] * release.grouping.by_origin, "id"]
        splits: dict[str, dict[str, Split]] = {column: {} for column in columns}
        for category, counts in release.counts.items():
            for split in (each for each in counts if each != "train"):
                for row in shelf.read(items_path(category, split), columns):
                    for column in filter(row.get, columns):
                        splits[column][row[column]] = split
        return cls(release=f"{release.name} {release.version}", splits=splits)

    def refuse(self, rows: Iterable[tuple[object, Mapping[str, Any]]]) -> None:
        """Each row comes after what a message calls it."""
        leaks = [f"{name}: {cause}" for name, row in rows if (cause := self._leak(row))]
        if leaks:
            raise InputError(
                f"{leaks[0]}. Held-out material is in {len(leaks):,} of the training records, "
                "and scores after training on them would mean nothing."
            )

    def _leak(self, row: Mapping[str, Any]) -> str | None:
        for column, held in self.splits.items():
            if split := held.get(str(row.get(column))):
                return f"{column} {row[column]} is in the {split} split of {self.release}"
        if (split := row.get("split")) in ("validation", "test"):
            return f"its split is {split}"
        return None
