"""What a media file was measured to hold."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache

from avforge.core.clock import Seconds, Span, frames_ceil, seconds_at
from avforge.core.source import Source

# Videos have keyframes at much the same numbers, so one object serves for each.
_shared_number = lru_cache(maxsize=1 << 16)(int)

# Of a frame. This near to a tie, the rounding of timestamps decides which frame is shown.
_TIE = 0.05


@dataclass(frozen=True, slots=True)
class MediaRef:
    """Names a video without a path, so that a timeline means the same on any machine."""

    id: str
    fingerprint: str
    """Of the file's bytes. Empty in a dry run, for a file that no build has read."""


@dataclass(frozen=True, slots=True)
class Copying:
    """What it takes to copy a picture's packets into a clip."""

    sets: tuple[str, ...]
    """The H.264 parameter sets in hex, less what they say of rate and colours."""
    reorder: int
    """The most places by which a frame is stored later than it is shown."""
    stops: str
    """In hex. Bit n from the left is set if no frame before frame n needs it or a later one."""

    def last_stop(self, first: int, last: int) -> int | None:
        """The latest frame of these before which a copy can end."""
        frames = range(min(last, 4 * len(self.stops) - 1), max(first, 0) - 1, -1)
        return next((n for n in frames if int(self.stops[n // 4], 16) & 8 >> n % 4), None)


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
    keyframes: tuple[int, ...] = ()
    """Frames that a seek can reach without decoding others, a few a second at most."""
    copying: Copying | None = None
    """None unless packets can be copied safely."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "keyframes", tuple(map(_shared_number, self.keyframes)))

    @property
    def encoding(self) -> tuple[object, ...] | None:
        """Pictures that agree in this can be copied into one track."""
        shape = self.width, self.height, round(self.rate), self.colour
        return (self.copying.sets, *shape) if self.copying else None

    def drift(self, rate: Fraction, start: int, end: int) -> int | None:
        """What to add to these frames, counted at `rate`, to have the stream's own.

        None if one is dropped or repeated among them, as one in 1,000 is between 29.97 and 30.
        """
        if rate == self.rate:
            return 0
        ratio = float(self.rate / rate)
        ahead = [(frame + 0.5) * ratio - frame for frame in (start, end - 1)]
        drift = math.floor(ahead[0])
        return drift if all(_TIE < each - drift < 1 - _TIE for each in ahead) else None


NO_PICTURE = PictureStream(-1, Fraction(1), 0, 0, 0, (2, 2, 2))
"""That of a recording, of which only the sound is used."""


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
    @lru_cache(maxsize=1024)
    def nominal(cls, length: Seconds, rate: Fraction) -> "Streams":
        """Stands in for a file that a dry run has not read."""
        picture = PictureStream(0, rate, frames_ceil(length, rate), 1280, 720, (2, 2, 2))
        return cls(0.0, True, picture, SoundStream(1, Span(0.0, length)))

    @classmethod
    def of_sound(cls, length: Seconds, index: int = 0, origin: Seconds = 0.0) -> "Streams":
        return cls(origin, False, NO_PICTURE, SoundStream(index, Span(0.0, length)))


@dataclass(frozen=True, slots=True)
class Footage:
    ref: MediaRef
    streams: Streams
    rate: Fraction = field(init=False, compare=False)
    span: Span = field(init=False, compare=False)
    sounding: Span = field(init=False, compare=False)
    """Where the file has both picture and sound."""

    def __post_init__(self) -> None:
        # Worked out once, since every candidate of every category asks.
        picture, sound = self.streams.picture, self.streams.sound
        span = Span(0.0, seconds_at(picture.frames, picture.rate))
        if sound and not picture.frames:
            span = sound.span
        object.__setattr__(self, "rate", picture.rate)
        object.__setattr__(self, "span", span)
        object.__setattr__(self, "sounding", sound.span.within(span) if sound else Span(0.0, 0.0))


@dataclass(frozen=True, slots=True)
class Video:
    """A source whose media could be read."""

    source: Source
    footage: Footage
    group: str = ""
    """Videos that may show the same scene share a group, and so a split."""
