"""A model's responses: JSON Lines of `id` and `response`."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from avforge.core.errors import InputError
from avforge.tasks.evaluation.exam import Exam
from avforge.tasks.evaluation.staleness import refuse_stale
from avforge.tasks.jsonl import read_lines

Predictions: TypeAlias = Path | str | Iterable[Mapping[str, Any]]
"""A file, or its records."""

_ID = re.compile(r'"id"\s*:\s*"([^"\\]*)"')
_DECODER = json.JSONDecoder(parse_int=float)
_TOO_DEEP = "[" * 1000


@dataclass(frozen=True, slots=True)
class Prediction:
    response: str | None
    normalized: str | None = None
    """The normalizer's rewording of the response. Empty if it found no answer there."""


def read_predictions(given: Predictions, exam: Exam) -> dict[str, Prediction]:
    """Those of the exam's items, by id. Those of the release's other items are passed over."""
    if isinstance(given, Path | str):
        file, name, records = Path(given), str(given), read_lines(Path(given), _record)
    else:
        file, name, records = None, "the predictions", enumerate(given, 1)
    unnamed: set[str] = set()
    found: dict[str, Prediction] = {}
    lines: dict[str, int] = {}
    for line, record in records:
        at = f"{name}, line {line}"
        if not isinstance(record, Mapping) or not isinstance(item := record.get("id"), str):
            raise InputError(f'{at}: expected {{"id": "...", "response": "..."}}')
        if "response" not in record:
            raise InputError(f"{at}: there is no `response`, only {', '.join(map(repr, record))}")
        if (release := record.get("release")) and release != exam.edition.identity:
            raise InputError(
                f"{at}: the prediction is for another release, {release!r}. "
                f"{exam.folder} is {exam.edition.identity!r}."
            )
        if not release:
            unnamed.add(item)
        if lines.setdefault(item, line) != line:
            raise InputError(f"{at}: duplicate id {item!r}, which line {lines[item]} has too")
        found[item] = Prediction(_text(record["response"]), _text(record.get("normalized")))
    wanted = exam.ids
    if others := [item for item in found if item not in wanted]:
        _check_others(others, lines, name, exam)
    refuse_stale(unnamed & wanted, file, exam)
    return {item: prediction for item, prediction in found.items() if item in wanted}


def _check_others(others: list[str], lines: Mapping[str, int], name: str, exam: Exam) -> None:
    places = exam.places()
    if unknown := [item for item in others if item not in places]:
        raise InputError(
            f"{name}, line {lines[unknown[0]]}: unknown id {unknown[0]!r}. {exam.folder} lacks "
            f"{len(unknown):,} of the {len(lines):,} ids. Are they for another release?"
        )
    if len(others) == len(lines):
        category, split = places[others[0]]
        hint = f"--split {split}" if split != exam.split else f"--only {category}"
        raise InputError(f"{name}: no prediction is for an item that is being scored. Try {hint}.")


def _text(response: object) -> str | None:
    """An answer that was saved as a JSON value counts as its own text."""
    if response is None or isinstance(response, str):
        return response
    try:
        return json.dumps(response, ensure_ascii=False)
    except RecursionError:
        return _TOO_DEEP


def _record(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except RecursionError:
        # The model's fault, not the file's: the item gets an invalid answer.
        found = _ID.search(line)
        return {"id": found and found[1], "response": _TOO_DEEP}
