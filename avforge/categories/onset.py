"""When does an event begin? The answer is one time."""

from collections.abc import Callable, Sequence

from avforge.categories.category import Category
from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.item import Draft


class Onset(Category[Seconds]):
    name = "onset"
    alias = "cat1"
    answer_type = Seconds
    response_format = "Answer with the time in seconds, as one number."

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


ONSET = Onset()
