"""Signals measured from sources, and facts measured from rendered clips."""

from dataclasses import dataclass
from fractions import Fraction

from avforge.core.clock import Seconds, Span


@dataclass(frozen=True, slots=True)
class Series:
    """Rows of numbers at even steps of source time."""

    start: Seconds
    step: Seconds
    rows: tuple[tuple[int, ...], ...]

    def during(self, span: Span) -> "Series":
        first = max(0, round((span.start - self.start) / self.step))
        rows = self.rows[first : first + max(1, round(span.length / self.step))]
        return Series(self.start + first * self.step, self.step, rows)


@dataclass(frozen=True, slots=True)
class Attack:
    """A moment at which the sound gets suddenly louder."""

    time: Seconds
    rise_db: float


@dataclass(frozen=True, slots=True)
class ClipFacts:
    """What decoding a rendered file found."""

    sha256: str
    size: int
    codecs: tuple[str, ...]
    width: int
    height: int
    rotation: int
    rate: Fraction
    packets: int
    """Of picture. More packets than frames means that an edit list hides some."""
    frames: int
    off_grid_frames: int
    """Frames that are not shown at exactly index / rate."""
    sample_rate: int
    first_sample: int
    samples: int
    tags: tuple[str, ...]
    """Names of all metadata entries."""
    picture_digest: str
    sound_digest: str
