"""Overlap in time, and one-to-one matchings: AVTrace's equations 1, 3 and 4."""

from bisect import bisect_left
from collections.abc import Sequence

from avforge.core.clock import Span

# In floating point 1.1 - 0.6 is over 0.5, yet those times are half a second apart.
_ROUNDING = 1e-9


def reaches(value: float, threshold: float) -> bool:
    return value >= threshold - _ROUNDING


def tiou(one: Span, other: Span) -> float:
    """Two spans of no length at the same moment overlap fully."""
    hull = max(one.end, other.end) - min(one.start, other.start)
    shared = min(one.end, other.end) - max(one.start, other.start)
    return max(0.0, shared) / hull if hull else 1.0


def f1(matches: int, references: int, predictions: int) -> float:
    return 2 * matches / (references + predictions) if references + predictions else 1.0


def matched_overlaps(overlaps: Sequence[Sequence[float]], threshold: float) -> list[float]:
    """The overlap of each pair in a maximum matching. A row is a reference."""
    eligible = [
        sorted((j for j, each in enumerate(row) if reaches(each, threshold)), key=lambda j: -row[j])
        for row in overlaps
    ]
    return [overlaps[i][j] for j, i in maximum_matching(eligible).items()]


def maximum_matching(eligible: Sequence[Sequence[int]]) -> dict[int, int]:
    """Each matched prediction's reference. A reference tries its predictions in the order given."""
    owners: dict[int, int] = {}

    def augment(reference: int, tried: set[int]) -> bool:
        for prediction in eligible[reference]:
            if prediction not in tried:
                tried.add(prediction)
                if prediction not in owners or augment(owners[prediction], tried):
                    owners[prediction] = reference
                    return True
        return False

    for reference in range(len(eligible)):
        augment(reference, set())
    return owners


def ordered_matches(eligible: Sequence[Sequence[int]]) -> int:
    """The most pairs that rise in both sequences: their longest common subsequence.

    Each reference's predictions must be in rising order.
    """
    # `ends[k]` is the earliest prediction at which k + 1 pairs can end.
    ends: list[int] = []
    for predictions in eligible:
        for prediction in reversed(predictions):
            place = bisect_left(ends, prediction)
            ends[place : place + 1] = [prediction]
    return len(ends)
