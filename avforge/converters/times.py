"""Times as people write them."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from datetime import time, timedelta
from functools import lru_cache

from avforge.core.clock import Seconds
from avforge.core.errors import InputError

_DECIMAL = re.compile(r"(\d++\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:\.\d+)?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([., '\u2019])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL_MARK = re.compile(r"[\d:., ]*([.,])\d+")


def parse_time(written: str | float) -> Seconds | None:
    """Seconds, to the microsecond, or None if it is no finite time. `1,234` is 1.234."""
    if type(written) is float and 0 < written < math.inf:
        return written if written.is_integer() else round(written, 6)
    return _parse(str(written))


@lru_cache(maxsize=4096)
def _parse(written: str) -> Seconds | None:
    text = _plain(written)
    sign = -1 if text.startswith("-") else 1
    text = text.removeprefix("-")
    if (grouped := _GROUPED.fullmatch(text)) and not _EITHER_WAY.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    if _DECIMAL.fullmatch(text):
        seconds = float(text)
    elif clock := _CLOCK.fullmatch(text):
        seconds = int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
    else:
        return None
    # Adding zero turns -0.0 into 0.0.
    return round(sign * seconds, 6) + 0.0 if math.isfinite(seconds) else None


def clock_seconds(cell: time | timedelta) -> Seconds:
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    return round(cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6, 6)


def refuse_ambiguous(cells: Iterable[tuple[str, str]]) -> None:
    """Stop at a time whose mark may group thousands. Takes each time of a file with its place.

    A point is decimal unless the file has decimal commas. A comma is only if it has no points.
    """
    marks = set()
    doubtful: dict[str, tuple[str, str]] = {}
    for at, written in cells:
        text = _plain(written)
        if either := _EITHER_WAY.fullmatch(text):
            doubtful.setdefault(either[1], (at, text))
        elif decimal := _DECIMAL_MARK.fullmatch(text):
            marks.add(decimal[1])
    for mark, (at, text) in doubtful.items():
        if (marks != {","}) if mark == "," else ("," in marks):
            small, large = text.replace(mark, "."), text.replace(mark, "")
            raise InputError(
                f"{at}: the time {text!r} may mean {small} s or {large} s. "
                "Write all times with a decimal point and no thousands separator."
            )


def resolution_of(times: Collection[Seconds]) -> Seconds:
    """1 s or 0.1 s if every time is a multiple of it, and otherwise zero, for exact."""
    for digits, step in ((0, 1.0), (1, 0.1)):
        if times and all(round(each, digits) == each for each in times):
            return step
    return 0.0


def _plain(text: str) -> str:
    """Full-width digits and colons, hard spaces and a trailing `s` change nothing."""
    plain = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    return plain.strip().removesuffix("s").rstrip()
