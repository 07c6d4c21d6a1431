"""What happens before, after or during an anchor? The answer places both, and names the target."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, TypeAlias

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

Relation: TypeAlias = Literal["before", "after", "during"]


def relation_of(target: Span, anchor: Span) -> Relation | None:
    """None if they overlap in part, or are the same."""
    if target.end <= anchor.start:
        return "before"
    if target.start >= anchor.end:
        return "after"
    inside = anchor.start <= target.start and target.end <= anchor.end
    return "during" if inside and target != anchor else None


@dataclass(frozen=True, slots=True)
class Grounded:
    anchor_start: Seconds
    anchor_end: Seconds
    target_start: Seconds
    target_end: Seconds
    answer: str

    @classmethod
    def of(cls, anchor: Span, target: Span, answer: str) -> Self:
        return cls(anchor.start, anchor.end, target.start, target.end, answer)


class Conditioned(Category[Grounded]):
    name = "conditioned"
    alias = "cat7"
    answer_type = Grounded
    columns: ClassVar[Mapping[str, type[str] | type[float]]] = {"relation": str}
    response_format = (
        'Answer with JSON of the form {"anchor_start": <seconds>, "anchor_end": <seconds>, '
        '"target_start": <seconds>, "target_end": <seconds>, "answer": "<a short phrase>"}. '
        "The anchor is what the question names, and the target is what it asks for."
    )
    metrics = "anchor_tiou", "target_tiou", *TEXT_METRICS, "joint"
    primary = "anchor_tiou"
    time_and_text = "target_tiou", "token_f1", "relation"
    timed: ClassVar[Mapping[str, float | None]] = {"anchor_tiou": None, "target_tiou": None}
    worded = advisory = ("token_f1",)
    method = (
        "The anchor is an annotation, which a model may refine or place. The target is an "
        "annotated neighbour, or a window beside the anchor that a model describes."
    )

    def spans(self, answer: Grounded) -> Sequence[Span]:
        anchor = Span(answer.anchor_start, answer.anchor_end)
        return anchor, Span(answer.target_start, answer.target_end)

    def retimed(self, answer: Grounded, clock: Callable[[Seconds], Seconds]) -> Grounded:
        anchor = clock(answer.anchor_start), clock(answer.anchor_end)
        target = clock(answer.target_start), clock(answer.target_end)
        return Grounded(*anchor, *target, answer.answer)

    def sought(self, answer: Grounded, metric: str) -> Sequence[Span]:
        return [self.spans(answer)[self.metrics.index(metric)]]

    def check(self, bundle: Sequence[Draft]) -> None:
        for draft in bundle:
            if not draft.answer.answer.strip():
                raise Reject("empty_answer", "the target has no words")
            anchor, target = self.spans(draft.answer)
            check_in_scene(draft.timeline, (anchor, target))
            if relation_of(target, anchor) != (asked := draft.columns["relation"]):
                raise Reject("wrong_geometry", f"the target does not lie {asked} the anchor")

    def check_giveaways(self, draft: Draft) -> None:
        if contains(draft.question, draft.answer.answer):
            raise Reject("answer_in_question", f"the question holds {draft.answer.answer!r}")
        refuse_whole_clip(draft.timeline, max(span.length for span in self.spans(draft.answer)))

    def read(self, text: str, row: Row) -> Grounded:
        value = first_value(text)
        anchor, target = as_span(value, "anchor_"), as_span(value, "target_")
        return Grounded.of(anchor, target, as_text(value, "answer"))

    def grade(self, reference: Grounded, prediction: Grounded) -> Sequence[float]:
        anchor, target = map(tiou, self.spans(reference), self.spans(prediction))
        words = text_scores(reference.answer, prediction.answer)
        return anchor, target, *words, math.sqrt(anchor * target * words[0])

    def strata(self, answer: Grounded, row: Row) -> dict[str, Stratum]:
        return super().strata(answer, row) | named(relation=row.get("relation"))


CONDITIONED = Conditioned()
