"""A clip as an edit list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter
from typing import Literal, TypeAlias

from avforge.core.clock import (
    SAMPLE_RATE,
    Seconds,
    Span,
    frames_ceil,
    frames_floor,
    sample_at,
    seconds_at,
)
from avforge.core.errors import Reject
from avforge.core.footage import Footage, MediaRef

Track: TypeAlias = Literal["picture", "sound"]

RECORDING_RATE = 16_000
"""Of a clip without a picture. Audio models hear no more."""

# Frame edges are rounded to samples, so tracks that agree can differ by a sample or two.
_SAME_MOMENT: Seconds = 0.001
_SOUND_RATE = Fraction(SAMPLE_RATE)
_length = attrgetter("length")


@dataclass(frozen=True, slots=True)
class Piece:
    """A run of one source: frames at the timeline's rate, or samples at 48 kHz."""

    source: MediaRef
    start: int
    length: int

    def __post_init__(self) -> None:
        if self.start < 0 or self.length <= 0:
            raise ValueError(f"a piece cannot start at {self.start} and last {self.length}")

    @property
    def end(self) -> int:
        return self.start + self.length

    def span(self, rate: Fraction) -> Span:
        return Span(seconds_at(self.start, rate), seconds_at(self.end, rate))


def frames_inside(footage: Footage, span: Span) -> Piece:
    """The whole frames of the footage that lie inside the span."""
    span = span.within(footage.span)
    start, end = frames_ceil(span.start, footage.rate), frames_floor(span.end, footage.rate)
    if end <= start:
        raise Reject("too_short", f"no whole frame lies from {span.start:g} to {span.end:g} s")
    return Piece(footage.ref, start, end - start)


@dataclass(frozen=True, slots=True)
class Mismatch:
    """Part of a clip where the sound does not belong to the picture."""

    span: Span
    audio_delay_s: Seconds | None
    """Positive when the sound is late. None when it is from another video."""


@dataclass(frozen=True, slots=True)
class Timeline:
    lead: MediaRef
    """The source whose shape and colours the clip takes."""
    rate: Fraction
    """Of frames. Without a picture, that of the rendered samples."""
    picture: tuple[Piece, ...]
    sound: tuple[Piece, ...]

    def __post_init__(self) -> None:
        if self.rate.numerator <= 0:
            raise ValueError("a timeline needs a positive rate")
        if self.picture and self.samples != sample_at(self.frames, self.rate):
            raise ValueError("a timeline's picture and sound must be equally long")

    @classmethod
    def of(
        cls, lead: Footage, picture: Sequence[Piece], sound: Sequence[Piece] | None = None
    ) -> "Timeline":
        """Join pieces that are all given in frames. By default the sound follows the picture."""
        rate, samples, frame, seam = lead.rate, [], 0, 0
        for cut in picture if sound is None else sound:
            # Rounding the seams, not the lengths, keeps the error from adding up.
            frame += cut.length
            start, seam = seam, sample_at(frame, rate)
            samples.append(Piece(cut.source, sample_at(cut.start, rate), seam - start))
        return cls(lead.ref, rate, tuple(picture), tuple(samples))

    @classmethod
    def of_sound(cls, source: MediaRef, length: Seconds) -> "Timeline":
        """A whole recording, with no picture. One that is not at hand has no length."""
        samples = round(length * RECORDING_RATE) * (SAMPLE_RATE // RECORDING_RATE)
        pieces = (Piece(source, 0, samples),) if samples else ()
        return cls(source, Fraction(RECORDING_RATE), (), pieces)

    @property
    def suffix(self) -> str:
        """Of the rendered file."""
        return ".mp4" if self.picture else ".flac"

    @property
    def frames(self) -> int:
        return sum(map(_length, self.picture))

    @property
    def samples(self) -> int:
        return sum(map(_length, self.sound))

    @property
    def duration(self) -> Seconds:
        return seconds_at(self.frames, self.rate) if self.picture else self.samples / SAMPLE_RATE

    @property
    def sources(self) -> frozenset[MediaRef]:
        return frozenset([self.lead, *[piece.source for piece in self.picture + self.sound]])

    def placements(self, track: Track) -> Iterator[tuple[MediaRef, Span, Span]]:
        """Each piece's source, its span there, and its span in the clip."""
        pieces, rate = (
            (self.picture, self.rate) if track == "picture" else (self.sound, _SOUND_RATE)
        )
        end = 0
        for piece in pieces:
            start, end = end, end + piece.length
            yield (
                piece.source,
                piece.span(rate),
                Span(seconds_at(start, rate), seconds_at(end, rate)),
            )

    def to_clip(self, track: Track, source: MediaRef, time: Seconds) -> tuple[Seconds, ...]:
        """Every time at which the clip plays this moment of a source: none, one or several."""
        return tuple(
            placed.start + time - taken.start
            for ref, taken, placed in self.placements(track)
            if ref == source and taken.start <= time < taken.end
        )

    def span_in_clip(self, source: MediaRef, span: Span) -> Span:
        """Where a span of a source is shown, to the millisecond. One piece must hold it.

        A clip ends on a whole frame, so up to a frame of the span may be cut off at each end.
        """
        slack = seconds_at(1, self.rate) + _SAME_MOMENT
        frame = 0
        for piece in self.picture:
            if piece.source.id == source.id:
                held = span.within(piece.span(self.rate))
                if max(held.start - span.start, span.end - held.end) <= slack:
                    shift = seconds_at(frame - piece.start, self.rate)
                    return Span(round(held.start + shift, 3), round(held.end + shift, 3))
            frame += piece.length
        raise ValueError(f"no piece of the clip holds {span} of {source.id}")

    def to_source(self, track: Track, time: Seconds) -> tuple[MediaRef, Seconds]:
        for ref, taken, placed in self.placements(track):
            if placed.start <= time < placed.end:
                return ref, taken.start + time - placed.start
        raise ValueError(f"{time} s is outside a clip of {self.duration} s")

    def mismatches(self) -> Iterator[Mismatch]:
        """Worked out in samples, so that seams which agree are equal."""
        sound, heard_from, heard_to, frame, at = iter(self.sound), 0, 0, 0, 0
        for seen in self.picture:
            seen_shift = sample_at(frame - seen.start, self.rate)
            frame += seen.length
            seen_to = sample_at(frame, self.rate)
            while at < seen_to:
                if at == heard_to:
                    heard = next(sound)
                    heard_from, heard_to = heard_to, heard_to + heard.length
                start, at = at, min(seen_to, heard_to)
                delay = (heard_from - heard.start - seen_shift) / SAMPLE_RATE
                foreign = seen.source != heard.source
                if foreign or abs(delay) >= _SAME_MOMENT:
                    span = Span(start / SAMPLE_RATE, at / SAMPLE_RATE)
                    yield Mismatch(span, None if foreign else round(delay, 3))
