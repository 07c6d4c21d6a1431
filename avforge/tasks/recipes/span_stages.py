"""What models do for span: choose the sense that is asked about, and drop spans that are false."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from avforge.core.clock import Span, merged
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.forms import Form, Interval
from avforge.tasks.recipes.occurrences import Occurrences
from avforge.tasks.recipes.panel import UNASKED, Panel, View

_SENSES: tuple[Literal["audio", "visual"], ...] = ("audio", "visual")


class Located(Form):
    spans: tuple[Interval, ...]


class Observation(Form):
    # "None" is a fair account of what is heard, so it is no abstention here.
    seen: str
    heard: str


class Presence(Form):
    presence: Literal["present", "partial", "absent"]


async def reworded(panel: Panel, event: Occurrences, min_overlap: float) -> Occurrences:
    """Under the sense in which the model's spans best match the annotated ones."""
    views = panel.views(panel.footage.span)

    async def overlap_in(sense: str) -> float:
        replies = await together(
            panel.watch("span/locate", view, Located(spans=()), label=event.phrase, sense=sense)
            for view in views
        )
        said = zip(views, replies, strict=True)
        return _overlap([v.source_span(s) for v, reply in said for s in reply.spans], event.spans)

    overlaps = await together(map(overlap_in, _SENSES))
    if (best := max(overlaps)) <= min_overlap:
        return event
    return replace(event, modality=_SENSES[overlaps.index(best)])


async def present(panel: Panel, event: Occurrences) -> Occurrences:
    """With the spans that are there, at least in part. Their bounds stay as they were."""
    wholes, about = (
        panel.views(panel.footage.span),
        {"label": event.phrase, "sense": event.modality},
    )

    async def observe(stage: str, views: Sequence[View], **values: object) -> list[Observation]:
        assumed = Observation(seen=UNASKED, heard=UNASKED)
        return await together(panel.watch(stage, view, assumed, **values) for view in views)

    async def is_there(span: Span) -> bool:
        clip, during = await together(
            [
                # It names no label, so one call serves all of a video's candidates.
                observe("span/observe_clip", [v for v in wholes if v.span.overlaps(span)]),
                observe("span/observe_span", panel.views(span), **about),
            ]
        )
        assumed = Presence(presence="present")
        judged = await panel.read("span/judge", assumed, clip=clip, during=during, **about)
        return judged.presence != "absent"

    there = await together(map(is_there, event.spans))
    if not any(there):
        raise Reject("event_absent", f"the model finds {event.label!r} in none of its spans")
    return replace(
        event, spans=tuple(s for s, kept in zip(event.spans, there, strict=True) if kept)
    )


def _overlap(said: Sequence[Span], annotated: Sequence[Span]) -> float:
    """Intersection over union."""
    either = sum(span.length for span in merged([*said, *annotated]))
    return (sum(span.length for span in (*merged(said), *annotated)) - either) / either
