"""Do sound and picture agree throughout? The answer is yes or no."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, TypeAlias

from avforge.categories.category import Category, Row
from avforge.core.clock import Span
from avforge.core.errors import Reject
from avforge.core.item import Draft
from avforge.core.timeline import Timeline
from avforge.scoring.parsing import Bare, Invalid, first_value
from avforge.scoring.strata import Stratum, binned, named

YesNo: TypeAlias = Literal["yes", "no"]

_BARE_WORD = re.compile(r"(?:```\w*\n)?[\s*`']{0,9}(yes|no)[\s*`'.!]{0,9}", re.IGNORECASE)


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
    labels = "yes", "no"
    needs_timing = True
    method = (
        "Read from the edit list that the clip was rendered from. The source is taken to be in "
        "sync."
    )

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

    def evidence(self, answer: YesNo, row: Row) -> Sequence[Span]:
        regions = json.loads(row.get("mismatches") or "[]")
        return [Span(region["start"], region["end"]) for region in regions]

    def kept(self, answer: YesNo, row: Row) -> Sequence[Span]:
        """A shift of the whole sound shows in any part of the clip."""
        return [span for span in self.evidence(answer, row) if span.length < row["duration"]]

    def taught(self, answer: YesNo, row: Row) -> str:
        return answer

    def read(self, text: str, row: Row) -> YesNo:
        """The word alone counts, though it is not JSON: that is what the model was asked for."""
        bare = _BARE_WORD.fullmatch(text)
        value = bare[1] if bare else first_value(text, Bare.STRING)
        if not isinstance(value, str) or (word := value.strip().lower()) not in ("yes", "no"):
            raise Invalid("neither yes nor no")
        return "yes" if word == "yes" else "no"

    def strata(self, answer: YesNo, row: Row) -> dict[str, Stratum]:
        strata = super().strata(answer, row) | named(label=answer, mechanism=row.get("mechanism"))
        if delay := row.get("audio_delay_s"):
            strata["offset"] = binned(abs(delay), (1, 2, 4), "s")
        return strata


def _cues(bundle: Sequence[Draft], answer: YesNo) -> Counter[object]:
    """All that a model could learn from without comparing sound and picture."""
    return Counter(
        cue
        for draft in bundle
        if draft.answer == answer
        for cue in (draft.timeline.picture, draft.timeline.sound, draft.question)
    )


SYNC = Sync()
