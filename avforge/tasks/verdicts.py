"""Which verdicts stand, and what they make of an item."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self

from avforge.categories import CATEGORIES
from avforge.categories.category import Row
from avforge.core.errors import Reject
from avforge.core.hashing import digest
from avforge.core.item import Bundle, Item
from avforge.core.journal import Journal
from avforge.core.timeline import Timeline
from avforge.core.verdict import Scene, Verdict
from avforge.core.workspace import Workspace
from avforge.gates import check_bundle

# A span may lose up to a frame where its clip ends.
_SAME_TIME_S = 0.05


def posed(item: Item) -> str:
    return _digest(scene_of(item).question, item.draft.timeline)


def _digest(question: str, timeline: Timeline) -> str:
    """Stored verdicts hold this digest, so what goes into it must never change."""
    tracks = [
        [(piece.source.id, piece.source.fingerprint, piece.start, piece.length) for piece in track]
        for track in (timeline.picture, timeline.sound)
    ]
    return digest(question, timeline.rate.as_integer_ratio(), tracks)


def scene_of(item: Item) -> Scene:
    timeline = item.draft.timeline
    offsets = (
        taken.start - placed.start
        for source, taken, placed in timeline.placements("sound")
        if source == timeline.lead
    )
    question = CATEGORIES.get(item.category).posed(_asked(item))
    return Scene(question, timeline.lead.fingerprint, next(offsets, 0.0), item.draft.answer_origin)


def _asked(item: Item) -> Row:
    return {**item.draft.columns, "question": item.draft.question}


def reference(item: Item) -> str:
    return CATEGORIES.get(item.category).encode(item.draft.answer)


def latest(verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Each reviewer's last word on each form of an item, oldest first."""
    by_time = attrgetter("time")
    last = {(v.reviewer, v.item, v.posed, v.answer): v for v in sorted(verdicts, key=by_time)}
    return sorted(last.values(), key=by_time)


@dataclass(frozen=True, slots=True)
class Verdicts:
    by_item: Mapping[str, Sequence[Verdict]]

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        return cls.among(Journal(workspace.verdicts, Verdict).read())

    @classmethod
    def among(cls, given: Iterable[Verdict]) -> Self:
        by_item: dict[str, list[Verdict]] = {}
        for verdict in latest(given):
            by_item.setdefault(verdict.item, []).append(verdict)
        return cls(by_item)

    def on(self, item: Item) -> list[Verdict]:
        """Those given on the item just as it is, and faults that its answer still has."""
        last: dict[str, Verdict] = {}
        for each in self._on_task(item):
            # What was said of another form of the item takes back no rejection.
            rejected = each.reviewer in last and last[each.reviewer].rejects
            counts = each.posed == posed(item) or (each.finds_fault and not rejected)
            if counts and _is_reference(each.answer, each, item):
                last[each.reviewer] = each
        return sorted(last.values(), key=attrgetter("time"))

    def behind(self, item: Item) -> list[Verdict]:
        """The corrections that gave the item its answer."""
        return [
            each
            for each in self._on_task(item)
            if each.corrected and _is_reference(each.corrected, each, item)
        ]

    def approves(self, item: Item) -> bool:
        """Only someone who saw this very question and clip can."""
        accepted = [each for each in self.on(item) if each.outcome == "accepted"]
        return any(each.posed == posed(item) for each in (*accepted, *self.behind(item)))

    def has_lapsed(self, item: Item) -> bool:
        """It was found faulty, what was at fault has changed, and nobody has looked since."""
        faulted = any(each.finds_fault for each in self.by_item.get(item.id, ()))
        return faulted and not self.on(item) and not self.behind(item)

    def count_lapsed(self, items: Iterable[Item]) -> int:
        return sum(self.has_lapsed(item) for item in items if item.id in self.by_item)

    def applied(self, bundle: Bundle, *, giveaways: bool) -> Bundle:
        """Raises Reject if an item is rejected, or if a gate refuses its correction."""
        if not self.by_item or not any(item.id in self.by_item for item in bundle):
            return bundle
        settled = tuple(map(self._settled, bundle))
        if settled != bundle:
            category = CATEGORIES.get(bundle[0].category)
            try:
                check_bundle(category, [item.draft for item in settled], giveaways=giveaways)
            except Reject as reject:
                raise Reject(reject.reason, f"as corrected, {reject.detail}") from None
        return settled

    def _on_task(self, item: Item) -> list[Verdict]:
        if not (given := self.by_item.get(item.id)):
            return []
        task = posed(item)
        found = (each if each.posed == task else _followed(each, item) for each in given)
        return [each for each in found if each]

    def _settled(self, item: Item) -> Item:
        """The gravest verdict wins. A corrected item may have been judged again, and so on.

        A release is shared, so reviewers' names and notes stay out of its trails.
        """
        category, judged = CATEGORIES.get(item.category), set()
        while (answer := reference(item)) not in judged:
            judged.add(answer)
            faults = [each for each in self.on(item) if each.finds_fault]
            for verdict in faults:
                if verdict.rejects:
                    raise _rejection(verdict)
            fixes = [category.decode(each.corrected) for each in faults if each.corrected]
            if not fixes:
                break
            if not all(category.agree(fixes[-1], other) for other in fixes[:-1]):
                raise Reject("disputed_in_review", f"the corrections of {item.id} disagree")
            draft = replace(item.draft, answer=fixes[-1], answer_origin="human")
            item = replace(item, draft=draft, trail=(*item.trail, f"a reviewer corrected {answer}"))
        return item


def _followed(verdict: Verdict, item: Item) -> Verdict | None:
    """A verdict on another form of the item, on this clip's clock. None if it no longer holds."""
    category, then, now = CATEGORIES.get(item.category), verdict.scene, scene_of(item)
    if then is None or then.fingerprint != now.fingerprint:
        return None
    reworded = then.question != now.question
    if reworded and category.options(_asked(item)):
        # The same letter now means something else.
        return None
    recut = _digest(then.question, item.draft.timeline) != verdict.posed
    mended = {"wording": reworded, "media": recut}
    if verdict.corrected is None and verdict.errors and all(map(mended.get, verdict.errors)):
        return None

    def moved(answer: str) -> str:
        shift = then.offset_s - now.offset_s
        return category.encode(
            category.retimed(category.decode(answer), lambda time: round(time + shift, 3))
        )

    # A model can change what is asked, as from what is seen to what is heard. The answer is then
    # still in doubt, and its correction is no longer known to be right.
    asks_the_same = not reworded or "model" not in (then.answer_origin, now.answer_origin)
    corrected = moved(verdict.corrected) if verdict.corrected and asks_the_same else None
    return verdict.model_copy(update={"answer": moved(verdict.answer), "corrected": corrected})


def _is_reference(answer: str, verdict: Verdict, item: Item) -> bool:
    """One of a verdict's answers. If it comes from another cut, it has been rounded."""
    if answer == reference(item):
        return True
    if verdict.posed == posed(item):
        return False
    category = CATEGORIES.get(item.category)
    ours, theirs = item.draft.answer, category.decode(answer)
    if category.retimed(ours, lambda _: 0.0) != category.retimed(theirs, lambda _: 0.0):
        return False
    return all(
        max(abs(one.start - other.start), abs(one.end - other.end)) <= _SAME_TIME_S
        for one, other in zip(category.spans(ours), category.spans(theirs), strict=True)
    )


def _rejection(verdict: Verdict) -> Reject:
    fault = "an invalid task" if verdict.outcome == "invalid" else "a wrong answer"
    kinds = f" ({', '.join(verdict.errors)})" if verdict.errors else ""
    return Reject("rejected_in_review", f"a reviewer found {fault} in {verdict.item}{kinds}")
