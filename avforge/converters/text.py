"""Annotation files as text and as JSON, with errors that name the file."""

import json
from pathlib import Path
from typing import Any

from avforge.core.errors import InputError


def read_text(file: Path) -> str:
    try:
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
        return json.loads(text, **options)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{at} is not valid JSON: {error}") from None
