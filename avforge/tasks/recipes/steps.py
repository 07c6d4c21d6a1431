"""What recipes over sequences of steps have in common."""

from collections.abc import Iterable

from avforge.core.errors import Reject
from avforge.core.labels import canonical, words
from avforge.core.source import Step


def action_of(step: Step) -> str:
    """Equal for two steps that are the same action, however they are worded."""
    return step.action or canonical(step.label)


def refuse_unnamed(steps: Iterable[Step]) -> None:
    """Perception Test writes `Opening something`, and only a model can say what is opened."""
    for step in steps:
        if "something" in words(step.label) or canonical(step.label) == "other":
            raise Reject("unfilled_slot", f"{step.label!r} does not say what is done")
