"""When does an event or a step take place? The answer is every span of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import ClassVar

from avforge.categories.category import Category, Row
from avforge.core.clock import MILLISECOND, Seconds, Span, seconds_at
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.timeline import Timeline
from avforge.scoring.matching import f1, matched_overlaps, tiou
from avforge.scoring.parsing import as_span, first_value

# From this share on, "the whole clip" counts as right at an IoU of 0.5.
_WHOLE_CLIP = 0.5


def check_in_scene(timeline: Timeline, spans: Iterable[Span]) -> None:
    """Each span has a length, and lies in footage of the video that was annotated."""
    ends = accumulate(piece.length for piece in timeline.picture)
    scenes = [
        Span(seconds_at(end - piece.length, timeline.rate), seconds_at(end, timeline.rate))
        for piece, end in zip(timeline.picture, ends, strict=True)
        if piece.source.id == timeline.lead.id
    ]
    for span in spans:
        if span.length <= 0:
            raise Reject("empty_span", f"nothing lasts from {span.start} to {span.end} s")
        if not any(
            s.start - MILLISECOND <= span.start and span.end <= s.end + MILLISECOND for s in scenes
        ):
            raise Reject("span_in_filler", f"{span.start} to {span.end} s shows filler")


def refuse_whole_clip(timeline: Timeline, length: Seconds) -> None:
    if length >= _WHOLE_CLIP * timeline.duration:
        raise Reject("fills_clip", f"the answer is {length:.1f} s of {timeline.duration:.1f} s")


class Spans(Category[tuple[Span, ...]]):
    name = "span"
    alias = "cat2"
    answer_type = tuple[Span, ...]
    response_format = (
        'Answer with a JSON list of the form [{"start": <seconds>, "end": <seconds>}], '
        "with one entry for each span."
    )
    metrics = "f1@0.3", "f1@0.5", "f1@0.7", "tiou"
    primary = "f1@0.5"
    timed: ClassVar[Mapping[str, float | None]] = {"f1@0.5": 0.5}
    method = (
        "Every annotated span of one event or step. Models may drop a span in which they find "
        "nothing, or choose the sense that is asked for. They never move a boundary."
    )

    def spans(self, answer: tuple[Span, ...]) -> Sequence[Span]:
        return answer

    def retimed(
        self, answer: tuple[Span, ...], clock: Callable[[Seconds], Seconds]
    ) -> tuple[Span, ...]:
        return tuple(Span(clock(span.start), clock(span.end)) for span in answer)

    def check(self, bundle: Sequence[Draft]) -> None:
        for draft in bundle:
            if not draft.answer:
                raise Reject("empty_answer", "there is no span")
            check_in_scene(draft.timeline, draft.answer)
            if any(one.end > other.start for one, other in pairwise(draft.answer)):
                raise Reject("spans_out_of_order", "a span begins before the last one ends")

    def check_giveaways(self, draft: Draft) -> None:
        refuse_whole_clip(draft.timeline, sum(span.length for span in draft.answer))

    def read(self, text: str, row: Row) -> tuple[Span, ...]:
        value = first_value(text)
        return tuple(map(as_span, value if isinstance(value, list) else [value]))

    def grade(self, reference: tuple[Span, ...], prediction: tuple[Span, ...]) -> Sequence[float]:
        overlaps = [[tiou(wanted, given) for given in prediction] for wanted in reference]
        loose, half, tight = (matched_overlaps(overlaps, least) for least in (0.3, 0.5, 0.7))
        f1s = (f1(len(pairs), len(reference), len(prediction)) for pairs in (loose, half, tight))
        return *f1s, sum(half) / len(half) if half else 0.0


SPAN = Spans()
