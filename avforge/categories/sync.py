"""Do sound and picture agree throughout? The answer is yes or no."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, TypeAlias

from avforge.categories.category import Category
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.timeline import Timeline

YesNo: TypeAlias = Literal["yes", "no"]


def truth_of(timeline: Timeline) -> tuple[YesNo, dict[str, object]]:
    """The answer, and the columns that say where and by how much the sound is off."""
    if not (found := list(timeline.mismatches())):
        return "yes", {"audio_delay_s": 0.0, "mismatches": "[]"}
    regions = [
        {
            "start": round(mismatch.span.start, 3),
            "end": round(mismatch.span.end, 3),
            "audio_delay_s": mismatch.audio_delay_s,
        }
        for mismatch in found
    ]
    return "no", {"audio_delay_s": found[0].audio_delay_s, "mismatches": json.dumps(regions)}


class Sync(Category[YesNo]):
    name = "sync"
    alias = "cat3"
    answer_type = YesNo
    columns: ClassVar[Mapping[str, type[str] | type[float]]] = {
        "mechanism": str,
        "audio_delay_s": float,
        "mismatches": str,
    }
    response_format = "Answer yes or no."

    def check(self, bundle: Sequence[Draft]) -> None:
        for draft in bundle:
            answer, columns = truth_of(draft.timeline)
            if answer != draft.answer:
                raise Reject("wrong_label", f"the timeline says {answer}, not {draft.answer}")
            if not columns.items() <= draft.columns.items():
                raise Reject("wrong_delay", f"the timeline has {columns['mismatches']}")
        if len(bundle) > 1:
            yes, no = (_cues(bundle, answer) for answer in ("yes", "no"))
            if yes != no:
                raise Reject("not_counterbalanced", "a track or a wording favours one label")


def _cues(bundle: Sequence[Draft], answer: YesNo) -> Counter[object]:
    """All that a model could learn from without comparing sound and picture."""
    return Counter(
        cue
        for draft in bundle
        if draft.answer == answer
        for cue in (draft.timeline.picture, draft.timeline.sound, draft.question)
    )


SYNC = Sync()
