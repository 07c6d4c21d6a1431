"""Cross-modal items: an event that happens once, named in one sense and asked for in the other."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field, PositiveFloat

from avforge.categories.cross_modal import CROSS_MODAL, Described, Direction
from avforge.core.clock import Span, merged
from avforge.core.effects import Effects
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.item import Draft, Label
from avforge.gates import check_annotated
from avforge.tasks.recipes.context import (
    Layout,
    ScaledContextSettings,
    lay_out,
    neutral_stock,
    scaled_context,
    span_layout,
)
from avforge.tasks.recipes.cross_modal_stages import posed, sighted
from avforge.tasks.recipes.crowding import crowded
from avforge.tasks.recipes.occurrences import Occurrences, occurrences
from avforge.tasks.recipes.panel import Panel
from avforge.tasks.recipes.pool import Pool, Stock
from avforge.tasks.recipes.recipe import Candidate, Recipe, Refined


class CrossModalSettings(ScaledContextSettings):
    excluded_datasets: tuple[str, ...] = (
        *("coin", "unav100", "music_avqa", "wasd"),
        *("avsbench", "epic_kitchens_100", "maverix"),
    )
    scene_s: PositiveFloat = 30.0
    """Of the source on each side of the annotation, for the model and for the clip."""
    max_source_share: float = Field(default=0.6, gt=0, le=1)
    audio_to_visual_share: float = Field(default=0.5, ge=0, le=1)

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {
            "audio_to_visual_share": 0.6,
            "random_context": False,
            "max_blind_score": None,
            "refuse_giveaways": False,
        }
    }


@dataclass(frozen=True, slots=True)
class Anchor:
    label: str
    phrase: str
    span: Span
    room: Span
    """Up to the other annotated occurrences of its class."""


@dataclass(frozen=True, slots=True)
class Posed:
    anchor: Anchor
    direction: Direction
    question: str
    description: str
    span: Span
    layout: Layout


class CrossModalRecipe(Recipe[CrossModalSettings, Anchor, Posed]):
    name = "cross_modal"
    settings_type = CrossModalSettings
    roles = ("omni",)

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Anchor | Reject]]:
        classes: dict[str, list[Occurrences]] = defaultdict(list)
        for event in occurrences(video.source):
            classes[event.label].append(event)
        whole, blur = video.footage.span, video.source.resolution_s / 2
        for label, senses in classes.items():
            spans = merged(span for event in senses for span in event.spans)
            starts = [whole.start, *(span.end + blur for span in spans[:-1])]
            ends = [*(span.start - blur for span in spans[1:]), whole.end]
            for span, start, end in zip(spans, starts, ends, strict=True):
                room = Span(min(start, span.start), max(end, span.end))
                yield (label, span.start), Anchor(label, senses[0].phrase, span, room)

    async def refine(self, candidate: Candidate[Anchor], effects: Effects) -> Refined[Posed]:
        video, anchor, settings = candidate.video, candidate.plan, self.settings
        panel = Panel.of(self.models, video.footage, effects)
        assert panel, "the recipe's roles see to that"
        annotated = check_annotated(video, anchor.span)
        views = panel.around(annotated, annotated.widened(settings.scene_s).within(anchor.room))
        # The clip shows no more of the source than this window, so "once" is true of the clip.
        view = views[0]
        event = await sighted(panel, view, anchor.phrase, annotated)
        if not event.span.overlaps(annotated):
            raise Reject(
                "moved_away", f"the model puts {anchor.label!r} at {event.span.start:.1f} s"
            )
        if (share := event.span.length / view.span.length) >= settings.max_source_share:
            raise Reject("fills_source", f"{anchor.label!r} takes {share:.0%} of its scene")

        rng = candidate.rng("layout")
        by_ear = candidate.rng("direction").random() < settings.audio_to_visual_share
        direction: Direction = "audio_to_visual" if by_ear else "visual_to_audio"
        question, description = await posed(panel, event, direction)
        layout = Layout(view.span)
        if settings.random_context:
            context = scaled_context(event.span.length, rng, settings)
            layout = span_layout(video, event.span, context, rng, settings, view.span)
        trail = f"{anchor.label!r} is annotated from {annotated.start:g} to {annotated.end:g} s"
        plan = Posed(anchor, direction, question, description, event.span, layout)
        return Refined(plan, direction, (trail,))

    def compose(self, candidate: Candidate[Posed], pool: Pool) -> Sequence[Draft]:
        plan, anchor = candidate.plan, candidate.plan.anchor
        timeline = lay_out(candidate, plan.layout, [anchor.label], pool, self.settings)
        span = timeline.span_in_clip(candidate.video.footage.ref, plan.span)
        answer = Described(span.start, span.end, plan.description)
        columns, upstream = {"direction": plan.direction}, (Label.of(anchor.label, anchor.span),)
        return [Draft(plan.question, answer, "model", timeline, columns, upstream=upstream)]

    def crowded(self, candidates: Sequence[Candidate[Posed]]) -> dict[str, float]:
        def placed(plan: Posed) -> tuple[object, Span]:
            return Described(plan.span.start, plan.span.end, ""), plan.layout.scene

        return crowded(CROSS_MODAL, candidates, placed, self.settings.max_blind_score)

    async def stock(self, video: Video, effects: Effects) -> Stock | None:
        if not self.settings.random_context:
            return None
        return await neutral_stock(video, effects, self.settings)
