"""Which verdicts stand, and what they make of an item."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self

from avforge.categories import CATEGORIES
from avforge.core.errors import Reject
from avforge.core.hashing import digest
from avforge.core.item import Bundle, Item
from avforge.core.journal import Journal
from avforge.core.verdict import Verdict
from avforge.core.workspace import Workspace
from avforge.gates import check_bundle


def posed(item: Item) -> str:
    """Stored verdicts hold this digest, so what goes into it must never change."""
    draft, timeline = item.draft, item.draft.timeline
    question = CATEGORIES.get(item.category).posed({**draft.columns, "question": draft.question})
    tracks = [
        [(piece.source.id, piece.source.fingerprint, piece.start, piece.length) for piece in track]
        for track in (timeline.picture, timeline.sound)
    ]
    return digest(question, timeline.rate.as_integer_ratio(), tracks)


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
        """Those given on the item just as it is."""
        return [each for each in self._on_task(item) if each.answer == reference(item)]

    def behind(self, item: Item) -> list[Verdict]:
        """The corrections that gave the item its answer."""
        return [each for each in self._on_task(item) if each.corrected == reference(item)]

    def approves(self, item: Item) -> bool:
        return bool(self.behind(item)) or any(v.outcome == "accepted" for v in self.on(item))

    def has_lapsed(self, item: Item) -> bool:
        """It was found faulty and has changed, and nobody has looked at it since."""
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
        return [each for each in given if each.posed == task]

    def _settled(self, item: Item) -> Item:
        """The gravest verdict wins. A corrected item may have been judged again, and so on.

        A release is shared, so reviewers' names and notes stay out of its trails.
        """
        category, judged = CATEGORIES.get(item.category), set()
        while (answer := reference(item)) not in judged:
            judged.add(answer)
            faults = [each for each in self.on(item) if each.finds_fault]
            for verdict in faults:
                if verdict.corrected is None:
                    raise _rejection(verdict)
            fixes = [category.decode(each.corrected) for each in faults if each.corrected]
            if not fixes:
                break
            if not all(category.agree(fixes[-1], other) for other in fixes[:-1]):
                raise Reject("disputed_in_review", f"the corrections of {item.id} disagree")
            draft = replace(item.draft, answer=fixes[-1], answer_origin="human")
            item = replace(item, draft=draft, trail=(*item.trail, f"a reviewer corrected {answer}"))
        return item


def _rejection(verdict: Verdict) -> Reject:
    fault = "an invalid task" if verdict.outcome == "invalid" else "a wrong answer"
    kinds = f" ({', '.join(verdict.errors)})" if verdict.errors else ""
    return Reject("rejected_in_review", f"a reviewer found {fault} in {verdict.item}{kinds}")
