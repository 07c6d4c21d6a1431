"""Nested JSON annotations. A value of the wrong type reads as empty, and its row is rejected."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeGuard

from avforge.converters.text import parse_json, read_text
from avforge.core.errors import InputError
from avforge.core.limits import DOCUMENT_BYTES


class _Repeating(dict[str, Any]):
    """An object that has some key twice. A plain dict would drop one entry without a trace."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    return plain if len(plain) == len(pairs) else _Repeating(pairs)


def read_document(file: Path) -> Any:
    return parse_json(read_text(file, DOCUMENT_BYTES), at=str(file), object_pairs_hook=_object)


def keyed_records(file: Path, *, under: str = "") -> list[tuple[str, Mapping[str, Any]]]:
    """The records of a file that is one object, or has one `under` a key, with a key a video.

    A record that is a bare list is given under the key `""`.
    """
    document = read_document(file)
    videos = as_object(document).get(under) if under else document
    if not isinstance(videos, dict):
        place = f" under {under!r}" if under else ""
        raise InputError(f"{file}: expected one object{place} with a key for each video")
    pairs = videos.pairs if isinstance(videos, _Repeating) else videos.items()
    return [(key, {"": each} if type(each) is list else as_object(each)) for key, each in pairs]


def as_object(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""


def is_number(value: Any) -> TypeGuard[float]:
    """A finite one. JSON has whole numbers that no float holds."""
    return type(value) in (int, float) and abs(value) < sys.float_info.max


def as_number(value: object) -> float | None:
    """`3`, `3.0` and `"3"` are one number. Tools that save a file again turn one into another."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return None
    return float(value) if is_number(value) else None


def as_positive(value: object) -> float | None:
    return number if (number := as_number(value)) and number > 0 else None


def as_times(value: object) -> tuple[str | float, str | float]:
    """A `[start, end]` list. Anything else becomes two times that cannot be read."""
    if isinstance(value, list) and len(value) == 2:
        return value[0], value[1]
    return f"the segment {value!r}", ""


def embedded_list(written: str) -> list[Any] | None:
    """A list that a dataset stores as JSON inside a string."""
    try:
        decoded = parse_json(written, at="")
    except InputError:
        return None
    return decoded if isinstance(decoded, list) else None
