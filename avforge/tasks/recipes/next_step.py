"""Next-step items: consecutive steps, and a prefix that stops before the one that follows."""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import Field, NonNegativeFloat

from avforge.categories.next_step import NextAction
from avforge.core.clock import Seconds, Span
from avforge.core.effects import Effects, together
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.item import AnswerOrigin, Draft, Label
from avforge.core.labels import canonical, contains, phrases
from avforge.core.source import Step
from avforge.core.timeline import Timeline, frames_inside
from avforge.gates import check_annotated
from avforge.tasks.recipes.lookups import Entry, looked_up
from avforge.tasks.recipes.next_step_stages import filled
from avforge.tasks.recipes.occurrences import refuse_doubt
from avforge.tasks.recipes.panel import Panel
from avforge.tasks.recipes.pool import Pool
from avforge.tasks.recipes.recipe import Candidate, Mix, Recipe, RecipeSettings, Refined
from avforge.tasks.recipes.steps import action_of, refuse_unnamed


class NextStepSettings(RecipeSettings):
    observed_steps: int = Field(default=3, ge=2)
    context_s: NonNegativeFloat = 2.0
    withheld_s: NonNegativeFloat = 1.0
    guard_s: NonNegativeFloat = 0.1
    """With `refuse_giveaways`, the prefix always ends this long before the target."""
    min_target_lead_s: NonNegativeFloat = 0.25
    """A target that starts less than this before the step after it is not clearly next."""
    hold_out_only_hard: bool = True
    max_answer_share: float = Field(default=0.05, gt=0, le=1)

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {"refuse_giveaways": False, "hold_out_only_hard": False, "max_answer_share": 1}
    }


@dataclass(frozen=True, slots=True)
class Window:
    observed: tuple[Step, ...]
    target: Step
    following: Step | None
    previous: Step | None
    """The last time before that the target's action was done."""
    upstream: tuple[Label, ...] = ()
    """All the steps as annotated, if a model has filled a slot."""

    @property
    def observed_end(self) -> Seconds:
        return max(step.span.end for step in self.observed)


class NextStepRecipe(Recipe[NextStepSettings, Window, Window]):
    name = "next_step"
    settings_type = NextStepSettings

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Window | Reject]]:
        steps, count = video.source.steps, self.settings.observed_steps
        latest: dict[str, Step] = {}
        for index, target in enumerate(steps):
            previous = latest.get(action := action_of(target))
            if previous is None or target.span.end > previous.span.end:
                latest[action] = target
            if index >= count:
                following = steps[index + 1] if index + 1 < len(steps) else None
                window = Window(steps[index - count : index], target, following, previous)
                yield (target.label, target.span.start, target.span.end), window

    async def refine(self, candidate: Candidate[Window], effects: Effects) -> Refined[Window]:
        window, video = candidate.plan, candidate.video
        first, target = window.observed[0], window.target
        if not (panel := Panel.of(self.models, video.footage, effects)):
            refuse_unnamed([*window.observed, target])
        check_annotated(video, target.span)
        check_annotated(video, Span(first.span.start, window.observed_end))
        refuse_doubt(video.source, Span(first.span.start, target.span.start), kind="step")
        if self.settings.refuse_giveaways:
            self._refuse_giveaways(window)
        if panel:
            window = await self._fill(window, panel)
        trail = f"{target.label!r} is annotated from {target.span.start:g} s"
        return Refined(window, canonical(window.target.label), (trail,))

    def compose(self, candidate: Candidate[Window], pool: Pool) -> Sequence[Draft]:
        window, footage = candidate.plan, candidate.video.footage
        target, shown = check_annotated(candidate.video, window.target.span), self._prefix(window)
        end = max(window.observed_end, target.end) + self.settings.context_s
        prefix = Timeline.of(footage, [frames_inside(footage, shown)])
        full = Timeline.of(footage, [frames_inside(footage, Span(shown.start, end))])

        labels = (step.label for step in (*window.observed, window.target))
        said = phrases(labels, candidate.video.source.converter)

        def timed(step: Step) -> dict[str, object]:
            span = full.span_in_clip(footage.ref, step.span.within(footage.span))
            return {"start": span.start, "end": span.end, "label": said[step.label]}

        names = [said[step.label] for step in window.observed]
        placed = timed(window.target)
        columns = {
            "target_start": placed["start"],
            "target_end": placed["end"],
            "observed": json.dumps([timed(step) for step in window.observed], ensure_ascii=False),
        }
        question = self.prompts.word_question(
            "next_step/question", candidate.rng("wording"), steps=names
        )
        answer = NextAction(said[window.target.label])
        changed = window.upstream and window.upstream[-1].label != window.target.label
        origin: AnswerOrigin = "model" if changed else "upstream"
        return [Draft(question, answer, origin, prefix, columns, {"full": full}, window.upstream)]

    def guessable(self, candidates: Sequence[Candidate[Window]]) -> Set[str]:
        return _looked_up(candidates) if self.settings.hold_out_only_hard else frozenset()

    @property
    def mix(self) -> Mix:
        return Mix(max_stratum_share=self.settings.max_answer_share)

    async def _fill(self, window: Window, panel: Panel) -> Window:
        steps = [*window.observed, window.target]
        refuse_unnamed(named := await together(filled(panel, step) for step in steps))
        if named == steps:
            return window
        upstream = tuple(Label.of(step.label, step.span) for step in steps)
        return replace(window, observed=tuple(named[:-1]), target=named[-1], upstream=upstream)

    def _prefix(self, window: Window) -> Span:
        settings, seen, target = self.settings, window.observed_end, window.target.span.start
        end = max(min(seen + settings.context_s, target - settings.withheld_s), seen)
        if settings.refuse_giveaways:
            end = min(end, target - settings.guard_s)
        return Span(window.observed[0].span.start - settings.context_s, end)

    def _refuse_giveaways(self, window: Window) -> None:
        target, following = window.target, window.following
        if target.span.start < window.observed_end:
            raise Reject("target_shown", f"{target.label!r} begins before the named steps end")
        for step in window.observed:
            if action_of(step) == action_of(target) or contains(step.label, target.label):
                raise Reject("answer_in_question", f"the question would name {step.label!r}")
        if window.previous and window.previous.span.end > self._prefix(window).start:
            raise Reject("target_shown", f"the prefix shows an earlier {window.previous.label!r}")
        if (
            following
            and following.span.start - target.span.start <= self.settings.min_target_lead_s
            and action_of(following) != action_of(target)
        ):
            raise Reject("two_answers", f"{following.label!r} begins with {target.label!r}")


def _looked_up(candidates: Sequence[Candidate[Window]]) -> set[str]:
    """Those that a table of what follows the last few steps gets right."""
    entries = []
    for candidate in candidates:
        names = tuple(canonical(step.label) for step in candidate.plan.observed)
        histories = [names[start:] for start in range(len(names))]
        entries.append(Entry(candidate.video.group, histories, candidate.stratum))
    guesses = zip(candidates, looked_up(entries), strict=True)
    return {candidate.id for candidate, guess in guesses if guess == candidate.stratum}
