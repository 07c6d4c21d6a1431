"""Given an event in one sense, when is it in the other, and what is it like there?"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias, get_args

from avforge.categories.category import Category, Row
from avforge.categories.span import check_in_scene, refuse_whole_clip
from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.labels import contains
from avforge.scoring.matching import tiou
from avforge.scoring.parsing import as_span, as_text, first_value
from avforge.scoring.strata import Stratum, named
from avforge.scoring.text import TEXT_METRICS, text_scores

Direction: TypeAlias = Literal["audio_to_visual", "visual_to_audio"]


@dataclass(frozen=True, slots=True)
class Described:
    start: Seconds
    end: Seconds
    description: str


class CrossModal(Category[Described]):
    name = "cross_modal"
    alias = "cat5"
    answer_type = Described
    columns: ClassVar[Mapping[str, type[str] | type[float]]] = {"direction": str}
    response_format = (
        'Answer with JSON of the form {"start": <seconds>, "end": <seconds>, '
        '"description": "<a short phrase>"}.'
    )
    metrics = "tiou", *TEXT_METRICS, "joint"
    primary = "joint"
    time_and_text = "tiou", "token_f1", "direction"
    timed: ClassVar[Mapping[str, float | None]] = {"tiou": None}
    worded = advisory = ("token_f1",)
    method = (
        "One model finds an event that occurs once and describes it in both senses. Another writes "
        "the question, and confirms that it needs both."
    )

    def spans(self, answer: Described) -> Sequence[Span]:
        return (Span(answer.start, answer.end),)

    def retimed(self, answer: Described, clock: Callable[[Seconds], Seconds]) -> Described:
        return Described(clock(answer.start), clock(answer.end), answer.description)

    def check(self, bundle: Sequence[Draft]) -> None:
        for draft in bundle:
            if not draft.answer.description.strip():
                raise Reject("empty_answer", "the description has no words")
            if (direction := draft.columns["direction"]) not in get_args(Direction):
                raise Reject("schema", f"{direction!r} is no direction")
            check_in_scene(draft.timeline, self.spans(draft.answer))

    def check_giveaways(self, draft: Draft) -> None:
        if contains(draft.question, draft.answer.description):
            raise Reject("answer_in_question", f"the question holds {draft.answer.description!r}")
        refuse_whole_clip(draft.timeline, draft.answer.end - draft.answer.start)

    def read(self, text: str, row: Row) -> Described:
        span = as_span(value := first_value(text))
        return Described(span.start, span.end, as_text(value, "description"))

    def grade(self, reference: Described, prediction: Described) -> Sequence[float]:
        [overlap] = map(tiou, self.spans(reference), self.spans(prediction))
        words = text_scores(reference.description, prediction.description)
        return overlap, *words, math.sqrt(overlap * words[0])

    def strata(self, answer: Described, row: Row) -> dict[str, Stratum]:
        return super().strata(answer, row) | named(direction=row.get("direction"))


CROSS_MODAL = CrossModal()
