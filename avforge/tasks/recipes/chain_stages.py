"""What a model does for chain: confirm, correct or reject each step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from avforge.core.clock import Span, hull
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.source import Step
from avforge.tasks.recipes.panel import Panel
from avforge.tasks.recipes.verifying import verified

_CONTEXT_S = 1.0


async def checked(
    panel: Panel, steps: Sequence[Step], said: Mapping[str, str], room: Span, *, alone: bool
) -> tuple[Step, ...]:
    """The same steps in the same order, inside `room`. `alone` hides a step's neighbours."""

    async def check(index: int) -> Step:
        step = steps[index]
        before, after = ((), ()) if alone else (steps[:index][-1:], steps[index + 1 :][:1])
        context = hull(each.span for each in (*before, step, *after))
        found = await verified(
            panel,
            "chain/verify",
            said[step.label],
            step.span,
            context if alone else context.widened(_CONTEXT_S),
            before=said[before[0].label] if before else None,
            after=said[after[0].label] if after else None,
        )
        if found is None:
            raise Reject("unverified_step", f"the model does not find {step.label!r}")
        label, span = found
        if label != said[step.label]:
            step = Step(label, span)
        return replace(step, span=span.within(room))

    chain = tuple(await together(map(check, range(len(steps)))))
    for one, other in pairwise(chain):
        if other.span.start <= one.span.start:
            raise Reject("no_order", f"{other.label!r} does not begin after {one.label!r}")
    return chain
