"""Which steps are done, and when? The answer is all of them, in order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

from avforge.categories.category import Category, Row
from avforge.categories.span import check_in_scene
from avforge.core.clock import Seconds, Span, hull
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.labels import canonical, contains
from avforge.scoring.matching import f1, maximum_matching, ordered_matches, reaches, tiou
from avforge.scoring.parsing import Invalid, as_span, as_text, first_value
from avforge.scoring.strata import Stratum
from avforge.scoring.text import token_f1

_LONG_CHAIN = 8


@dataclass(frozen=True, slots=True)
class TimedStep:
    start: Seconds
    end: Seconds
    label: str

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


def _step(value: object) -> TimedStep:
    span = as_span(value)
    return TimedStep(span.start, span.end, as_text(value, "label"))


def _hit(wanted: TimedStep, given: TimedStep) -> bool:
    in_time = reaches(tiou(wanted.span, given.span), 0.5)
    return in_time and reaches(token_f1(wanted.label, given.label), 0.5)


class Chain(Category[tuple[TimedStep, ...]]):
    name = "chain"
    alias = "cat6"
    answer_type = tuple[TimedStep, ...]
    response_format = (
        'Answer with a JSON list of the form [{"start": <seconds>, "end": <seconds>, '
        '"label": "<a short phrase>"}], with one entry for each step, in order.'
    )
    metrics = "ordered_step_f1", "unordered_step_f1", "exact_chain"
    primary = "ordered_step_f1"
    timed: ClassVar[Mapping[str, float | None]] = {"ordered_step_f1": None}
    method = (
        "The annotated steps of the clip, in the order of their starts. A model may correct a "
        "label, and never adds or reorders steps."
    )

    def spans(self, answer: tuple[TimedStep, ...]) -> Sequence[Span]:
        return [step.span for step in answer]

    def retimed(
        self, answer: tuple[TimedStep, ...], clock: Callable[[Seconds], Seconds]
    ) -> tuple[TimedStep, ...]:
        return tuple(TimedStep(clock(step.start), clock(step.end), step.label) for step in answer)

    def sought(self, answer: tuple[TimedStep, ...], metric: str) -> Sequence[Span]:
        """A guess is a whole chain, laid over this."""
        return [hull(self.spans(answer))]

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

    def read(self, text: str, row: Row) -> tuple[TimedStep, ...]:
        """As in the paper, elements that are not objects are passed over."""
        if not isinstance(value := first_value(text), list):
            raise Invalid("not a JSON list")
        steps = tuple(_step(each) for each in value if isinstance(each, dict))
        if value and not steps:
            raise Invalid("the list holds no step")
        return steps

    def grade(
        self, reference: tuple[TimedStep, ...], prediction: tuple[TimedStep, ...]
    ) -> Sequence[float]:
        hits = [[j for j, given in enumerate(prediction) if _hit(r, given)] for r in reference]
        ordered, sizes = ordered_matches(hits), (len(reference), len(prediction))
        unordered = len(maximum_matching(hits))
        return f1(ordered, *sizes), f1(unordered, *sizes), sizes == (ordered, ordered)

    def strata(self, answer: tuple[TimedStep, ...], row: Row) -> dict[str, Stratum]:
        steps = min(len(answer), _LONG_CHAIN)
        length = Stratum(f"{steps}{'+' if steps == _LONG_CHAIN else ''} steps", steps)
        return super().strata(answer, row) | {"chain length": length}


CHAIN = Chain()
