"""Conditioned items: an anchor, and the annotated neighbour before, after or during it."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat

from avforge.categories.conditioned import Grounded, Relation, relation_of
from avforge.core.clock import Seconds, Span
from avforge.core.effects import Effects
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.item import AnswerOrigin, Draft
from avforge.core.labels import canonical, contains, phrases, related
from avforge.core.schema import Range
from avforge.core.source import Source
from avforge.gates import check_annotated
from avforge.tasks.recipes.context import (
    Layout,
    ScaledContextSettings,
    lay_out,
    neutral_stock,
    scaled_context,
    span_layout,
)
from avforge.tasks.recipes.occurrences import Sense, occurrences, refuse_doubt
from avforge.tasks.recipes.pool import Pool, Stock
from avforge.tasks.recipes.recipe import Candidate, Mix, Recipe, Refined
from avforge.tasks.recipes.steps import action_of, refuse_slot

# A gap of exactly `reach_s` is within reach, whatever the floats make of it.
_SLACK: Seconds = 1e-6
_NOUNS: Mapping[Sense, str] = {
    "audio": "sound",
    "visual": "on-screen event",
    "both": "audio-visual event",
    "step": "step",
}


class ConditionedSettings(ScaledContextSettings):
    excluded_datasets: tuple[str, ...] = ("unav100", "music_avqa", "wasd", "avsbench")
    relations: tuple[Relation, ...] = Field(default=("before", "after", "during"), min_length=1)
    reach_s: NonNegativeFloat = 3.0
    balance: bool = True
    max_answer_share: float = Field(default=0.05, gt=0, le=1)
    context_ratio: Range = (1.2, 2.5)
    max_context_s: PositiveFloat = 120.0
    pad_s: PositiveFloat = 15.0
    """Without `random_context`, so much of the source is kept on each side. There is no filler."""

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {
            "balance": False,
            "max_answer_share": 1,
            "random_context": False,
            "refuse_giveaways": False,
        }
    }


@dataclass(frozen=True, slots=True)
class Happening:
    """One occurrence of an event, or one step."""

    label: str
    phrase: str
    meaning: str
    """Equal for one class or action, however it is worded."""
    sense: Sense
    span: Span

    def shares_sense(self, other: "Happening") -> bool:
        return {self.sense, other.sense} != {"audio", "visual"}

    def is_a(self, other: "Happening") -> bool:
        """Whether the other's phrase describes this one too."""
        return self.meaning == other.meaning or contains(self.phrase, other.phrase)


class Agenda:
    """A video's events or its steps, found by time without a look at all of them."""

    def __init__(self, happenings: Iterable[Happening]) -> None:
        self.all = sorted(happenings, key=lambda each: (each.span.start, each.span.end))
        self._starts = [each.span.start for each in self.all]
        self._ended = list(accumulate((each.span.end for each in self.all), max))

    def near(self, span: Span, reach: Seconds) -> list[Happening]:
        start, end = span.start - reach - _SLACK, span.end + reach + _SLACK
        found = self.all[bisect_left(self._ended, start) : bisect_right(self._starts, end)]
        return [each for each in found if each.span.end >= start]


@dataclass(frozen=True, slots=True)
class Pairing:
    anchor: Happening
    relation: Relation
    target: Happening
    agenda: Agenda = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Staged:
    anchor: Happening
    relation: Relation
    target: Happening
    origin: AnswerOrigin
    layout: Layout


class ConditionedRecipe(Recipe[ConditionedSettings, Pairing, Staged]):
    name = "conditioned"
    settings_type = ConditionedSettings

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Pairing | Reject]]:
        for agenda in _agendas(video.source):
            for anchor in agenda.all:
                for relation, target in self._neighbours(anchor, agenda):
                    key = anchor.label, anchor.sense, anchor.span.start, relation, target.sense
                    yield key, Pairing(anchor, relation, target, agenda)

    async def refine(self, candidate: Candidate[Pairing], effects: Effects) -> Refined[Staged]:
        video, pairing = candidate.video, candidate.plan
        if pairing.anchor.sense == "step":
            refuse_slot(pairing.anchor.label)
            refuse_slot(pairing.target.label)
        if self.settings.refuse_giveaways:
            self._refuse_other_answers(pairing)
        anchor, target = (
            replace(each, span=check_annotated(video, each.span))
            for each in (pairing.anchor, pairing.target)
        )
        core = Span(
            min(anchor.span.start, target.span.start), max(anchor.span.end, target.span.end)
        )
        layout = self._layout(candidate, core)
        if self.settings.refuse_giveaways:
            self._refuse_doubts(video.source, pairing, layout)
        trail = (
            f"{target.label!r} is annotated from {target.span.start:g} s, {pairing.relation} "
            f"{anchor.label!r} from {anchor.span.start:g} s"
        )
        staged = Staged(anchor, pairing.relation, target, "upstream", layout)
        return Refined(staged, pairing.relation, (trail,))

    def compose(self, candidate: Candidate[Staged], pool: Pool) -> Sequence[Draft]:
        plan, source = candidate.plan, candidate.video.footage.ref
        labels = [plan.anchor.label, plan.target.label]
        timeline = lay_out(candidate, plan.layout, labels, pool, self.settings)
        anchor = timeline.span_in_clip(source, plan.anchor.span)
        target = timeline.span_in_clip(source, plan.target.span)
        answer = Grounded(anchor.start, anchor.end, target.start, target.end, plan.target.phrase)
        question = self.prompts.word_question(
            f"conditioned/{plan.relation}",
            candidate.rng("wording"),
            anchor=f'the {_NOUNS[plan.anchor.sense]} "{plan.anchor.phrase}"',
            kind=_NOUNS[plan.target.sense],
        )
        return [Draft(question, answer, plan.origin, timeline, {"relation": plan.relation})]

    async def stock(self, video: Video, effects: Effects) -> Stock | None:
        if not self.settings.random_context:
            return None
        return await neutral_stock(video, effects, self.settings)

    def guessable(self, candidates: Sequence[Candidate[Staged]]) -> Set[str]:
        """The surplus of each dataset's frequent answers. Half of LLP's targets are speech."""
        datasets: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for each in candidates:
            datasets[each.video.source.dataset][each.plan.target.meaning].append(each.id)
        surplus: set[str] = set()
        for answers in datasets.values():
            # Among few classes, an even share is more than the limit.
            share = max(self.settings.max_answer_share, 1 / len(answers))
            keep = math.ceil(share * sum(map(len, answers.values())))
            surplus.update(name for names in answers.values() for name in names[keep:])
        return surplus

    @property
    def mix(self) -> Mix:
        both = {"before", "after"} <= set(self.settings.relations)
        return Mix(balanced=("before", "after") if self.settings.balance and both else ())

    def _neighbours(self, anchor: Happening, agenda: Agenda) -> list[tuple[Relation, Happening]]:
        """The nearest in each relation, for each sense that a question can ask about."""
        nearest: dict[tuple[Relation, Sense], Happening] = {}
        for other in agenda.near(anchor.span, self.settings.reach_s):
            relation = relation_of(other.span, anchor.span)
            if relation is None or relation not in self.settings.relations:
                continue
            best = nearest.setdefault((relation, other.sense), other)
            if relation == "before" and other.span.end > best.span.end:
                nearest[relation, other.sense] = other
        return [(relation, target) for (relation, _), target in nearest.items()]

    def _refuse_other_answers(self, pairing: Pairing) -> None:
        anchor, target = pairing.anchor, pairing.target
        # Steps of one task share most of their words, and are different steps all the same.
        akin = anchor.sense != "step" and related(anchor.label, target.label)
        if akin or anchor.is_a(target) or target.is_a(anchor):
            raise Reject("same_class", f"{target.label!r} could be taken for {anchor.label!r}")
        for other in pairing.agenda.near(anchor.span, self.settings.reach_s):
            known = any(
                other.span == each.span and other.meaning == each.meaning
                for each in (anchor, target)
            )
            if not known and other.shares_sense(target) and _fits(other.span, pairing):
                raise Reject("two_answers", f"{other.label!r} fits as well as {target.label!r}")

    def _refuse_doubts(self, source: Source, pairing: Pairing, layout: Layout) -> None:
        anchor = pairing.anchor
        kind = "step" if anchor.sense == "step" else "event"
        reach = self.settings.reach_s + _SLACK
        asked = {
            "before": Span(anchor.span.start - reach, anchor.span.start + _SLACK),
            "after": Span(anchor.span.end - _SLACK, anchor.span.end + reach),
            "during": anchor.span,
        }
        refuse_doubt(source, asked[pairing.relation], kind=kind)
        for shown in filter(None, (layout.scene, layout.alone)):
            refuse_doubt(source, shown, kind=kind, label=anchor.label)

    def _layout(self, candidate: Candidate[Pairing], core: Span) -> Layout:
        settings = self.settings
        if not settings.random_context:
            usable = self._usable(candidate, core, settings.pad_s)
            return Layout(core.widened(settings.pad_s).within(usable))
        rng = candidate.rng("layout")
        context = scaled_context(core.length, rng, settings)
        usable = self._usable(candidate, core, context)
        return span_layout(candidate.video, core, context, rng, settings, usable)

    def _usable(self, candidate: Candidate[Pairing], core: Span, reach: Seconds) -> Span:
        """The footage around the core in which the anchor's class occurs only once."""
        video, anchor, usable = candidate.video, candidate.plan.anchor, candidate.video.footage.span
        if not self.settings.refuse_giveaways:
            return usable
        for other in candidate.plan.agenda.near(core, reach + video.source.resolution_s):
            if not (other.is_a(anchor) and other.shares_sense(anchor)):
                continue
            # The anchor's own rows for another sense are the same occurrence.
            same = other.sense != anchor.sense and other.meaning == anchor.meaning
            if other is anchor or (same and other.span.overlaps(anchor.span)):
                continue
            again = other.span.widened(video.source.resolution_s / 2)
            if again.overlaps(core):
                raise Reject("anchor_repeats", f"{other.label!r} is also at {other.span.start:g} s")
            if again.end <= core.start:
                usable = Span(max(usable.start, again.end), usable.end)
            else:
                usable = Span(usable.start, min(usable.end, again.start))
        return usable


def _fits(other: Span, pairing: Pairing) -> bool:
    """Loosely, of a span within reach: one that straddles the anchor's edge could be meant too."""
    anchor = pairing.anchor.span
    if pairing.relation == "after":
        return other.start > anchor.start and other.end > anchor.end
    if pairing.relation == "before":
        return other.end < anchor.end and other.start < anchor.start
    return other.overlaps(anchor)


def _agendas(source: Source) -> Iterator[Agenda]:
    """Events pair with events, and steps with steps."""
    if len(source.events) > 1:
        yield Agenda(
            Happening(event.label, event.phrase, canonical(event.label), event.modality, span)
            for event in occurrences(source)
            for span in event.spans
        )
    if len(source.steps) > 1:
        said = phrases((step.label for step in source.steps), source.converter)
        yield Agenda(
            Happening(step.label, said[step.label], action_of(step), "step", step.span)
            for step in source.steps
        )
