"""What models do for onset: turn a vague label into a question, and find the first sound."""

from typing import Any

from pydantic import model_validator

from avforge.core.clock import Seconds, Span
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.forms import ClipTime, Form, Words
from avforge.tasks.recipes.occurrences import Occurrences
from avforge.tasks.recipes.panel import UNASKED, Panel


class Summary(Form):
    summary: Words


class FirstHeard(Form):
    heard: bool
    seconds: ClipTime | None

    @model_validator(mode="before")
    @classmethod
    def _timed_if_heard(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("heard") is False:
            return given | {"seconds": None}
        if given.get("seconds") is None:
            raise ValueError("a sound that is heard needs a time")
        return given


async def rewritten(panel: Panel, event: Occurrences) -> str:
    """A question about the sound, in the terms of what happens in the clip."""
    summaries = await together(
        panel.watch("onset/summarise", view, Summary(summary=UNASKED))
        for view in panel.views(panel.footage.span)
        if view.span.overlaps(event.spans[0])
    )
    summary = " ".join(each.summary for each in summaries)
    return await panel.question("onset/rewrite", label=event.phrase, summary=summary)


async def first_heard(
    panel: Panel, event: Occurrences, question: str | None, by: Seconds
) -> Seconds:
    """The model hears everything up to `by`, since a sound may begin long before its label."""
    views = [view for view in panel.views(panel.footage.span) if view.span.start < by]
    start = event.spans[0].start

    def assumed(shown: Span) -> FirstHeard:
        return FirstHeard(heard=shown.start <= start < shown.end, seconds=start - shown.start)

    replies = await together(
        panel.watch("onset/locate", view, assumed(view.span), label=event.phrase, question=question)
        for view in views
    )
    for view, reply in zip(views, replies, strict=True):
        if reply.seconds is not None:
            if (time := view.source_time(reply.seconds)) > by:
                raise Reject("moved_away", f"the model first hears {event.label!r} at {time:.1f} s")
            return time
    raise Reject("event_absent", f"the model does not hear {event.label!r}")
