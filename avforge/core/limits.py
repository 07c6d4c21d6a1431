"""The most that one input may hold. docs/limits.md lists these, and a test compares the two."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from avforge.core.errors import InputError, Reject

OVER_LIMIT = "over_limit"


@dataclass(frozen=True, slots=True)
class Limit:
    most: int
    unit: str

    def __str__(self) -> str:
        return f"{self.most:,} {self.unit}"

    def excess(self, found: float | None = None) -> str:
        """With no figure, reading stopped at the limit."""
        if found is None:
            return f"has more than the limit of {self}"
        return f"has {found:,.15g} {self.unit}, and the limit is {self.most:,}"

    def check(
        self, found: float, of: object, fault: Callable[[str], Exception] = InputError
    ) -> None:
        if found > self.most:
            raise fault(f"{of} {self.excess(found)}")

    def gate(self, found: float, of: str) -> None:
        """For one video among many, which must not stop a build."""
        self.check(found, of, partial(Reject, OVER_LIMIT))


MANIFEST_BYTES = Limit(1_000_000, "bytes")
TEMPLATE_BYTES = Limit(100_000, "bytes")
NESTING = Limit(64, "levels of nesting")

TABLE_BYTES = Limit(500_000_000, "bytes")
TABLE_ROWS = Limit(3_000_000, "rows")
# These two are also the limits of calamine and of the csv module, which meet a file first.
TABLE_CELLS = Limit(100_000_000, "cells")
CELL_CHARACTERS = Limit(131_072, "characters")
DOCUMENT_BYTES = Limit(1_000_000_000, "bytes")

MEDIA_SECONDS = Limit(86_400, "seconds")
PICTURE_SIDE = Limit(8_192, "pixels on a side")
FRAME_RATE = Limit(1_000, "frames a second")
SAMPLE_RATE = Limit(768_000, "samples a second")
CHANNELS = Limit(24, "channels")
PACKETS = Limit(20_000_000, "packets")

RESPONSE_BYTES = Limit(10_000_000, "bytes")
REPLY_CHARACTERS = Limit(250_000, "characters")
REPLY_NESTING = Limit(16, "levels of nesting")
LINES_BYTES = Limit(5_000_000_000, "bytes")
LINE_CHARACTERS = Limit(10_000_000, "characters")

STORED_BYTES = Limit(500_000_000, "bytes")
RELEASE_ROWS = Limit(10_000_000, "rows")
RELEASE_BYTES = Limit(10_000_000_000, "bytes")

REQUEST_BYTES = Limit(100_000, "bytes")
NOTE_CHARACTERS = Limit(10_000, "characters")


def nesting_of(value: Any) -> int:
    """Of decoded JSON. A number or a text has none."""
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, (list, dict))]:
        depth += 1
        level = [v for each in level for v in (each.values() if isinstance(each, dict) else each)]
    return depth


def unpacked_bytes(footer: Any) -> int:
    """Of a parquet file. A column's own entry is left alone: pyarrow aborts on a damaged one."""
    return sum(footer.row_group(index).total_byte_size for index in range(footer.num_row_groups))
