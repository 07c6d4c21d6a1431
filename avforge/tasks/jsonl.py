"""JSON Lines that users bring."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from avforge.core.errors import InputError
from avforge.core.limits import LINE_CHARACTERS, LINES_BYTES, NESTING


def read_lines(file: Path, decode: Callable[[str], Any] = json.loads) -> Iterator[tuple[int, Any]]:
    """Each value, after the number of its line."""
    number = 0
    try:
        LINES_BYTES.check(file.stat().st_size, file)
        with file.open(encoding="utf-8-sig") as stream:
            lines = iter(partial(stream.readline, LINE_CHARACTERS.most + 1), "")
            for number, line in enumerate(lines, 1):
                if len(line) > LINE_CHARACTERS.most:
                    raise InputError(f"{file}, line {number} {LINE_CHARACTERS.excess()}")
                if line.strip():
                    yield number, decode(line)
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}, line {number}: not JSON ({error.msg}, column {error.colno}). "
            "The file must be JSON Lines: one object on each line."
        ) from None
    except ValueError as error:
        raise InputError(f"{file}, line {number}: {error}") from None
    except RecursionError:
        raise InputError(f"{file}, line {number} {NESTING.excess()}") from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{file}: {error.strerror}") from None
