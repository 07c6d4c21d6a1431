"""The four ways to put sound out of step, each as two edits of one source.

Picture and sound of the same edit agree. The picture of one with the sound of the other does not.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from avforge.core.timeline import Piece

Mechanism: TypeAlias = Literal["global_shift", "local_shift", "local_replace", "cross_splice"]
Edit: TypeAlias = tuple[Piece | None, ...]
"""Equally long pieces in both edits of a pair. None is the place of a donor."""


@dataclass(frozen=True, slots=True)
class Sizes:
    """In frames."""

    excerpt: Piece
    clip: int
    region: int
    offset: int
    margin: int
    """The least that lies between a seam and an end of the clip."""
    both_edited: bool
    """False leaves the first edit as the source was, so only the second has seams."""
    event: int | None
    """Where an annotated event begins, if one does in the excerpt."""
    keyframes: tuple[int, ...] = ()
    """From which the picture can be copied."""

    def cut(self, start: int, length: int) -> Piece:
        return Piece(self.excerpt.source, start, length)

    def start_for(self, length: int, rng: random.Random, *, lead: int = 0) -> int:
        """`lead` frames before a keyframe, if one is near the place that is drawn."""
        starts = range(self.excerpt.start, self.excerpt.end - length + 1)
        drawn = starts[rng.randint(0, len(starts) - 1)]
        cheap = (start for key in self.keyframes if (start := key - lead) in starts)
        nearest = min(cheap, key=lambda start: abs(start - drawn), default=drawn)
        return nearest if abs(nearest - drawn) <= self.region else drawn


@dataclass(frozen=True, slots=True)
class Pair:
    mechanism: Mechanism
    first: Edit
    second: Edit
    region: int


def _global_shift(sizes: Sizes, rng: random.Random) -> tuple[Edit, Edit] | None:
    length = min(sizes.clip, sizes.excerpt.length - sizes.offset)
    if length < sizes.region + sizes.margin:
        return None
    start = sizes.start_for(length + sizes.offset, rng, lead=sizes.offset)
    first, second = rng.sample([start, start + sizes.offset], 2)
    return (sizes.cut(first, length),), (sizes.cut(second, length),)


def _local_shift(sizes: Sizes, rng: random.Random) -> tuple[Edit, Edit] | None:
    early = sizes.offset // 2 if sizes.both_edited else rng.choice([0, sizes.offset])
    late = sizes.offset - early
    if (parts := _around_region(sizes, max(sizes.margin, early, late), rng)) is None:
        return None
    head, tail = parts
    shifts = sorted([-early, late], key=abs)
    first, second = ((head, sizes.cut(head.end + shift, sizes.region), tail) for shift in shifts)
    return first, second


def _local_replace(sizes: Sizes, rng: random.Random) -> tuple[Edit, Edit] | None:
    if (parts := _around_region(sizes, sizes.margin, rng)) is None:
        return None
    head, tail = parts
    own = None if sizes.both_edited else sizes.cut(head.end, sizes.region)
    return (head, own, tail), (head, None, tail)


def _cross_splice(sizes: Sizes, rng: random.Random) -> tuple[Edit, Edit] | None:
    # A skip between the stretches makes every seam a real jump, in both edits.
    skip = sizes.margin // 2 if sizes.both_edited else 0
    length = min(sizes.clip, sizes.excerpt.length - 2 * skip)
    stretch = min(sizes.region, (length - sizes.margin) // 2)
    if stretch < max(sizes.margin, sizes.offset):
        return None
    between = length - 2 * stretch
    one = sizes.cut(sizes.start_for(length + 2 * skip, rng), stretch)
    if sizes.both_edited:
        # The middle comes from after both, so neither order is the source's own.
        other = sizes.cut(one.end + skip, stretch)
        middle = sizes.cut(other.end + skip, between)
    else:
        middle = sizes.cut(one.end, between)
        other = sizes.cut(middle.end, stretch)
    return (one, middle, other), (other, middle, one)


def _around_region(sizes: Sizes, margin: int, rng: random.Random) -> tuple[Piece, Piece] | None:
    """What comes before and after the edited region, which opens on an event if it can."""
    length = min(sizes.clip, sizes.excerpt.length)
    if length < sizes.region + 2 * margin:
        return None
    head = rng.randint(margin, length - sizes.region - margin)
    start = sizes.start_for(length, rng)
    if sizes.event is not None:
        wanted = sizes.event - sizes.margin // 2
        start = min(max(wanted - head, sizes.excerpt.start), sizes.excerpt.end - length)
        head = min(max(wanted - start, margin), length - sizes.region - margin)
    resumes = head + sizes.region
    return sizes.cut(start, head), sizes.cut(start + resumes, length - resumes)


EDITORS: dict[Mechanism, Callable[[Sizes, random.Random], tuple[Edit, Edit] | None]] = {
    "global_shift": _global_shift,
    "local_shift": _local_shift,
    "local_replace": _local_replace,
    "cross_splice": _cross_splice,
}
"""Each gives None if the excerpt is too short for the sizes."""
