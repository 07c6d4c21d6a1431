"""An item keeps its id when a rebuild changes its question or clip, so old answers still fit."""

import logging
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

from avforge.core.errors import InputError
from avforge.core.release import INDEX, items_path
from avforge.core.workspace import Workspace
from avforge.tasks.evaluation.exam import Exam
from avforge.tasks.parquet import read_rows

_LOG = logging.getLogger(__name__)
_POSED = "id", "question", "options", "timeline"


def refuse_stale(unnamed: Set[str], file: Path | None, exam: Exam) -> None:
    """`unnamed` are the items whose predictions do not say which release they are for.

    A file's age can prove it stale. Nothing proves it fresh, since a copy looks new.
    """
    versions = Workspace(exam.folder.parent.parent).versions()
    if not unnamed or exam.folder not in versions:
        return
    built = {each: (each / INDEX).stat().st_mtime for each in versions if (each / INDEX).is_file()}
    others = sorted(built.keys() - {exam.folder}, key=built.__getitem__, reverse=True)
    remedy = f'add "release": "{exam.edition.identity}" to each prediction'
    if file and (written := file.stat().st_mtime) < built[exam.folder]:
        then = next((each for each in others if built[each] <= written), None)
        if then and (changed := _changed(unnamed, then, exam)):
            raise InputError(
                f"{file} is older than {exam.folder.name}, which changed the question or clip of "
                f"{changed:,} of its items. Score it against {then}, or ask the model again. "
                f"If it does answer {exam.folder.name}, {remedy}."
            )
    for other in others:
        if changed := _changed(unnamed, other, exam):
            _LOG.warning(
                f"{changed:,} of the items have another question or clip in {other.name}, and the "
                f"predictions do not name their release. If it is {exam.folder.name}, {remedy}."
            )
            return


def _changed(items: Set[str], other: Path, exam: Exam) -> int:
    count = 0
    for path in (items_path(category, exam.split) for category in exam.papers):
        # The other version may lack the table, or be damaged, and is not the one being scored.
        with suppress(FileNotFoundError, ValueError):
            if (other / path).samefile(exam.folder / path):
                continue
            now = {row["id"]: row for row in read_rows(exam.folder / path, _POSED)}
            before = (row for row in read_rows(other / path, _POSED) if row["id"] in items)
            count += sum(row != now.get(row["id"], row) for row in before)
    return count
