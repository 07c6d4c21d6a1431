"""Conditioned items: an anchor, and what happens before, after or during it."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat

from avforge.categories.conditioned import CONDITIONED, Grounded, Relation
from avforge.core.clock import Seconds, Span, hull
from avforge.core.effects import Effects
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.item import AnswerOrigin, Draft, Label
from avforge.core.schema import Range
from avforge.core.source import Source
from avforge.gates import check_annotated
from avforge.scoring.text import token_f1
from avforge.tasks.recipes.agenda import Agenda, Happening, Pairing, agendas
from avforge.tasks.recipes.conditioned_rivals import (
    refuse_doubts,
    refuse_other_answers,
    without_repeats,
)
from avforge.tasks.recipes.conditioned_stages import Lead, Reach, paired, worded
from avforge.tasks.recipes.context import (
    Layout,
    ScaledContextSettings,
    lay_out,
    neutral_stock,
    scaled_context,
    span_layout,
)
from avforge.tasks.recipes.crowding import crowded
from avforge.tasks.recipes.lookups import Entry, looked_up
from avforge.tasks.recipes.occurrences import Sense
from avforge.tasks.recipes.panel import Panel
from avforge.tasks.recipes.pool import Pool, Stock
from avforge.tasks.recipes.recipe import Candidate, Mix, Recipe, Refined
from avforge.tasks.recipes.steps import refuse_slot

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
    target_window_s: Range = (3.0, 10.0)
    """With a model, the target of an anchor that has no neighbour. It is as long as the anchor."""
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
            "max_blind_score": None,
            "refuse_giveaways": False,
        }
    }


@dataclass(frozen=True, slots=True)
class Staged:
    anchor: Happening
    relation: Relation
    target: Happening
    origin: AnswerOrigin
    layout: Layout
    question: str | None = None
    upstream: tuple[Label, ...] = ()


class ConditionedRecipe(Recipe[ConditionedSettings, Pairing | Lead, Staged]):
    name = "conditioned"
    settings_type = ConditionedSettings

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Pairing | Lead | Reject]]:
        if "omni" in self.models:
            yield from self._leads(video.source)
            return
        relations, reach = self.settings.relations, self.settings.reach_s
        for agenda in agendas(video.source, least=2):
            for anchor in agenda.all:
                for relation, target in agenda.neighbours(anchor, relations, reach):
                    key = anchor.label, anchor.sense, anchor.span.start, relation, target.sense
                    yield key, Pairing(anchor, relation, target, agenda)

    async def refine(
        self, candidate: Candidate[Pairing | Lead], effects: Effects
    ) -> Refined[Staged]:
        video, plan, settings = candidate.video, candidate.plan, self.settings
        if isinstance(plan, Pairing):
            return self._stage(candidate, plan)
        panel = Panel.of(self.models, video.footage, effects)
        assert panel, "leads are proposed only for a model"
        widest = max(settings.max_context_s, settings.context_s[1], settings.pad_s)
        reach = Reach(
            settings.reach_s, settings.target_window_s, widest + settings.target_window_s[1]
        )
        pairing, upstream = await paired(panel, video, plan, reach)
        refined = self._stage(candidate, pairing)
        question = await worded(panel, pairing, _NOUNS[pairing.target.sense])
        staged = replace(refined.plan, origin="model", question=question, upstream=upstream)
        return replace(refined, plan=staged)

    def compose(self, candidate: Candidate[Staged], pool: Pool) -> Sequence[Draft]:
        plan, source = candidate.plan, candidate.video.footage.ref
        labels = [plan.anchor.label, plan.target.label]
        timeline = lay_out(candidate, plan.layout, labels, pool, self.settings)
        anchor = timeline.span_in_clip(source, plan.anchor.span)
        target = timeline.span_in_clip(source, plan.target.span)
        answer = Grounded.of(anchor, target, plan.target.phrase)
        question = plan.question or self.prompts.word_question(
            f"conditioned/{plan.relation}",
            candidate.rng("wording"),
            anchor=f'the {_NOUNS[plan.anchor.sense]} "{plan.anchor.phrase}"',
            kind=_NOUNS[plan.target.sense],
        )
        columns = {"relation": plan.relation}
        return [Draft(question, answer, plan.origin, timeline, columns, upstream=plan.upstream)]

    def crowded(self, candidates: Sequence[Candidate[Staged]]) -> dict[str, float]:
        def placed(plan: Staged) -> tuple[object, Span]:
            return Grounded.of(plan.anchor.span, plan.target.span, ""), plan.layout.scene

        def entry(candidate: Candidate[Staged]) -> Entry:
            plan = candidate.plan
            told = plan.anchor.meaning, plan.relation
            return Entry(candidate.video.group, [told], plan.target.phrase)

        if (limit := self.settings.max_blind_score) is None:
            return {}
        entries = list(map(entry, candidates))
        guesses = zip(entries, looked_up(entries), strict=True)
        scores = [token_f1(each.answer, guess or "") for each, guess in guesses]
        return crowded(CONDITIONED, candidates, placed, limit, scores)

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

    def _leads(self, source: Source) -> Iterator[tuple[Hashable, Lead]]:
        """`during` needs something annotated inside the anchor. The others can take a window."""
        relations = self.settings.relations
        beside = [relation for relation in relations if relation != "during"]
        found = list(agendas(source, least=1))
        for agenda in found:
            for anchor in agenda.all:
                inside = "during" in relations and agenda.neighbours(anchor, ["during"], 0)
                for relation in relations if inside else beside:
                    key = anchor.label, anchor.sense, anchor.span.start, relation
                    yield key, Lead(anchor, relation, agenda)
        for question, relation in product(source.questions, beside):
            events = found[0] if source.events else Agenda(())
            yield (question.text, relation), Lead(question, relation, events)

    def _stage(self, candidate: Candidate[object], pairing: Pairing) -> Refined[Staged]:
        video = candidate.video
        if pairing.anchor.sense == "step":
            refuse_slot(pairing.anchor.label)
            refuse_slot(pairing.target.label)
        if self.settings.refuse_giveaways:
            refuse_other_answers(pairing, self.settings.reach_s)
        anchor, target = (
            replace(each, span=check_annotated(video, each.span))
            for each in (pairing.anchor, pairing.target)
        )
        core = hull([anchor.span, target.span])
        layout = self._layout(candidate, pairing, core)
        if self.settings.refuse_giveaways:
            refuse_doubts(video.source, pairing, layout, self.settings.reach_s)
        known = "annotated" if pairing is candidate.plan else "found"
        trail = (
            f"{target.label!r} is {known} from {target.span.start:g} s, {pairing.relation} "
            f"{anchor.label!r} from {anchor.span.start:g} s"
        )
        staged = Staged(anchor, pairing.relation, target, "upstream", layout)
        return Refined(staged, pairing.relation, (trail,))

    def _layout(self, candidate: Candidate[object], pairing: Pairing, core: Span) -> Layout:
        settings = self.settings
        if not settings.random_context:
            usable = self._usable(candidate.video, pairing, core, settings.pad_s)
            return Layout(core.widened(settings.pad_s).within(usable))
        rng = candidate.rng("layout")
        context = scaled_context(core.length, rng, settings)
        usable = self._usable(candidate.video, pairing, core, context)
        return span_layout(candidate.video, core, context, rng, settings, usable)

    def _usable(self, video: Video, pairing: Pairing, core: Span, reach: Seconds) -> Span:
        if self.settings.refuse_giveaways:
            return without_repeats(video, pairing, core, reach)
        return video.footage.span
