"""What a model does for next_step: name the objects in labels such as `Opening something`."""

import re
from dataclasses import replace

from avforge.core.errors import Reject
from avforge.core.forms import Form, Wording
from avforge.core.source import Step
from avforge.tasks.recipes.panel import UNASKED, Panel
from avforge.tasks.recipes.steps import action_of

_SLOT = re.compile(r"(?<![^\W_])something(?![^\W_])", re.IGNORECASE)
_CONTEXT_S = 1.0


class Objects(Form):
    objects: tuple[Wording, ...]


async def filled(panel: Panel, step: Step) -> Step:
    """The model gives only what goes into the slots, so it cannot change the action."""
    if step.action or not (slots := len(_SLOT.findall(step.label))):
        return step
    views = panel.around(step.span, step.span.widened(_CONTEXT_S))
    # A step has the same objects throughout, so one window of it is enough.
    view, assumed = views[len(views) // 2], Objects(objects=(UNASKED,) * slots)
    said = await panel.watch(
        "next_step/fill",
        view,
        assumed,
        label=step.label,
        slots=slots,
        when=view.interval(step.span),
    )
    if len(said.objects) != slots or any(map(_SLOT.search, said.objects)):
        raise Reject("unfilled_slot", f"the model fills {step.label!r} with {list(said.objects)}")
    objects = iter(said.objects)
    return replace(
        step, label=_SLOT.sub(lambda _: next(objects), step.label), action=action_of(step)
    )
