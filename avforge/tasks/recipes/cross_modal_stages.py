"""What models do for cross_modal: describe an event in both senses, and ask across them."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import NonNegativeInt, model_validator

from avforge.categories.cross_modal import Direction
from avforge.core.clock import Span
from avforge.core.errors import Reject
from avforge.core.forms import Form, Interval, Wording
from avforge.tasks.recipes.panel import Panel, View


class Account(Form):
    count: NonNegativeInt
    when: Interval | None
    seen: Wording | None
    heard: Wording | None

    @model_validator(mode="before")
    @classmethod
    def _described_if_single(cls, given: dict[str, Any]) -> dict[str, Any]:
        return (
            given if given.get("count") == 1 else given | dict.fromkeys(("when", "seen", "heard"))
        )


class Validity(Form):
    needs_both: bool
    answer_sense: Literal["audio", "visual", "both", "neither"]


@dataclass(frozen=True, slots=True)
class Sighting:
    span: Span
    seen: str
    heard: str


async def sighted(panel: Panel, view: View, label: str, annotated: Span) -> Sighting:
    assumed = Account(count=1, when=view.interval(annotated), seen="(sight)", heard="(sound)")
    said = await panel.watch("cross_modal/describe", view, assumed, label=label)
    if said.count != 1:
        reason = "event_repeats" if said.count else "event_absent"
        raise Reject(reason, f"the model finds {label!r} {said.count} times")
    if not (said.when and said.seen and said.heard):
        raise Reject("one_sense", f"the model does not both see and hear {label!r}")
    return Sighting(view.source_span(said.when), said.seen, said.heard)


async def posed(panel: Panel, event: Sighting, direction: Direction) -> tuple[str, str]:
    """The question and its answer. The writer is not told the answer, so it cannot leak it."""
    wanted: Literal["audio", "visual"] = "visual" if direction == "audio_to_visual" else "audio"
    cue, answer = (event.heard, event.seen) if wanted == "visual" else (event.seen, event.heard)
    question = await panel.question("cross_modal/write", cue=cue, direction=direction)
    assumed = Validity(needs_both=True, answer_sense=wanted)
    judged = await panel.read("cross_modal/validate", assumed, question=question, answer=answer)
    if judged.answer_sense != wanted:
        raise Reject("wrong_modality", f"{answer!r} is judged {judged.answer_sense}, not {wanted}")
    if not judged.needs_both:
        raise Reject("one_sense", f"{question!r} is judged not to need both streams")
    return question, answer
