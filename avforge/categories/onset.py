"""When does an event begin? The answer is one time."""

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from avforge.categories.category import Category, Row
from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.scoring.matching import reaches
from avforge.scoring.parsing import Bare, as_seconds, first_value


class Onset(Category[Seconds]):
    name = "onset"
    alias = "cat1"
    answer_type = Seconds
    response_format = "Answer with the time in seconds, as one number."
    metrics = "acc@0.5s", "acc@1s", "mae"
    primary = "acc@1s"
    errors = ("mae",)
    timed: ClassVar[Mapping[str, float | None]] = {"acc@1s": 1.0}
    method = (
        "The start of an event's first annotated occurrence. A coarse label is moved to where a "
        "model first hears the event or, with no model, to a clear attack within the label's step."
    )

    def spans(self, answer: Seconds) -> Sequence[Span]:
        return (Span(answer, answer),)

    def retimed(self, answer: Seconds, clock: Callable[[Seconds], Seconds]) -> Seconds:
        return clock(answer)

    def check(self, bundle: Sequence[Draft]) -> None:
        for draft in bundle:
            timeline = draft.timeline
            if not 0 < draft.answer < timeline.duration:
                raise Reject("onset_at_edge", f"nothing can be seen to begin at {draft.answer} s")
            if timeline.to_source("sound", draft.answer)[0] != timeline.lead:
                raise Reject("onset_in_filler", f"the clip plays filler at {draft.answer} s")

    def read(self, text: str, row: Row) -> Seconds:
        return as_seconds(first_value(text, Bare.NUMBER))

    def grade(self, reference: Seconds, prediction: Seconds) -> Sequence[float]:
        error = abs(prediction - reference)
        return reaches(0.5, error), reaches(1.0, error), error


ONSET = Onset()
