"""Annotation files as text and as JSON, with errors that name the file."""

import json
import re
from pathlib import Path
from typing import Any

from avforge.core.errors import InputError
from avforge.core.limits import NESTING, Limit, nesting_of

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_text(file: Path, limit: Limit) -> str:
    try:
        limit.check(file.stat().st_size, file)
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{file} is not UTF-8 text (line {line}). Save it as UTF-8; in Excel, as CSV UTF-8."
        ) from None


def parse_json(text: str, *, at: str, **options: Any) -> Any:
    try:
        value = json.loads(text, **options)
    except RecursionError:
        raise InputError(f"{at} {NESTING.excess()}") from None
    except ValueError as error:
        raise InputError(f"{at} is not valid JSON: {error}") from None
    if text.count("[") + text.count("{") > NESTING.most:
        NESTING.check(nesting_of(value), at)
    if _SURROGATE.search(text):
        _refuse_half_characters(text, at)
    return value


def _refuse_half_characters(text: str, at: str) -> None:
    """JSON can spell half of a surrogate pair, which no release can hold."""
    try:
        json.dumps(json.loads(text, object_pairs_hook=list), ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        near = error.object[max(0, error.start - 30) : error.end]
        raise InputError(f"{at} has half of a character, at the end of {near!r}") from None
