"""Which steps are done, and when? The answer is all of them, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from avforge.categories.category import Category
from avforge.categories.span import check_in_scene
from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.labels import canonical, contains


@dataclass(frozen=True, slots=True)
class TimedStep:
    start: Seconds
    end: Seconds
    label: str


class Chain(Category[tuple[TimedStep, ...]]):
    name = "chain"
    alias = "cat6"
    answer_type = tuple[TimedStep, ...]
    response_format = (
        'Answer with a JSON list of the form [{"start": <seconds>, "end": <seconds>, '
        '"label": "<a short phrase>"}], with one entry for each step, in order.'
    )

    def spans(self, answer: tuple[TimedStep, ...]) -> Sequence[Span]:
        return [Span(step.start, step.end) for step in answer]

    def retimed(
        self, answer: tuple[TimedStep, ...], clock: Callable[[Seconds], Seconds]
    ) -> tuple[TimedStep, ...]:
        return tuple(TimedStep(clock(step.start), clock(step.end), step.label) for step in answer)

    def check(self, bundle: Sequence[Draft]) -> None:
        for draft in bundle:
            if len(draft.answer) < 2:
                raise Reject("single_step", "a chain needs two steps")
            if not all(step.label.strip() for step in draft.answer):
                raise Reject("empty_answer", "a step has no words")
            check_in_scene(draft.timeline, self.spans(draft.answer))
            for one, other in pairwise(draft.answer):
                if other.start <= one.start:
                    raise Reject("no_order", f"{other.label!r} does not begin after {one.label!r}")

    def check_giveaways(self, draft: Draft) -> None:
        """One label may be a word that any question has, such as `start`. Two hint at an order."""
        labels = {canonical(step.label) for step in draft.answer}
        if len(named := sorted(each for each in labels if contains(draft.question, each))) > 1:
            raise Reject("answer_in_question", f"the question holds {' and '.join(named)}")


CHAIN = Chain()
