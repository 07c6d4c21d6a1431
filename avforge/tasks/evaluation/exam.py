"""One split of a release, as far as asking and scoring need it. The release is only read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from avforge.categories import CATEGORIES, Category, category_named
from avforge.categories.category import Row
from avforge.core.confinement import is_disguised
from avforge.core.errors import InputError, suggest
from avforge.core.hashing import sha256_of
from avforge.core.item import Split
from avforge.core.release import INDEX, Release, items_path
from avforge.tasks.parquet import read_rows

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
    folder: Path
    release: Release
    edition: Edition
    split: Split
    papers: Mapping[str, Paper]

    @property
    def ids(self) -> set[str]:
        return {row["id"] for paper in self.papers.values() for row in paper.rows}

    def places(self) -> dict[str, tuple[str, Split]]:
        """The category and split of every item in the release."""
        return {
            row["id"]: (name, split)
            for name, counts in self.release.counts.items()
            for split in counts
            for row in read_columns(self.folder, self.release, items_path(name, split), ["id"])
        }


def open_exam(folder: Path, split: Split, only: Iterable[str] = ()) -> Exam:
    # `latest` may move while this runs.
    release, folder = Release.open(folder), folder.resolve()
    held = [name for name, counts in release.counts.items() if counts.get(split)]
    if not held:
        splits = {each for counts in release.counts.values() for each in counts}
        raise InputError(f"{folder} has no {split} items. {suggest(split, splits)}")
    wanted = {category_named(typed).name for typed in only}
    if absent := sorted(wanted - set(held)):
        raise InputError(f"{folder} has no {absent[0]} items in {split}. It has {', '.join(held)}.")
    papers = {
        name: _paper(folder, release, CATEGORIES.get(name, where=str(folder)), split)
        for name in held
        if name in wanted or not wanted
    }
    edition = Edition(release.name, release.version, release.identity, sha256_of(folder / INDEX))
    return Exam(folder, release, edition, split, papers)


def checked_file(folder: Path, path: str, checksum: str | None) -> Path:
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
    if is_disguised(file := checked_file(folder, path, checksum)):
        raise InputError(f"{file} cannot be shown to a model: it is neither MP4 nor FLAC")
    return file


def _paper(folder: Path, release: Release, category: Category[Any], split: Split) -> Paper:
    path = items_path(category.name, split)
    rows = read_columns(folder, release, path, [*_NEEDED, *_OPTIONAL, *category.columns])
    for name in _NEEDED:
        if not rows or any(row.get(name) is None for row in rows):
            raise InputError(f"{folder / path}: not every item has its `{name}`")
    try:
        return Paper(category, rows, [category.decode(row["answer"]) for row in rows])
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError(f"{folder / path}: an answer is malformed: {problem}") from None


def read_columns(folder: Path, release: Release, path: str, columns: Sequence[str]) -> list[Row]:
    return list(read_rows(checked_file(folder, path, release.files.get(path)), columns))
