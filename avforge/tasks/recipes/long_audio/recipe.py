"""A recording is studied once. Each of its slots then becomes a question, or a rejection."""

from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Iterator, Sequence

from avforge.categories.long_audio import LETTERS, Task, encode_spans
from avforge.core.clock import Span
from avforge.core.effects import Effects
from avforge.core.endpoint import Role
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.item import Draft
from avforge.core.timeline import Timeline
from avforge.tasks.recipes.long_audio import curating, multi_hop, single_hop, studying
from avforge.tasks.recipes.long_audio.crew import Crew, role_for
from avforge.tasks.recipes.long_audio.question import Desk, Passed, Question, Slot
from avforge.tasks.recipes.long_audio.recording import Recording
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings, domain_key
from avforge.tasks.recipes.pool import Pool
from avforge.tasks.recipes.recipe import Candidate, Judge, Recipe, Refined

_WRITERS: dict[Task, Callable[[Desk], Awaitable[Question]]] = {
    "temporal": single_hop.temporal,
    "semantic": single_hop.semantic,
    "acoustic": single_hop.acoustic,
    "paralinguistic": single_hop.paralinguistic,
    "causal": multi_hop.causal,
    "tracking": multi_hop.tracking,
}
_NOT_IN_TRANSCRIPTS = "acoustic", "paralinguistic"


class LongAudioRecipe(Recipe[LongAudioSettings, Slot, Passed]):
    name = "long_audio"
    settings_type = LongAudioSettings

    @classmethod
    def lacking(cls, models: Collection[Role]) -> list[str]:
        if "asr" in models:
            return [] if role_for("write", models) else ["text"]
        return [] if role_for("listen", models) else ["omni, or for asr and text"]

    def propose(self, video: Video) -> Iterator[tuple[Hashable, Slot | Reject]]:
        settings, source, length = self.settings, video.source, video.footage.span.end
        shortest, longest = settings.duration_s
        if not shortest <= length <= longest:
            detail = f"it lasts {length:.0f} s, and duration_s is {shortest:g} to {longest:g}"
            yield "whole", Reject("too_short" if length < shortest else "too_long", detail)
            return
        if not settings.quotas.allow(language=source.language, domain=domain_key(source.domain)):
            yield "whole", Reject("no_quota", "the quotas have no place for its language or domain")
            return
        deaf = role_for("listen", self.models) is None
        for task, rate in settings.per_hour.items():
            if (
                rate
                and settings.quotas.allow(task=task)
                and not (deaf and task in _NOT_IN_TRANSCRIPTS)
            ):
                count = max(1, round(rate * length / 3600))
                for number in range(count):
                    edges = (round(length * n / count, 1) for n in (number, number + 1))
                    yield (task, number), Slot(task, number, Span(*edges))

    async def study(self, video: Video, effects: Effects) -> Recording:
        crew = self._crew(video, effects)
        context = self.models[crew.role("summarise")].serve.max_model_len
        return await studying.study(video, crew, context, self.settings)

    async def refine(self, candidate: Candidate[Slot], effects: Effects) -> Refined[Passed]:
        recording, task = candidate.study, candidate.plan.task
        assert isinstance(recording, Recording)
        crew, rng = self._crew(candidate.video, effects), candidate.rng("question")
        question = await _WRITERS[task](
            Desk(candidate.plan, recording, crew, self.settings, self.prompts, rng)
        )
        place = candidate.rng("letter").randrange(len(LETTERS))
        return Refined(Passed(question, task, recording.language, recording.domain, place), task)

    def curate(
        self, candidates: Sequence[Candidate[Passed]], judge: Judge
    ) -> Iterable[tuple[Candidate[Passed], Reject | None]]:
        return curating.curate(candidates, judge, self.settings)

    def compose(self, candidate: Candidate[Passed], pool: Pool) -> Sequence[Draft]:
        plan, footage = candidate.plan, candidate.video.footage
        columns = {
            "options": plan.question.options(plan.place),
            "task": plan.task,
            "aspect": plan.question.aspect,
            "language": plan.language,
            "domain": plan.domain,
            "evidence": encode_spans(plan.question.evidence),
        }
        whole = Timeline.of_sound(footage.ref, footage.span.end)
        return [Draft(plan.question.text, LETTERS[plan.place], "model", whole, columns)]

    def _crew(self, video: Video, effects: Effects) -> Crew:
        return Crew(effects, video.footage.ref, tuple(self.models), self.settings.attempts)
