"""Given an event in one sense, when is it in the other, and what is it like there?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias, get_args

from avforge.categories.category import Category
from avforge.categories.span import check_in_scene, refuse_whole_clip
from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.labels import contains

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


CROSS_MODAL = CrossModal()
