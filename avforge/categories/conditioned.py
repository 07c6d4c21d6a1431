"""What happens before, after or during an anchor? The answer places both, and names the target."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from avforge.categories.category import Category
from avforge.categories.span import check_in_scene, refuse_whole_clip
from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.labels import contains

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

    def spans(self, answer: Grounded) -> Sequence[Span]:
        anchor = Span(answer.anchor_start, answer.anchor_end)
        return anchor, Span(answer.target_start, answer.target_end)

    def retimed(self, answer: Grounded, clock: Callable[[Seconds], Seconds]) -> Grounded:
        anchor = clock(answer.anchor_start), clock(answer.anchor_end)
        target = clock(answer.target_start), clock(answer.target_end)
        return Grounded(*anchor, *target, answer.answer)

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


CONDITIONED = Conditioned()
