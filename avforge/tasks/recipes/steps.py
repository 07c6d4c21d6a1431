"""What recipes over sequences of steps have in common."""

from collections.abc import Iterable

from avforge.core.errors import Reject
from avforge.core.labels import canonical, words
from avforge.core.source import Step


def action_of(step: Step) -> str:
    """Equal for two steps that are the same action, however they are worded."""
    return step.action or canonical(step.label)


def refuse_unnamed(steps: Iterable[Step]) -> None:
    """A step with an `action` has no slot: its `something` is the narrator's own word."""
    for step in steps:
        if not step.action:
            refuse_slot(step.label)


def refuse_slot(label: str) -> None:
    """Perception Test writes `Opening something`, and only a model can say what is opened."""
    if "something" in words(label) or canonical(label) == "other":
        raise Reject("unfilled_slot", f"{label!r} does not say what is done")
