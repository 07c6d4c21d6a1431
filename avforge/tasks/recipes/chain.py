"""Chain items: a video's steps, cut into short runs."""

import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Annotated, ClassVar

from pydantic import Field, PositiveFloat

from avforge.categories.chain import TimedStep
from avforge.core.clock import Seconds, Span, hull
from avforge.core.effects import Effects
from avforge.core.errors import Reject
from avforge.core.footage import Footage, Video
from avforge.core.hashing import seeded
from avforge.core.item import AnswerOrigin, Draft, Label
from avforge.core.labels import phrases
from avforge.core.schema import Range
from avforge.core.source import Step
from avforge.core.timeline import Timeline, frames_inside
from avforge.gates import check_annotated
from avforge.tasks.recipes.chain_stages import checked
from avforge.tasks.recipes.edges import cheap_end, cheap_start
from avforge.tasks.recipes.occurrences import refuse_doubt
from avforge.tasks.recipes.panel import Panel
from avforge.tasks.recipes.pool import Pool
from avforge.tasks.recipes.recipe import Candidate, Recipe, RecipeSettings, Refined
from avforge.tasks.recipes.steps import refuse_unnamed


class ChainSettings(RecipeSettings):
    excluded_datasets: tuple[str, ...] = (
        *("perception_test", "ave", "llp", "ov_avebench", "r_avst"),
        *("unav100", "music_avqa", "wasd", "avsbench", "maverix"),
    )
    run_steps: tuple[Annotated[int, Field(ge=2)], ...] = Field(
        default=(2, 3, 3, 3, 4, 5), min_length=1
    )
    """A run aims at one of these numbers of steps, drawn evenly."""
    max_run_s: PositiveFloat = 100.0
    margin_s: Range = (0.5, 10.0)
    list_every_step: bool = True
    """A clip shows no part of a step that its answer leaves out."""
    standard_datasets: tuple[str, ...] = ("coin",)
    """A model checks each step without its neighbours."""

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {"margin_s": (2.0, 2.0), "list_every_step": False, "refuse_giveaways": False}
    }


@dataclass(frozen=True, slots=True)
class Run:
    steps: tuple[Step, ...]
    room: Span
    """What the clip may show."""


@dataclass(frozen=True, slots=True)
class Cut:
    steps: tuple[Step, ...]
    origin: AnswerOrigin
    shown: Span
    question: str | None
    upstream: tuple[Label, ...]


class ChainRecipe(Recipe[ChainSettings, Run, Cut]):
    name = "chain"
    settings_type = ChainSettings

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Run | Reject]]:
        steps, whole = video.source.steps, video.footage.span
        # Where all the steps up to each one have ended.
        ended = list(accumulate((step.span.end for step in steps), max, initial=whole.start))
        for first, end in pairwise(self._cuts(video, ended) if steps else ()):
            room = whole
            if self.settings.list_every_step:
                room = Span(ended[first], steps[end].span.start if end < len(steps) else whole.end)
            lead = steps[first]
            yield (lead.label, lead.span.start, lead.span.end), Run(steps[first:end], room)

    async def refine(self, candidate: Candidate[Run], effects: Effects) -> Refined[Cut]:
        video, run = candidate.video, candidate.plan
        if len(run.steps) < 2:
            raise Reject("single_step", f"no other step is near {run.steps[0].label!r}")
        refuse_unnamed(run.steps)
        steps = tuple(replace(step, span=check_annotated(video, step.span)) for step in run.steps)
        if (core := _extent(steps)).length > self.settings.max_run_s:
            raise Reject("too_long", f"these steps overlap for {core.length:.0f} s on end")
        trail = f"{len(steps)} steps are annotated from {core.start:g} to {core.end:g} s"
        rng, room = candidate.rng("margins"), run.room.within(video.footage.span)
        kept, question, upstream = steps, None, []
        if panel := Panel.of(self.models, video.footage, effects):
            converter = video.source.converter
            said = phrases((step.label for step in steps), converter)
            alone = converter in self.settings.standard_datasets
            core = _extent(kept := await checked(panel, steps, said, room, alone=alone))
            labels = [said.get(step.label, step.label) for step in kept]
            question = await panel.question("chain/write", steps=labels)
            upstream = [Label.of(step.label, step.span) for step in run.steps]
        shown = self._with_margins(video.footage, core, room, rng)
        refuse_doubt(video.source, shown if self.settings.list_every_step else core, kind="step")
        origin: AnswerOrigin = "upstream" if kept == steps else "model"
        return Refined(Cut(kept, origin, shown, question, tuple(upstream)), trail=(trail,))

    def compose(self, candidate: Candidate[Cut], pool: Pool) -> Sequence[Draft]:
        cut, footage = candidate.plan, candidate.video.footage
        timeline = Timeline.of(footage, [frames_inside(footage, cut.shown)])
        said = phrases((step.label for step in cut.steps), candidate.video.source.converter)
        answer = []
        for step in cut.steps:
            span = timeline.span_in_clip(footage.ref, step.span)
            answer.append(TimedStep(span.start, span.end, said[step.label]))
        question = cut.question or self.prompts.word_question(
            "chain/question", candidate.rng("wording")
        )
        return [Draft(question, tuple(answer), cut.origin, timeline, upstream=cut.upstream)]

    def _cuts(self, video: Video, ended: Sequence[Seconds]) -> list[int]:
        """Where each run begins, and where the last one ends.

        A run's length is drawn from its own first step, so runs fall back into place soon after
        an edited row.
        """
        steps, settings = video.source.steps, self.settings
        seams = [
            index
            for index in range(1, len(steps))
            if not settings.list_every_step or steps[index].span.start >= ended[index]
        ]
        cuts, wanted = [0], self._length(video, steps[0])
        for seam, following in pairwise([*seams, len(steps)]):
            # The last step alone would make no chain.
            full = seam - cuts[-1] >= wanted and seam < len(steps) - 1
            if full or _extent(steps[cuts[-1] : following]).length > settings.max_run_s:
                cuts.append(seam)
                wanted = self._length(video, steps[seam])
        return [*cuts, len(steps)]

    def _length(self, video: Video, first: Step) -> int:
        return seeded(self.seed, video.source.id, first.span.start).choice(self.settings.run_steps)

    def _with_margins(self, footage: Footage, core: Span, room: Span, rng: random.Random) -> Span:
        inner, outer = (core.widened(margin).within(room) for margin in self.settings.margin_s)
        start, end = rng.uniform(inner.start, outer.start), rng.uniform(inner.end, outer.end)
        return Span(
            cheap_start(footage, start, Span(outer.start, inner.start)),
            cheap_end(footage, end, inner.end),
        )


def _extent(steps: Sequence[Step]) -> Span:
    return hull(step.span for step in steps)
