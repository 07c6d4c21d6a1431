"""Span items: every occurrence of an event or a step, inside neutral context."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat

from avforge.categories.span import SPAN
from avforge.core.clock import Span, gaps, hull
from avforge.core.effects import Effects
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.item import AnswerOrigin, Draft, Label
from avforge.core.labels import canonical
from avforge.gates import check_annotated
from avforge.gates.senses import is_silent
from avforge.tasks.recipes.context import (
    Layout,
    ScaledContextSettings,
    lay_out,
    neutral_stock,
    scaled_context,
    span_layout,
)
from avforge.tasks.recipes.crowding import crowded
from avforge.tasks.recipes.occurrences import (
    Occurrences,
    occurrences,
    refuse_doubt,
    step_occurrences,
    with_kinds,
)
from avforge.tasks.recipes.panel import Panel
from avforge.tasks.recipes.pool import Pool, Stock
from avforge.tasks.recipes.recipe import Candidate, Recipe, Refined
from avforge.tasks.recipes.span_stages import present, reworded
from avforge.tasks.recipes.steps import refuse_slot

_ANYWHERE = Span(-math.inf, math.inf)
_UNUSED = (
    *("perception_test", "ov_avebench", "r_avst", "music_avqa"),
    *("wasd", "avsbench", "epic_kitchens_100", "maverix"),
)


class SpanSettings(ScaledContextSettings):
    excluded_datasets: tuple[str, ...] = _UNUSED
    max_source_share: float | None = Field(default=0.6, gt=0, le=1)
    """With this much of its source, "the whole scene" would be a good answer."""
    pad_within_s: NonNegativeFloat = 1.0
    pad_s: PositiveFloat = 3.0
    silence_db: float = -65.0
    ambiguous_datasets: tuple[str, ...] = ("ave", "llp")
    """A model chooses whether the question asks by ear or by eye."""
    min_sense_overlap: float = Field(default=0.5, ge=0, le=1)

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {
            "excluded_datasets": (*_UNUSED, "unav100"),
            "max_source_share": None,
            "min_sense_overlap": 0,
            "random_context": False,
            "max_blind_score": None,
            "refuse_giveaways": False,
        }
    }


@dataclass(frozen=True, slots=True)
class Framed:
    event: Occurrences
    origin: AnswerOrigin
    layout: Layout
    upstream: tuple[Label, ...]


class SpanRecipe(Recipe[SpanSettings, Occurrences, Framed]):
    name = "span"
    settings_type = SpanSettings

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Occurrences | Reject]]:
        source, limit = video.source, self.settings.max_source_share
        # A file may run a little past the clip that was annotated.
        length = min(video.footage.span.end, source.annotated_s or math.inf)
        events, steps = with_kinds(occurrences(source)), with_kinds(step_occurrences(source))
        for event, kinds in (*events, *steps):
            shown = (span.within(Span(0.0, length)) for span in event.spans)
            share = round(sum(max(span.length, 0) for span in shown) / length, 6)
            elsewhere = [k.label for k in kinds if any(gaps(event.spans, s) for s in k.spans)]
            if limit is not None and share >= limit:
                yield event.key, Reject("fills_source", f"{event.label!r} takes {share:.0%} of it")
            elif elsewhere and self.settings.refuse_giveaways:
                yield event.key, Reject("two_answers", f"{elsewhere[0]!r} is at other times too")
            else:
                yield event.key, event

    async def refine(self, candidate: Candidate[Occurrences], effects: Effects) -> Refined[Framed]:
        video, event = candidate.video, candidate.plan
        if event.kind == "step":
            refuse_slot(event.label)
        event = replace(event, spans=tuple(check_annotated(video, span) for span in event.spans))
        refuse_doubt(video.source, _ANYWHERE, kind=event.kind, label=event.label)
        if event.modality in ("audio", "both"):
            await self._refuse_unheard(video, event.spans, effects)
        times = ", ".join(f"{span.start:g} to {span.end:g} s" for span in event.spans)
        trail = [f"{event.label!r} ({event.modality}) is annotated from {times}"]
        kept, upstream = event, []
        if panel := Panel.of(self.models, video.footage, effects):
            if self._is_ambiguous(video, event):
                kept = await reworded(panel, event, self.settings.min_sense_overlap)
            kept = await present(panel, kept)
            upstream = [Label.of(event.label, span) for span in candidate.plan.spans]
            trail.append(f"the models keep {len(kept.spans)} of these, as {kept.modality}")
        origin: AnswerOrigin = "upstream" if kept == event else "model"
        framed = Framed(kept, origin, self._layout(candidate, kept.spans), tuple(upstream))
        return Refined(framed, canonical(event.label), tuple(trail))

    def compose(self, candidate: Candidate[Framed], pool: Pool) -> Sequence[Draft]:
        plan, event, source = candidate.plan, candidate.plan.event, candidate.video.footage.ref
        timeline = lay_out(candidate, plan.layout, [event.label], pool, self.settings)
        answer = tuple(timeline.span_in_clip(source, span) for span in event.spans)
        question = self.prompts.word_question(
            f"span/{event.modality}", candidate.rng("wording"), label=event.phrase
        )
        return [Draft(question, answer, plan.origin, timeline, upstream=plan.upstream)]

    def crowded(self, candidates: Sequence[Candidate[Framed]]) -> dict[str, float]:
        def placed(plan: Framed) -> tuple[object, Span]:
            return plan.event.spans, plan.layout.scene

        return crowded(SPAN, candidates, placed, self.settings.max_blind_score)

    async def stock(self, video: Video, effects: Effects) -> Stock | None:
        return await neutral_stock(video, effects, self.settings)

    def _is_ambiguous(self, video: Video, event: Occurrences) -> bool:
        """Where a class has rows for each sense, rewording one could give the other's question."""
        source = video.source
        if event.kind == "step" or source.converter not in self.settings.ambiguous_datasets:
            return False
        senses = {e.modality for e in source.events if canonical(e.label) == canonical(event.label)}
        return senses == {"both"} or not self.settings.refuse_giveaways

    async def _refuse_unheard(self, video: Video, spans: Sequence[Span], effects: Effects) -> None:
        footage, silence_db = video.footage, self.settings.silence_db
        for span in spans:
            heard = span.within(footage.sounding)
            if heard.length <= 0 or is_silent(await effects.spectrum(footage, heard), silence_db):
                raise Reject("silent", f"nothing is heard from {span.start:g} to {span.end:g} s")

    def _layout(self, candidate: Candidate[Occurrences], spans: Sequence[Span]) -> Layout:
        video, settings, core = candidate.video, self.settings, hull(spans)
        if not settings.random_context:
            rooms = core.start, video.footage.span.end - core.end
            before, after = (settings.pad_s * (room <= settings.pad_within_s) for room in rooms)
            return Layout(video.footage.span, before, after)
        rng = candidate.rng("layout")
        context = scaled_context(sum(span.length for span in spans), rng, settings)
        return span_layout(video, core, context, rng, settings)
