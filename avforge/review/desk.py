"""One sitting at a release: what each reviewer is handed, and what they hand back."""

import json
import re
import threading
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from avforge.categories import CATEGORIES
from avforge.categories.category import Row
from avforge.core.errors import InputError, Reject, suggest
from avforge.core.files import write_durably
from avforge.core.hashing import digest
from avforge.core.item import Item
from avforge.core.journal import Journal
from avforge.core.limits import NOTE_CHARACTERS
from avforge.core.verdict import ERROR_KINDS, BlindAnswer, Entry, Outcome, Verdict, Viewing
from avforge.gates import check_bundle
from avforge.review import sampling
from avforge.review.catalog import Catalog
from avforge.review.slides import Clip, Reference, Task, reference_of, task_of
from avforge.tasks.release.tables import item_of
from avforge.tasks.verdicts import Verdicts, posed, reference, scene_of

_NAME = re.compile(r"\w[\w .'@-]{0,59}")


class Unknown(InputError):
    """An item or a file that this sitting does not hand out."""


class Submission(BaseModel):
    """A verdict as the page sends it. In a blind sitting only `answer` counts."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    valid: bool | None = None
    correct: bool | None = None
    errors: tuple[str, ...] = ()
    notes: Annotated[str, Field(max_length=NOTE_CHARACTERS.most)] = ""
    answer: JsonValue = None


@dataclass(frozen=True, slots=True)
class Section:
    category: str
    pending: bool
    items: Sequence[str]


@dataclass(frozen=True, slots=True)
class Queue:
    sitting: str
    title: str
    blind: bool
    error_kinds: Mapping[str, str]
    sections: Sequence[Section]
    done: Mapping[str, Outcome | Literal["answered"]]
    """What this reviewer has said."""
    taken: Sequence[str]
    """Items that someone else has judged."""


@dataclass(frozen=True, slots=True)
class Slide:
    task: Task
    reference: Reference | None
    mine: Submission | None


def reviewer_named(typed: str) -> str:
    """A name becomes that of a file."""
    if not _NAME.fullmatch(name := unicodedata.normalize("NFC", " ".join(typed.split()))):
        raise InputError(
            f"{typed!r} cannot be a reviewer's name. It must start with a letter or digit, and "
            "hold at most 60 of those, spaces and _ . ' @ -"
        )
    return name


class Desk:
    """Its methods may be called from several threads."""

    def __init__(self, catalog: Catalog, choice: sampling.Choice) -> None:
        self.catalog, self.choice, self.workspace = catalog, choice, catalog.home()
        self.sitting = digest(catalog.release.identity, catalog.release.version, choice.blind)
        self._verdicts = Journal(self.workspace.verdicts, Verdict)
        self._answers = Journal(self.workspace.blind_answers, BlindAnswer)
        self._viewings = Journal(self.workspace.test_viewings, Viewing)
        self.eligible = sampling.eligible(catalog, choice, self._standing())
        self._handed: dict[str, dict[str, Row]] = {}
        self._clips: dict[str, Clip] = {}
        self._tasks: dict[str, str | None] = {}
        self._lock = threading.Lock()

    def sample(self, reviewer: str) -> list[Row]:
        version = self.catalog.release.version
        if not self.choice.blind:
            return sampling.for_review(self.eligible, self.choice, version)
        seen = {each.bundle for each in self._verdicts.read() if each.reviewer == reviewer}
        return sampling.for_blind(self.eligible, self.choice, version, reviewer, seen)

    def queue(self, reviewer: str) -> Queue:
        rows, release = self._rows(reviewer), self.catalog.release
        done: dict[str, Outcome | Literal["answered"]] = {}
        taken = []
        if self.choice.blind:
            done = {item: "answered" for item in self._write_predictions(reviewer) if item in rows}
        else:
            verdicts = self._standing()
            for item in verdicts.by_item.keys() & rows.keys():
                for verdict in verdicts.on(item_of(self.catalog.row(item))):
                    if verdict.reviewer == reviewer:
                        done[item] = verdict.outcome
                    else:
                        taken.append(item)
        sections = [
            Section(category, pending, [row["id"] for row in members])
            for (category, pending), members in groupby(
                rows.values(), itemgetter("category", "pending")
            )
        ]
        title = f"{release.name} {release.version}"
        return Queue(self.sitting, title, self.choice.blind, ERROR_KINDS, sections, done, taken)

    def slide(self, reviewer: str, name: str) -> Slide:
        item = item_of(row := self._row(reviewer, name))
        task = task_of(row, blind=self.choice.blind)
        self._clips[task.clip.path] = task.clip
        if self.choice.blind:
            own = [a for a in self._own_answers(reviewer, name) if a.posed == posed(item)]
            mine = Submission(answer=json.loads(own[-1].response)) if own else None
            return Slide(task, None, mine)
        verdicts = self._standing()
        mine = next((_as_sent(v) for v in verdicts.on(item) if v.reviewer == reviewer), None)
        return Slide(task, reference_of(self.catalog, row, verdicts), mine)

    def clip(self, path: str) -> tuple[Path, Clip]:
        """Only that of a slide. The full clip of a blind task would show its answer."""
        if path not in self._clips:
            raise Unknown(f"{path} is not the clip of an item in this review")
        return self.catalog.file(path), self._clips[path]

    def save(self, reviewer: str, name: str, given: Submission) -> Outcome | Literal["answered"]:
        """It is on the disk when this returns."""
        item = item_of(self._row(reviewer, name))
        about: dict[str, Any] = {
            "reviewer": reviewer,
            "release": self.catalog.release.version,
            "item": item.id,
            "bundle": item.bundle_id,
            "category": item.category,
            "dataset": item.dataset,
            "split": item.split,
            "posed": posed(item),
        }
        if self.choice.blind:
            response = CATEGORIES.get(item.category).encode(_typed(item, given.answer))
            time = _after(self._own_answers(reviewer, name))
            self._answers.append(BlindAnswer(**about, time=time, response=response))
            self._write_predictions(reviewer)
            return "answered"
        for kind in set(given.errors) - ERROR_KINDS.keys():
            raise InputError(f"there is no kind of error {kind!r}. {suggest(kind, ERROR_KINDS)}")
        verdict = Verdict(
            **about,
            **given.model_dump(exclude={"answer"}),
            time=_after(v for v in self._verdicts.read() if v.item == name),
            answer=reference(item),
            scene=scene_of(item),
            corrected=None if given.answer is None else self._correction(item, given),
        )
        self._verdicts.append(verdict)
        return verdict.outcome

    def _correction(self, item: Item, given: Submission) -> str:
        """The build gates it again. Refusing it now lets the reviewer put it right."""
        category, answer = CATEGORIES.get(item.category), _typed(item, given.answer)
        if (given.valid, given.correct) != (True, False):
            raise InputError("only the wrong reference of a valid task can be corrected")
        if answer == item.draft.answer:
            raise InputError("the correction is the same as the reference")
        try:
            giveaways = self.catalog.refuses_giveaways(item.category)
            check_bundle(category, [replace(item.draft, answer=answer)], giveaways=giveaways)
        except Reject as reject:
            raise InputError(
                f"a gate refuses this correction: {reject.detail} ({reject.reason}). "
                "Change it, or mark the answer wrong."
            ) from None
        return category.encode(answer)

    def _rows(self, reviewer: str) -> Mapping[str, Row]:
        """Released test items are put on record before any of them is shown."""
        with self._lock:
            if reviewer not in self._handed:
                rows = self.sample(reviewer)
                if test := [r["id"] for r in rows if r["split"] == "test" and not r["pending"]]:
                    viewing = Viewing(
                        reviewer=reviewer,
                        time=datetime.now(UTC),
                        release=self.catalog.release.version,
                        blind=self.choice.blind,
                        items=tuple(test),
                    )
                    self._viewings.append(viewing)
                self._handed[reviewer] = {row["id"]: row for row in rows}
            return self._handed[reviewer]

    def _row(self, reviewer: str, name: str) -> Row:
        if name not in self._rows(reviewer):
            raise Unknown(f"{name} is not among the items of this review. Reload the page.")
        return self.catalog.row(name)

    def _standing(self) -> Verdicts:
        return Verdicts.among(self._verdicts.read())

    def _own_answers(self, reviewer: str, item: str | None = None) -> list[BlindAnswer]:
        own = (a for a in self._answers.read() if a.reviewer == reviewer and item in (None, a.item))
        return sorted(own, key=attrgetter("time"))

    def _write_predictions(self, reviewer: str) -> Mapping[str, str]:
        """The journal is the record. This file only puts it as `score` reads it."""
        release = self.catalog.release
        with self._lock:
            responses = {
                each.item: each.response
                for each in self._own_answers(reviewer)
                if each.posed == self._posed(each.item)
            }
            lines = (
                json.dumps({"id": item, "response": response, "release": release.identity}) + "\n"
                for item, response in responses.items()
            )
            if responses:
                path = self.workspace.human_predictions(release.version, reviewer)
                write_durably(path, "".join(lines).encode())
        return responses

    def _posed(self, name: str) -> str | None:
        """None if the item is not released."""
        if name not in self._tasks:
            row = self.catalog.row(name) if name in self.catalog.places else None
            self._tasks[name] = posed(item_of(row)) if row and not row["pending"] else None
        return self._tasks[name]


def _typed(item: Item, answer: JsonValue) -> Any:
    try:
        return CATEGORIES.get(item.category).decode(json.dumps(answer, allow_nan=False))
    except ValueError:
        raise InputError(f"{answer!r} is no answer of {item.category}") from None


def _as_sent(verdict: Verdict) -> Submission:
    answer = json.loads(verdict.corrected or "null")
    return Submission(
        **verdict.model_dump(include=set(Submission.model_fields)) | {"answer": answer}
    )


def _after(earlier: Iterable[Entry]) -> datetime:
    """A change of mind must come last, even from a machine whose clock is behind."""
    return max([datetime.now(UTC), *(each.time + timedelta(microseconds=1) for each in earlier)])
