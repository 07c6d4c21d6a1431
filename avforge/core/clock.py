"""Spans of time, and the one place where seconds become frames and samples."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter
from typing import TypeAlias

Seconds: TypeAlias = float

SAMPLE_RATE = 48_000
MILLISECOND: Seconds = 0.001
"""What a release rounds its times to."""

# 0.1 s at 30 fps is three frames, although the float product is a hair off.
_SLACK = 1e-6
_by_start = attrgetter("start")


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """The half-open interval [start, end)."""

    start: Seconds
    end: Seconds

    @property
    def length(self) -> Seconds:
        return self.end - self.start

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def within(self, bounds: "Span") -> "Span":
        """The part inside the bounds. Its length is zero or less if there is none."""
        return Span(max(self.start, bounds.start), min(self.end, bounds.end))

    def widened(self, margin: Seconds) -> "Span":
        return Span(self.start - margin, self.end + margin)


def hull(spans: Iterable[Span]) -> Span:
    """From the first start to the last end."""
    starts, ends = zip(*((span.start, span.end) for span in spans), strict=True)
    return Span(min(starts), max(ends))


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same time in order, with spans that overlap or touch joined."""
    joined: list[Span] = []
    for span in sorted(spans, key=_by_start):
        if joined and span.start <= joined[-1].end:
            joined[-1] = Span(joined[-1].start, max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return joined


def gaps(spans: Iterable[Span], bounds: Span) -> list[Span]:
    """The parts of the bounds that no span covers."""
    found, free_from = [], bounds.start
    for span in sorted(spans, key=_by_start):
        if free_from < min(span.start, bounds.end):
            found.append(Span(free_from, min(span.start, bounds.end)))
        free_from = max(free_from, span.end)
    return [*found, Span(free_from, bounds.end)] if free_from < bounds.end else found


def frames_floor(time: Seconds, rate: Fraction) -> int:
    return math.floor(time * rate.numerator / rate.denominator + _SLACK)


def frames_ceil(time: Seconds, rate: Fraction) -> int:
    return math.ceil(time * rate.numerator / rate.denominator - _SLACK)


def seconds_at(frame: int, rate: Fraction) -> Seconds:
    return frame * rate.denominator / rate.numerator


def sample_at(frame: int, rate: Fraction) -> int:
    """The sample nearest to a frame's start."""
    return round(frame * SAMPLE_RATE * rate.denominator / rate.numerator)
