"""Puts an exam's questions to a model: in one call, or after a summary or captions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from avforge.categories.category import Row
from avforge.core.clock import Seconds, Span
from avforge.core.effects import Ask, View
from avforge.core.endpoint import Role
from avforge.core.errors import InputError
from avforge.core.footage import MediaRef
from avforge.core.state import Reply
from avforge.scoring.parsing import Invalid, spoken_part
from avforge.tasks.evaluation.calls import Calls
from avforge.tasks.evaluation.conditions import Condition, view_of
from avforge.tasks.evaluation.exam import Exam, Paper
from avforge.tasks.evaluation.setup import Setup

_SOUND_FILES = ".flac", ".wav", ".mp3", ".m4a", ".ogg", ".opus"
_CAPTION_S: Seconds = 30.0
_SHORTEST_CAPTION: Seconds = 0.5


@dataclass(frozen=True, slots=True)
class Question:
    """One item under one condition."""

    paper: Paper
    row: Row
    condition: Condition
    view: View | None
    captioned: tuple[View, ...] = ()
    role: Role = "omni"

    @property
    def given_s(self) -> Seconds:
        """Up to when the model gets every track that it gets at all."""
        if self.captioned:
            return float(self.row["duration"])
        return (self.view.heard_s or self.view.duration) if self.view else 0.0


def questions_of(exam: Exam, setup: Setup, condition: Condition) -> Iterator[Question]:
    """Leaves out the items that the condition does not apply to."""
    mode, seed = setup.options.mode, setup.project.manifest.seed
    for paper in exam.papers.values():
        for row in paper.rows:
            source, duration = exam.shelf.media(row), row["duration"]
            if not duration > 0:
                raise InputError(f"{exam.folder}: {row['id']} has no duration")
            has_picture = Path(source.id).suffix.lower() not in _SOUND_FILES
            if condition.needs_picture and not has_picture:
                continue
            if has_picture or mode == "end-to-end":
                how = condition, setup.interface, setup.models["omni"]
                view = view_of(source, duration, *how, seed=seed, has_picture=has_picture)
                yield Question(paper, row, condition, view)
            elif not condition.two_stage:
                parts = _parts(source, duration) if condition.sound else ()
                role: Role = "text" if mode == "reasoned" else "omni"
                yield Question(paper, row, condition, None, parts, role)


def answer(questions: Sequence[Question], calls: Calls) -> list[Reply]:
    """All first calls go out together, and then all second ones, so that no server idles."""
    parts = dict.fromkeys(part for question in questions for part in question.captioned)
    whole = dict.fromkeys(q.view for q in questions if q.condition.two_stage and q.view)
    captions = {view: calls.posed("omni", "evaluate/caption", view) for view in parts}
    summaries = {view: calls.posed("omni", "evaluate/summarise", view) for view in whole}
    first = calls.replies("describe", [*captions.values(), *summaries.values()])
    captioned = {view: _words(first[ask.key]) for view, ask in captions.items()}
    summarised = {view: _words(first[ask.key]) for view, ask in summaries.items()}
    asks = [_posed(question, calls, captioned, summarised) for question in questions]
    second = calls.replies("answer", asks)
    return [second[ask.key] for ask in asks]


def _posed(
    question: Question, calls: Calls, captions: Mapping[View, str], summaries: Mapping[View, str]
) -> Ask:
    category, row, view = question.paper.category, question.row, question.view
    return calls.posed(
        question.role,
        "evaluate/question",
        view,
        question=category.posed(row),
        response_format=row.get("response_format") or category.response_format,
        summary=summaries[view] if view and question.condition.two_stage else "",
        captions=[
            {"start": _clock(part.span.start), "end": _clock(part.span.end), "text": captions[part]}
            for part in question.captioned
        ],
    )


def _parts(source: MediaRef, duration: Seconds) -> tuple[View, ...]:
    count = max(1, int((duration - _SHORTEST_CAPTION) // _CAPTION_S) + 1)
    spans = (Span(n * _CAPTION_S, min((n + 1) * _CAPTION_S, duration)) for n in range(count))
    return tuple(View(source, span, span.length) for span in spans)


def _words(reply: Reply) -> str:
    with suppress(Invalid):
        return " ".join(spoken_part(reply.text or "").split())
    return ""


def _clock(time: Seconds) -> str:
    minutes, seconds = divmod(round(time), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"
