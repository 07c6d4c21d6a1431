"""A clip as an edit list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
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

# Frame edges are rounded to samples, so tracks that agree can differ by a sample or two.
_SAME_MOMENT: Seconds = 0.001
_SOUND_RATE = Fraction(SAMPLE_RATE)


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
    picture: tuple[Piece, ...]
    sound: tuple[Piece, ...]

    def __post_init__(self) -> None:
        if not self.picture or self.rate.numerator <= 0:
            raise ValueError("a timeline needs a picture and a positive rate")
        if self.samples != sample_at(self.frames, self.rate):
            raise ValueError("a timeline's picture and sound must be equally long")

    @classmethod
    def of(
        cls, lead: Footage, picture: Sequence[Piece], sound: Sequence[Piece] | None = None
    ) -> "Timeline":
        """Join pieces that are all given in frames. By default the sound follows the picture."""
        cuts = picture if sound is None else sound
        # Rounding the seams, not the lengths, keeps the error from adding up.
        seams = [sample_at(frame, lead.rate) for frame in _seams(cuts)]
        samples = tuple(
            Piece(cut.source, sample_at(cut.start, lead.rate), end - start)
            for cut, (start, end) in zip(cuts, pairwise(seams), strict=True)
        )
        return cls(lead.ref, lead.rate, tuple(picture), samples)

    @property
    def frames(self) -> int:
        return sum(piece.length for piece in self.picture)

    @property
    def samples(self) -> int:
        return sum(piece.length for piece in self.sound)

    @property
    def duration(self) -> Seconds:
        return seconds_at(self.frames, self.rate)

    @property
    def sources(self) -> frozenset[MediaRef]:
        return frozenset(piece.source for piece in (*self.picture, *self.sound)) | {self.lead}

    def placements(self, track: Track) -> Iterator[tuple[MediaRef, Span, Span]]:
        """Each piece's source, its span there, and its span in the clip."""
        pieces, rate = (
            (self.picture, self.rate) if track == "picture" else (self.sound, _SOUND_RATE)
        )
        for piece, (start, end) in zip(pieces, pairwise(_seams(pieces)), strict=True):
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
        for ref, taken, placed in self.placements("picture"):
            held = span.within(taken)
            if ref == source and max(held.start - span.start, span.end - held.end) <= slack:
                shift = placed.start - taken.start
                return Span(round(held.start + shift, 3), round(held.end + shift, 3))
        raise ValueError(f"no piece of the clip holds {span} of {source.id}")

    def to_source(self, track: Track, time: Seconds) -> tuple[MediaRef, Seconds]:
        for ref, taken, placed in self.placements(track):
            if placed.start <= time < placed.end:
                return ref, taken.start + time - placed.start
        raise ValueError(f"{time} s is outside a clip of {self.duration} s")

    def mismatches(self) -> Iterator[Mismatch]:
        sound = list(self.placements("sound"))
        for seen, seen_taken, seen_placed in self.placements("picture"):
            for heard, heard_taken, heard_placed in sound:
                shared = seen_placed.within(heard_placed)
                if shared.length < _SAME_MOMENT:
                    continue
                delay = (heard_placed.start - heard_taken.start) - (
                    seen_placed.start - seen_taken.start
                )
                if seen != heard:
                    yield Mismatch(shared, None)
                elif abs(delay) >= _SAME_MOMENT:
                    yield Mismatch(shared, round(delay, 3))


def _seams(pieces: Sequence[Piece]) -> list[int]:
    return list(accumulate((piece.length for piece in pieces), initial=0))
