"""Signals measured from sources, and facts measured from rendered clips."""

from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, with_config

from avforge.core.clock import Seconds, Span

_LOWEST_HZ = 50.0
_LEAST_VOICED = 5


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
@dataclass(frozen=True, slots=True)
class Series:
    """Rows of numbers from 0 to 255, at even steps of source time."""

    start: Seconds
    step: Seconds
    width: int
    values: bytes
    """Empty in a dry run, which decodes nothing."""

    @classmethod
    def of(cls, start: Seconds, step: Seconds, rows: NDArray[np.floating]) -> "Series":
        return cls(start, step, rows.shape[1], rows.round().clip(0, 255).astype(np.uint8).tobytes())

    @property
    def rows(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.values, np.uint8).reshape(-1, self.width)

    def during(self, span: Span) -> "Series":
        if not self.values:
            return self
        last = len(self.values) // self.width - 1
        first = min(last, max(0, round((span.start - self.start) / self.step)))
        end = first + max(1, round(span.length / self.step))
        values = self.values[first * self.width : end * self.width]
        return Series(self.start + first * self.step, self.step, self.width, values)


UNMEASURED = Series(0.0, 1.0, 1, b"")


@dataclass(frozen=True, slots=True)
class Attack:
    """A moment at which the sound gets suddenly louder."""

    time: Seconds
    rise_db: float


@dataclass(frozen=True, slots=True)
class Segmentation:
    duration: Seconds
    speech: tuple[Span, ...]
    clips: tuple[Span, ...]
    """They tile the recording."""

    def speech_in(self, span: Span) -> list[Span]:
        first = max(0, bisect_left(self.speech, span) - 1)
        near = self.speech[first : bisect_left(self.speech, Span(span.end, span.end))]
        return [each.within(span) for each in near if each.overlaps(span)]

    @property
    def speech_share(self) -> float:
        return sum(span.length for span in self.speech) / self.duration

    def __str__(self) -> str:
        lengths = [clip.length for clip in self.clips]
        cuts = [Span(clip.start, clip.start) for clip in self.clips[1:]]
        return (
            f"{self.duration:,.1f} s, {self.speech_share:.0%} speech. Clips: {len(lengths):,}, "
            f"of {min(lengths):.1f} to {max(lengths):.1f} s. "
            f"Cuts in speech: {sum(bool(self.speech_in(cut)) for cut in cuts):,}."
        )


@dataclass(frozen=True, slots=True)
class Prosody:
    """Pitch in quarters of a semitone over 50 Hz, or zero for none; level in halves of a dB."""

    series: Series = UNMEASURED

    @classmethod
    def of(cls, step: Seconds, hz: NDArray[np.floating], db: NDArray[np.floating]) -> "Prosody":
        quarters = 48 * np.log2(np.maximum(hz, _LOWEST_HZ) / _LOWEST_HZ)
        return cls(Series.of(0.0, step, np.stack([quarters, -2 * db], axis=1)))

    def pitch_hz(self, span: Span) -> float | None:
        """The median of the voiced frames, if there are enough to tell."""
        quarters = self.series.during(span).rows[:, 0]
        if len(voiced := quarters[quarters > 0]) < _LEAST_VOICED:
            return None
        return round(_LOWEST_HZ * 2 ** (float(np.median(voiced)) / 48), 1)

    def level_db(self, span: Span, share: float = 0.25) -> float | None:
        """What that share of the frames exceeds, so that pauses do not count."""
        if not self.series.values:
            return None
        halves = np.sort(self.series.during(span).rows[:, 1])
        return -int(halves[int(share * len(halves))]) / 2


@dataclass(frozen=True, slots=True)
class Turn:
    span: Span
    speaker: int
    """The same throughout a recording."""


@dataclass(frozen=True, slots=True)
class ClipFacts:
    """What reading a rendered file found."""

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
    splice_failure: str | None = None
    """Why the picture had to be encoded whole, if it had to. Only the renderer knows."""
