"""What is done next? The model gets a prefix of the task clip, and names an action."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from avforge.categories.category import Category, Landmark, Row
from avforge.core.clock import Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.labels import canonical, contains
from avforge.scoring.parsing import Bare, as_text, first_value
from avforge.scoring.text import TEXT_METRICS, text_scores


@dataclass(frozen=True, slots=True)
class NextAction:
    action: str


class NextStep(Category[NextAction]):
    name = "next_step"
    alias = "cat4"
    answer_type = NextAction
    # The target's times are on the clock of the full clip, which the prefix shares.
    columns: ClassVar[Mapping[str, type[str] | type[float]]] = {
        "target_start": float,
        "target_end": float,
        "observed": str,
    }
    extra_clips = ("full",)
    response_format = 'Answer with JSON of the form {"action": "<a short phrase>"}.'
    metrics = TEXT_METRICS
    primary = "token_f1"
    croppable = False
    review_clip = "full"
    worded = "exact_match", "token_f1"
    advisory = ("token_f1",)
    method = (
        "The annotated step that begins next after those that the question names. A model may "
        "name an object that the label leaves open."
    )

    def cues(self, row: Row) -> Sequence[object]:
        """The last few of the steps that the question names."""
        steps = tuple(canonical(step["label"]) for step in json.loads(row.get("observed") or "[]"))
        return [steps[first:] for first in range(len(steps))] or super().cues(row)

    def landmarks(self, row: Row) -> Sequence[Landmark]:
        target = Landmark(row["target_start"], row["target_end"], "the next step")
        seen = json.loads(row["observed"])
        return [target, *(Landmark(step["start"], step["end"], step["label"]) for step in seen)]

    def check(self, bundle: Sequence[Draft]) -> None:
        for draft in bundle:
            if not draft.answer.action.strip():
                raise Reject("empty_answer", "the action has no words")
            prefix, full = draft.timeline, draft.extra_clips["full"]
            same_start = prefix.to_source("picture", 0) == full.to_source("picture", 0)
            if not same_start or prefix.frames > full.frames:
                raise Reject("not_a_prefix", "the clip is not the start of the full clip")

    def check_giveaways(self, draft: Draft) -> None:
        shown, target = round(draft.timeline.duration, 3), draft.columns["target_start"]
        if shown > target:
            raise Reject(
                "target_shown", f"the prefix lasts {shown} s; the target starts {target} s"
            )
        if contains(draft.question, draft.answer.action):
            raise Reject("answer_in_question", f"the question holds {draft.answer.action!r}")

    def evidence(self, answer: NextAction, row: Row) -> Sequence[Span]:
        """The next step follows from how the prefix ends."""
        return (Span(row["duration"], row["duration"]),)

    def taught(self, answer: NextAction, row: Row) -> str:
        """AVTrace's whole timeline. The target's times lie past the end of the prefix."""
        target = {"start": row["target_start"], "end": row["target_end"]}
        steps = {"observed": json.loads(row["observed"]), "target": target, "action": answer.action}
        return json.dumps(steps, ensure_ascii=False, separators=(",", ":"))

    def read(self, text: str, row: Row) -> NextAction:
        value = first_value(text, Bare.STRING)
        return NextAction(as_text({"action": value} if isinstance(value, str) else value, "action"))

    def grade(self, reference: NextAction, prediction: NextAction) -> Sequence[float]:
        return text_scores(reference.action, prediction.action)


NEXT_STEP = NextStep()
