"""Matched targets: the base model's own responses, corrected against the reference."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from avforge.categories import CATEGORIES
from avforge.core.clock import Seconds
from avforge.core.effects import Ask
from avforge.core.errors import InputError, Reject
from avforge.core.footage import MediaRef
from avforge.core.forms import Form
from avforge.core.hashing import sha256_of
from avforge.core.state import Reply
from avforge.models.costs import Cost
from avforge.scoring.parsing import Invalid, spoken_part
from avforge.scoring.text import token_f1
from avforge.tasks.asking.replies import Receipt, outcome_of, refuse_mostly_invalid
from avforge.tasks.asking.rounds import Asker
from avforge.tasks.evaluation.calls import Calls
from avforge.tasks.evaluation.setup import Options, load_setup
from avforge.tasks.scheduling import Progress, Threads, unwatched
from avforge.tasks.training.records import GOLD, MATCHED, Record, read_records, write_records
from avforge.tasks.training.settings import TrainSettings

# Tighter than any metric: those pass a time half a second off, and "open door" for "close door".
_SAME_TIME: Seconds = 0.051
_SAME_WORDS = 0.8
_OWNS_UP = re.compile(r"\b(reference|corrected|correction|right answer)\b", re.IGNORECASE)
_NEEDED = "category", "answer", "media", "duration"


class Corrected(Form):
    response: str


@dataclass(frozen=True, slots=True)
class Matched:
    file: Path
    targets: Mapping[str, Mapping[str, int]]
    """By category, how many are the model's `own`, `corrected` and `gold`."""
    spent: Mapping[str, Cost]


def match_targets(
    folder: Path, options: Options, settings: TrainSettings, progress: Progress = unwatched
) -> Matched:
    """`omni` is the base model, and `text` corrects it. Run again, it repeats no finished call."""
    records = read_records(folder / GOLD)
    for record in records:
        if lacking := [name for name in _NEEDED if name not in record.columns]:
            raise InputError(f"{record}: there is no `{lacking[0]}`, which `export` writes")
    project = load_setup(folder, options).project
    if "text" not in project.manifest.models:
        raise InputError(f"{options.manifest}: models: there is no `text` model, which corrects")

    scheduler = Threads(progress)
    with project.workspace.claimed(), closing(Asker(project, scheduler)) as asker:
        calls = Calls(folder, asker)
        asks = scheduler.map("read clips", partial(_questions, calls, settings), records)
        replies = calls.replies("answer", asks)
        responses = [_spoken(replies[ask.key]) for ask in asks]
        targets = _settled(records, responses, calls)

    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for record, (kind, _) in zip(records, targets, strict=True):
        counts[record.columns["category"]][kind] += 1
    write_records(folder / MATCHED, map(_retargeted, records, targets))
    return Matched(folder / MATCHED, {k: dict(v) for k, v in sorted(counts.items())}, asker.spent)


def is_right(response: str, row: Mapping[str, Any]) -> bool:
    category = CATEGORIES.get(row["category"])
    try:
        given = category.encode(category.read(response, row))
    except Invalid:
        return False
    return _agree(json.loads(row["answer"]), json.loads(given))


def _agree(wanted: Any, given: Any) -> bool:
    if isinstance(wanted, dict):
        return all(_agree(value, given.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list):
        return len(wanted) == len(given) and all(map(_agree, wanted, given))
    if isinstance(wanted, str):
        return token_f1(wanted, given) >= _SAME_WORDS
    return bool(abs(wanted - given) <= _SAME_TIME)


def _questions(calls: Calls, settings: TrainSettings, records: list[Record]) -> list[Ask]:
    asks = []
    for record in records:
        media, duration = record.columns["media"], record.columns["duration"]
        source = MediaRef(media, sha256_of(calls.release / media))
        view = settings.view(source, duration, sound_s=settings.sound_s)
        asks.append(calls.posed("omni", "train/answer", view, prompt=_prompt(record)))
    return asks


def _settled(
    records: Sequence[Record], responses: Sequence[str], calls: Calls
) -> list[tuple[str, str]]:
    """The kind of each record's target, and its text."""
    targets = [("gold", record.target) for record in records]
    asks: dict[int, Ask] = {}
    for place, (record, response) in enumerate(zip(records, responses, strict=True)):
        if is_right(response, record.columns):
            targets[place] = "own", response
        elif response:
            values = {"prompt": _prompt(record), "answer": record.columns["answer"]}
            asks[place] = calls.posed(
                "text", "train/correct", None, Corrected, response=response, **values
            )
    replies = calls.replies("correct", list(asks.values()))
    outcomes = {place: outcome_of(replies[ask.key], Corrected, None) for place, ask in asks.items()}
    refuse_mostly_invalid(Receipt.of(asks[place], each) for place, each in outcomes.items())
    for place, outcome in outcomes.items():
        if isinstance(outcome, Reject) or not is_right(outcome.response, records[place].columns):
            continue
        # A model must not learn to speak of a reference that it will never be given.
        known = f"{responses[place]} {records[place].columns['answer']}".lower()
        if all(word.lower() in known for word in _OWNS_UP.findall(outcome.response)):
            targets[place] = "corrected", outcome.response
    return targets


def _prompt(record: Record) -> str:
    return record.chat.messages[-2].text


def _spoken(reply: Reply) -> str:
    """Empty for a response that was cut off, which would teach a model to stop mid-sentence."""
    with suppress(Invalid):
        return "" if reply.finish_reason == "length" else spoken_part(reply.text or "")
    return ""


def _retargeted(record: Record, target: tuple[str, str]) -> dict[str, Any]:
    kind, text = target
    answer = {"role": "assistant", "content": [{"type": "text", "text": text}]}
    messages = [*record.columns["messages"][:-1], answer]
    return {**record.columns, "messages": messages, "target": kind}
