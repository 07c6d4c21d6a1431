"""What a media file was measured to hold."""

from dataclasses import dataclass
from fractions import Fraction

from avforge.core.clock import Seconds, Span, frames_ceil, seconds_at
from avforge.core.source import Source


@dataclass(frozen=True, slots=True)
class MediaRef:
    """Names a video without a path, so that a timeline means the same on any machine."""

    id: str
    fingerprint: str
    """Of the file's bytes. Empty in a dry run, for a file that no build has read."""


@dataclass(frozen=True, slots=True)
class PictureStream:
    index: int
    rate: Fraction
    """The stream's own rate if it is constant, else the rate it is conformed to."""
    frames: int
    width: int
    """As displayed: upright, in square pixels."""
    height: int
    colour: tuple[int, int, int]
    """Matrix, primaries and transfer, as ITU-T H.273 numbers."""


@dataclass(frozen=True, slots=True)
class SoundStream:
    index: int
    span: Span


@dataclass(frozen=True, slots=True)
class Streams:
    origin: Seconds
    """The container timestamp that is second zero of the source."""
    indexed: bool
    """Whether a seek is sure to land on a keyframe before its target."""
    picture: PictureStream
    sound: SoundStream | None

    @classmethod
    def nominal(cls, length: Seconds, rate: Fraction) -> "Streams":
        """Stands in for a file that a dry run has not read."""
        picture = PictureStream(0, rate, frames_ceil(length, rate), 1280, 720, (2, 2, 2))
        return cls(0.0, True, picture, SoundStream(1, Span(0.0, length)))


@dataclass(frozen=True, slots=True)
class Footage:
    ref: MediaRef
    streams: Streams

    @property
    def rate(self) -> Fraction:
        return self.streams.picture.rate

    @property
    def span(self) -> Span:
        return Span(0.0, seconds_at(self.streams.picture.frames, self.rate))

    @property
    def sounding(self) -> Span:
        """Where the file has both picture and sound."""
        sound = self.streams.sound
        return sound.span.within(self.span) if sound else Span(0.0, 0.0)


@dataclass(frozen=True, slots=True)
class Video:
    """A source whose media could be read."""

    source: Source
    footage: Footage
    group: str = ""
    """Videos that may show the same scene share a group, and so a split."""
