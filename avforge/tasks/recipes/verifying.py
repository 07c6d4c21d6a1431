"""A model's verdict on one annotated step or event."""

from typing import Any, Literal

from pydantic import model_validator

from avforge.core.clock import Span, hull
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.forms import Form, Interval, Wording
from avforge.tasks.recipes.panel import Panel


class Verdict(Form):
    verdict: Literal["confirmed", "corrected", "rejected"]
    label: Wording | None = None
    when: Interval | None = None

    @model_validator(mode="before")
    @classmethod
    def _only_corrections(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Models fill the fields that they were told to leave null, and with anything."""
        if given.get("verdict") != "corrected":
            return given | {"label": None, "when": None}
        if not (given.get("label") or given.get("when")):
            raise ValueError("a correction needs a label or times")
        return given | {"label": given.get("label") or None}


async def verified(
    panel: Panel, stage: str, label: str, span: Span, context: Span, /, **values: object
) -> tuple[str, Span] | None:
    """The label and the span as the model has them. None if it finds no such thing."""
    views = [view for view in panel.around(span, context) if view.span.overlaps(span)]
    assumed = Verdict(verdict="confirmed")
    verdicts = await together(
        panel.watch(stage, view, assumed, label=label, when=view.interval(span), **values)
        for view in views
    )
    kept = [pair for pair in zip(views, verdicts, strict=True) if pair[1].verdict != "rejected"]
    if not kept:
        return None
    if all(said.verdict == "confirmed" for said in verdicts):
        return label, span
    found = hull(v.source_span(s.when) if s.when else span.within(v.span) for v, s in kept)
    if not found.overlaps(span):
        raise Reject("moved_away", f"the model puts {label!r} at {found.start:.1f} s")
    return next((said.label for _, said in kept if said.label), label), found
