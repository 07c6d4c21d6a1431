"""Onset items: the first occurrence of an event, inside neutral context."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveFloat

from avforge.categories.onset import ONSET
from avforge.core.clock import Seconds, Span
from avforge.core.effects import Effects
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.item import AnswerOrigin, Draft, Label
from avforge.core.labels import canonical
from avforge.gates import check_annotated
from avforge.gates.senses import is_silent
from avforge.tasks.recipes.context import (
    ContextSettings,
    Layout,
    lay_out,
    neutral_stock,
    random_layout,
)
from avforge.tasks.recipes.crowding import crowded
from avforge.tasks.recipes.occurrences import Occurrences, occurrences, refuse_doubt, with_kinds
from avforge.tasks.recipes.onset_stages import first_heard, rewritten
from avforge.tasks.recipes.panel import Panel
from avforge.tasks.recipes.pool import Pool, Stock
from avforge.tasks.recipes.recipe import Candidate, Recipe, Refined

# So much of the event is always shown, and is listened to for silence.
_OPENING: Seconds = 1.0
_ATTACK_MARGIN: Seconds = 0.5


class OnsetSettings(ContextSettings):
    excluded_datasets: tuple[str, ...] = ("llp", "r_avst", "wasd")
    min_onset_s: NonNegativeFloat = 0.1
    pad_within_s: NonNegativeFloat = 3.0
    pad_s: PositiveFloat = 3.0
    min_attack_db: float = 10.0
    silence_db: float = -65.0
    coarse_s: NonNegativeFloat = 0.5
    """A model finds the onset where the labels' step is this or more."""
    vague_datasets: tuple[str, ...] = ("perception_test",)
    """A model words the question and finds the onset."""
    ask_at_start: bool = False
    """Whether it gets labels at the clip's start too, which may be later onsets rounded down."""

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {
        "paper": {
            "excluded_datasets": ("llp", "r_avst", "wasd", "unav100"),
            "ask_at_start": True,
            "random_context": False,
            "max_blind_score": None,
            "refuse_giveaways": False,
        }
    }


@dataclass(frozen=True, slots=True)
class Placed:
    event: Occurrences
    time: Seconds
    origin: AnswerOrigin
    layout: Layout
    question: str | None = None
    upstream: tuple[Label, ...] = ()


class OnsetRecipe(Recipe[OnsetSettings, Occurrences, Placed]):
    name = "onset"
    settings_type = OnsetSettings

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Occurrences | Reject]]:
        for event, kinds in with_kinds(occurrences(video.source)):
            start = event.spans[0].start
            earlier = [kind.label for kind in kinds if kind.spans[0].start < start]
            if start <= self.settings.min_onset_s and not self._may_be_later(video, event):
                yield event.key, Reject("onset_at_start", f"{event.label!r} begins at {start:g} s")
            elif earlier and self.settings.refuse_giveaways:
                yield event.key, Reject("two_answers", f"{earlier[0]!r} begins before it")
            else:
                yield event.key, event

    async def refine(self, candidate: Candidate[Occurrences], effects: Effects) -> Refined[Placed]:
        video, event = candidate.video, candidate.plan
        first = check_annotated(video, event.spans[0])
        refuse_doubt(video.source, Span(0.0, first.start), kind="event", label=event.label)
        trail = [f"{event.label!r} ({event.modality}) is annotated from {first.start:g} s"]
        time = first.start
        origin: AnswerOrigin = "upstream"
        question, upstream = None, []
        if event.modality != "visual":
            earliest = video.footage.sounding.start + self.settings.min_onset_s
            if first.start <= earliest and not self._may_be_later(video, event):
                raise Reject("onset_at_start", "the sound track begins with the event, or after it")
            await self._refuse_unheard(video, first, effects)
            if heard := await self._ask(
                video, event, Panel.of(self.models, video.footage, effects)
            ):
                (time, question), origin = heard, "model"
                upstream = [Label.of(event.label, event.spans[0])]
                # It was asked when the sound begins, whenever its source comes into view.
                event = replace(event, modality="audio")
                trail.append(f"the model first hears it at {time:.2f} s")
            elif (attack := await self._attack(video, first, effects)) is not None:
                time, origin = attack, "signal"
                trail.append(f"moved to the only clear attack near it, at {time:g} s")
        layout = self._layout(candidate, time)
        # A model may recognise the scene, so its onsets must be spread within it too.
        lead_in = str(int(time - layout.scene.start))
        placed = Placed(event, time, origin, layout, question, tuple(upstream))
        return Refined(placed, lead_in, tuple(trail))

    def compose(self, candidate: Candidate[Placed], pool: Pool) -> Sequence[Draft]:
        plan, source = candidate.plan, candidate.video.footage.ref
        timeline = lay_out(candidate, plan.layout, [plan.event.label], pool, self.settings)
        answer = timeline.span_in_clip(source, Span(plan.time, plan.time)).start
        question = plan.question or self.prompts.word_question(
            f"onset/{plan.event.modality}", candidate.rng("wording"), label=plan.event.phrase
        )
        return [Draft(question, answer, plan.origin, timeline, upstream=plan.upstream)]

    def crowded(self, candidates: Sequence[Candidate[Placed]]) -> dict[str, float]:
        def placed(plan: Placed) -> tuple[object, Span]:
            return plan.time, plan.layout.scene

        return crowded(ONSET, candidates, placed, self.settings.max_blind_score)

    async def stock(self, video: Video, effects: Effects) -> Stock | None:
        return await neutral_stock(video, effects, self.settings)

    def _is_asked(self, video: Video, event: Occurrences) -> bool:
        source, settings = video.source, self.settings
        coarse = source.resolution_s >= settings.coarse_s
        loose = coarse or source.converter in settings.vague_datasets
        return loose and "omni" in self.models and event.modality != "visual"

    def _may_be_later(self, video: Video, event: Occurrences) -> bool:
        return self.settings.ask_at_start and self._is_asked(video, event)

    async def _ask(
        self, video: Video, event: Occurrences, panel: Panel | None
    ) -> tuple[Seconds, str | None] | None:
        """A model's onset, and its question if it wrote one. None if the label needs neither."""
        source, settings = video.source, self.settings
        vague = source.converter in settings.vague_datasets
        if panel is None or not self._is_asked(video, event):
            return None
        by_ear = {canonical(each.label) for each in source.events if each.modality == "audio"}
        if event.modality == "both" and canonical(event.label) in by_ear:
            raise Reject("same_question", f"{event.label!r} also has rows for its sound alone")
        question = await rewritten(panel, event) if vague else None
        time = await first_heard(panel, event, question, event.spans[0].end + source.resolution_s)
        if not video.footage.sounding.start + settings.min_onset_s < time < video.footage.span.end:
            raise Reject("onset_at_start", f"the model first hears {event.label!r} at {time:.2f} s")
        return time, question

    async def _refuse_unheard(self, video: Video, first: Span, effects: Effects) -> None:
        footage = video.footage
        reach = first.start + _OPENING + video.source.resolution_s
        opening = Span(max(first.start, footage.sounding.start), min(first.end, reach))
        quiet = self.settings.silence_db
        if opening.length < 0 or is_silent(await effects.spectrum(footage, opening), quiet):
            raise Reject("silent", f"nothing is heard at {first.start:g} s")

    async def _attack(self, video: Video, first: Span, effects: Effects) -> Seconds | None:
        """The label's time was rounded, or rounded down. An attack must fit either reading."""
        step = video.source.resolution_s
        if not step:
            return None
        earliest = max(first.start - step / 2, self.settings.min_onset_s)
        window = Span(earliest, min(first.start + step, first.end))
        rivals = {
            (event.label, event.span.start)
            for event in video.source.events
            if event.modality != "visual" and abs(event.span.start - first.start) <= step
        }
        if len(rivals) > 1:
            return None
        around = window.widened(_ATTACK_MARGIN).within(video.footage.sounding)
        clear = [
            attack.time
            for attack in await effects.attacks(video.footage, around)
            if attack.rise_db >= self.settings.min_attack_db
        ]
        # With a second attack close by, the event may have begun at that one.
        earlier = [time for time in clear if time < window.end]
        return earlier[0] if len(earlier) == 1 and earlier[0] > window.start else None

    def _layout(self, candidate: Candidate[Occurrences], time: Seconds) -> Layout:
        video, settings = candidate.video, self.settings
        if not settings.random_context:
            return Layout(video.footage.span, settings.pad_s if time < settings.pad_within_s else 0)
        rng = candidate.rng("layout")
        core = Span(time, time + _OPENING).within(video.footage.span)
        return random_layout(video, core, rng.uniform(*settings.context_s), rng, settings)
