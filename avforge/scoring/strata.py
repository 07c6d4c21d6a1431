"""The parts into which a breakdown divides a category's items."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple


class Stratum(NamedTuple):
    name: str
    rank: float = 0
    """Strata are listed by rank, and then by name."""


def binned(value: float, edges: Sequence[float], unit: str) -> Stratum:
    """An edge belongs to the bin above it."""
    place = bisect_right(edges, value)
    if place == len(edges):
        return Stratum(f"{edges[-1]:g}+ {unit}", place)
    return Stratum(f"{edges[place - 1] if place else 0:g}-{edges[place]:g} {unit}", place)


def named(**columns: object) -> dict[str, Stratum]:
    """A breakdown by each column that has a value."""
    return {name: Stratum(str(value)) for name, value in columns.items() if value}
