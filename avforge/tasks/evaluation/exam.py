"""One split of a release, as far as asking and scoring need it. The release is only read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from avforge.categories import CATEGORIES, Category, category_named
from avforge.categories.category import Row
from avforge.core.errors import InputError, suggest
from avforge.core.hashing import sha256_of
from avforge.core.item import Split
from avforge.core.release import INDEX, items_path
from avforge.core.schema import first_fault
from avforge.tasks.release.shelf import Shelf

_NEEDED = "id", "group_id", "dataset", "question", "answer", "duration"
_OPTIONAL = "response_format", "media"


@dataclass(frozen=True, slots=True)
class Edition:
    """Which release a result is of."""

    name: str
    version: str
    identity: str
    checksum: str
    """The SHA-256 of `release.json`, which holds that of every other file."""


@dataclass(frozen=True, slots=True)
class Paper:
    """The questions of one category."""

    category: Category[Any]
    rows: Sequence[Row]
    answers: Sequence[Any]

    @property
    def groups(self) -> list[str]:
        return [row["group_id"] for row in self.rows]

    def picked(self, places: Sequence[int]) -> "Paper":
        rows, answers = [self.rows[i] for i in places], [self.answers[i] for i in places]
        return Paper(self.category, rows, answers)


@dataclass(frozen=True, slots=True)
class Exam:
    shelf: Shelf
    edition: Edition
    split: Split
    papers: Mapping[str, Paper]

    @property
    def folder(self) -> Path:
        return self.shelf.folder

    @property
    def ids(self) -> set[str]:
        return {row["id"] for paper in self.papers.values() for row in paper.rows}

    def places(self) -> dict[str, tuple[str, Split]]:
        """The category and split of every item in the release."""
        return {
            row["id"]: (name, split)
            for name, counts in self.shelf.release.counts.items()
            for split in counts
            for row in self.shelf.read(items_path(name, split), ["id"])
        }


def open_exam(folder: Path, split: Split, only: Iterable[str] = ()) -> Exam:
    shelf = Shelf.open(folder)
    release, folder = shelf.release, shelf.folder
    held = [name for name, counts in release.counts.items() if counts.get(split)]
    if not held:
        splits = {each for counts in release.counts.values() for each in counts}
        raise InputError(f"--split: {folder} has no {split} items. {suggest(split, splits)}")
    wanted = {category_named(typed).name for typed in only}
    if absent := sorted(wanted - set(held)):
        raise InputError(f"{folder} has no {absent[0]} items in {split}. It has {', '.join(held)}.")
    papers = {
        name: _paper(shelf, CATEGORIES.get(name, where=str(folder)), split)
        for name in held
        if name in wanted or not wanted
    }
    edition = Edition(release.name, release.version, release.identity, sha256_of(folder / INDEX))
    return Exam(shelf, edition, split, papers)


def _paper(shelf: Shelf, category: Category[Any], split: Split) -> Paper:
    path = items_path(category.name, split)
    rows = shelf.read(path, [*_NEEDED, *_OPTIONAL, *category.columns])
    for name in _NEEDED:
        if not rows or any(row.get(name) is None for row in rows):
            raise InputError(f"{shelf.folder / path}: not every item has its `{name}`")
    try:
        return Paper(category, rows, [category.decode(row["answer"]) for row in rows])
    except ValidationError as error:
        problem = first_fault(error)
        raise InputError(f"{shelf.folder / path}: an answer is malformed: {problem}") from None
