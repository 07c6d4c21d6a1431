"""Neutral context around a scene, so that where the answer lies in a clip tells nothing."""

import random
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from pydantic import NonNegativeFloat, PositiveFloat

from avforge.core.clock import Seconds, Span, frames_ceil, frames_floor, gaps, seconds_at
from avforge.core.effects import Effects
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.labels import related
from avforge.core.schema import Range
from avforge.core.timeline import Piece, Timeline, frames_inside
from avforge.gates import check_annotated
from avforge.tasks.recipes.edges import cheap_end, cheap_start, cheap_stop, keyframes_in
from avforge.tasks.recipes.pool import Pool, Stock
from avforge.tasks.recipes.recipe import Candidate, RecipeSettings

# One window of the speech detector, which bounds what a long video costs.
_LONGEST_STOCK: Seconds = 10.0
_SPEECH_MARGIN: Seconds = 0.2
# Enough to hide labels in whole seconds. More would leave answers less room to spread in a scene.
_CROP: Seconds = 1.0
_CROP_SHARE = 0.4


class ContextSettings(RecipeSettings):
    random_context: bool = True
    """False keeps the whole source, and pads it only where the answer is near an edge."""
    context_s: Range = (15.0, 29.0)
    """Before and after together."""
    min_margin_s: PositiveFloat = 1.0
    filler_piece_s: Range = (1.5, 6.0)
    min_own_context_s: NonNegativeFloat = 4.0
    """Where no filler fits, a scene with this much before its answer may stand alone."""
    max_blind_score: PositiveFloat | None = 0.26
    """Of a guess that knows the scene and not its content, on a source's held-out items."""


class ScaledContextSettings(ContextSettings):
    """For answers that have a length. A long one needs more context to be lost in."""

    context_ratio: Range = (2.5, 4.0)
    """Times the answer's length, where that is more than `context_s`."""
    max_context_s: PositiveFloat = 180.0


@dataclass(frozen=True, slots=True)
class Layout:
    scene: Span
    before: Seconds = 0.0
    """Of filler."""
    after: Seconds = 0.0
    alone: Span | None = None
    """The scene to use if no filler fits. None if it would give the answer away."""


def random_layout(
    video: Video,
    core: Span,
    context: Seconds,
    rng: random.Random,
    settings: ContextSettings,
    usable: Span | None = None,
    *,
    from_keyframe: bool = False,
) -> Layout:
    """Put `core` at a place that is drawn without a look at the video.

    `usable` is the part of the video that may be shown, if not all of it. A moment must not be
    placed `from_keyframe`: where keyframes and labels lie on whole seconds, so would the answer.
    """
    usable = usable or video.footage.span
    margin = min(settings.min_margin_s, context / 2)
    before = rng.uniform(margin, context - margin)
    own_before, own_after = core.start - usable.start, usable.end - core.end
    if from_keyframe and own_before >= before:
        allowed = Span(core.start - min(own_before, context - margin), core.start - margin)
        before = core.start - cheap_start(video.footage, core.start - before, allowed)

    def kept(wanted: Seconds, own: Seconds) -> Seconds:
        return wanted if own >= wanted else own - rng.uniform(0, min(_CROP, own * _CROP_SHARE))

    lead, tail = kept(before, own_before), kept(context - before, own_after)
    tail = cheap_end(video.footage, core.end + tail, core.end + min(margin, tail / 2)) - core.end
    alone = None
    if own_before >= settings.min_own_context_s:
        own_lead = rng.uniform(min(margin, own_before), min(own_before, context))
        alone = Span(core.start - own_lead, core.end + tail)
    return Layout(
        Span(core.start - lead, core.end + tail), before - lead, context - before - tail, alone
    )


def scaled_context(length: Seconds, rng: random.Random, settings: ScaledContextSettings) -> Seconds:
    scaled = min(length * rng.uniform(*settings.context_ratio), settings.max_context_s)
    return max(rng.uniform(*settings.context_s), scaled)


def span_layout(
    video: Video,
    core: Span,
    context: Seconds,
    rng: random.Random,
    settings: ScaledContextSettings,
    usable: Span | None = None,
) -> Layout:
    """As `random_layout`, for an answer whose end and length must not be guessed either.

    The scene stands alone only if the core could lie anywhere in it, so each side must be able
    to supply all the context. Otherwise the clip would tell where the source was annotated.
    """
    usable, margin = usable or video.footage.span, settings.min_margin_s
    layout = random_layout(video, core, context, rng, settings, usable, from_keyframe=True)
    own = min(context, core.start - usable.start + margin, usable.end - core.end + margin)
    least = max(settings.min_own_context_s, core.length * settings.context_ratio[0])
    if own < min(least, context):
        return replace(layout, alone=None)
    margin = min(margin, own / 2)
    before = rng.uniform(margin, own - margin)
    return replace(layout, alone=Span(core.start - before, core.end + own - before))


def lay_out(
    candidate: Candidate[Any],
    layout: Layout,
    labels: Collection[str],
    pool: Pool,
    settings: ContextSettings,
) -> Timeline:
    """The scene between its filler, none of which may hold a class like `labels`."""
    footage = candidate.video.footage
    before = _filler(candidate, "before", layout.before, labels, pool, settings)
    after = _filler(candidate, "after", layout.after, labels, pool, settings)
    if before is not None and after is not None:
        return Timeline.of(footage, [*before, frames_inside(footage, layout.scene), *after])
    if layout.alone is None:
        raise Reject(
            "no_context",
            "the answer is near an edge, and no other video that it may borrow from has an "
            "event-free, speech-free stretch without a related class",
        )
    return Timeline.of(footage, [frames_inside(footage, layout.alone)])


def _filler(
    candidate: Candidate[Any],
    side: str,
    length: Seconds,
    labels: Collection[str],
    pool: Pool,
    settings: ContextSettings,
) -> list[Piece] | None:
    video, rate = candidate.video, candidate.video.footage.rate
    missing = frames_ceil(length, rate)
    # A piece much shorter than the rest would stand out.
    shortest = frames_ceil(settings.filler_piece_s[0] / 2, rate)
    if missing < shortest:
        return []
    rng = candidate.rng("filler", side)
    pieces: list[Piece] = []
    offers: Iterator[Stock] = iter(())
    while missing >= shortest:
        if (stock := next(offers, None)) is None:
            offers = pool.offer(video, rng.random(), unlike=labels)
            if (stock := next(offers, None)) is None:
                return None
        if pieces and pieces[-1].source.id == stock.video.footage.ref.id:
            stock = next(offers, stock)
        first, end = frames_ceil(stock.span.start, rate), frames_floor(stock.span.end, rate)
        wanted = frames_ceil(rng.uniform(*settings.filler_piece_s), rate)
        frames = min(end - first, missing if missing - wanted < shortest else wanted)
        if frames <= 0:
            return None
        start = first + int(rng.random() * (end - first - frames + 1))
        piece = Piece(stock.video.footage.ref, start, frames)
        pieces.append(_at_cheap_edges(piece, stock, rate, 2 * shortest))
        missing -= pieces[-1].length
    return pieces


def _at_cheap_edges(drawn: Piece, stock: Stock, rate: Fraction, least: int) -> Piece:
    """From the stock's nearest keyframe that leaves `least` frames, to where a copy can stop."""
    footage, least = stock.video.footage, min(least, drawn.length)
    room = Span(stock.span.start, stock.span.end - seconds_at(least + 1, rate))
    first, ratio = frames_ceil(stock.span.start, rate), float(rate / footage.rate)
    starts = (max(first, round(frame * ratio)) for frame in keyframes_in(footage, room))
    start = min(starts, key=lambda frame: abs(frame - drawn.start), default=drawn.start)
    end = min(start + drawn.length, frames_floor(stock.span.end, rate))
    if (drift := footage.streams.picture.drift(rate, start, end)) is not None:
        stop = cheap_stop(footage, end + drift, start + drift + (least + 1) // 2)
        end = end if stop is None else stop - drift
    return Piece(drawn.source, start, end - start)


async def neutral_stock(video: Video, effects: Effects, settings: ContextSettings) -> Stock | None:
    """The video's longest stretch with no event, no step, no speech and no singing."""
    source, footage = video.source, video.footage
    if not source.events_marked or any(related(label, "singing") for label in source.labels):
        return None
    busy = [event.span for event in source.events] + [step.span for step in source.steps]
    busy += [lost.near or footage.span for lost in source.unplaced]
    watched = check_annotated(video, footage.sounding).within(
        Span(0.0, source.annotated_s or footage.span.end)
    )
    free = _longest([span.widened(source.resolution_s / 2) for span in busy], watched)
    if free.length < settings.filler_piece_s[0]:
        return None
    free = Span(free.start, min(free.end, free.start + _LONGEST_STOCK))
    speech = await effects.speech(footage, free)
    quiet = _longest([span.widened(_SPEECH_MARGIN) for span in speech], free)
    if quiet.length < settings.filler_piece_s[0]:
        return None
    # This decodes the picture. Damage found now costs one video, not every clip that borrows it.
    await effects.motion(footage, quiet)
    return Stock(video, quiet)


def _longest(busy: list[Span], bounds: Span) -> Span:
    return max(gaps(busy, bounds), key=lambda gap: gap.length, default=Span(0.0, 0.0))
