"""Evaluates a model on a release, with the full input and under perturbations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from avforge.core.clock import MILLISECOND
from avforge.core.hashing import digest
from avforge.core.item import Split
from avforge.core.schema import parse_section
from avforge.models.costs import Cost
from avforge.scoring.intervals import PAIRED_RESAMPLES, estimates
from avforge.tasks.asking.rounds import Asker
from avforge.tasks.evaluation.answering import Question, answer, questions_of
from avforge.tasks.evaluation.calls import Calls
from avforge.tasks.evaluation.conditions import FULL, Condition
from avforge.tasks.evaluation.exam import Exam, Paper, open_exam
from avforge.tasks.evaluation.normalizing import normalize
from avforge.tasks.evaluation.predictions import Prediction
from avforge.tasks.evaluation.runs import RUN, Effect, Outside, Run, write_predictions
from avforge.tasks.evaluation.scores import Scores, score_exam
from avforge.tasks.evaluation.setup import Options, Setup, load_setup, slug
from avforge.tasks.scheduling import Scheduler


@dataclass(frozen=True, slots=True)
class Evaluated:
    folder: Path
    run: Run
    scores: Scores
    """With the full input."""
    spent: Mapping[str, Cost]
    """By stage, on the calls that were not stored already."""

    def as_dict(self) -> dict[str, Any]:
        return self.scores.as_dict() | {"run": self.run, "spent": self.spent, "folder": self.folder}


def prepare(release: Path, split: Split, given: Options | Mapping[str, Any]) -> tuple[Exam, Setup]:
    """Refuses bad input, and starts nothing."""
    options = parse_section(Options, given, file=Path("evaluate"))
    exam = open_exam(release, split, options.only)
    if options.limit:
        papers = {name: _sample(paper, options.limit) for name, paper in exam.papers.items()}
        exam = replace(exam, papers=papers)
    return exam, load_setup(exam.folder, options)


def evaluate(
    exam: Exam, setup: Setup, scheduler: Scheduler, perturbations: Sequence[Condition] = ()
) -> Evaluated:
    """Run again, it repeats no finished call. The caller claims the workspace."""
    questions = [q for each in (FULL, *perturbations) for q in questions_of(exam, setup, each)]
    with closing(Asker(setup.project, scheduler)) as asker:
        calls = Calls(exam.folder, asker)
        replies = answer(questions, calls)
        responses = [reply.text or "" for reply in replies]
        reworded: Sequence[str | None] = [None] * len(responses)
        if "normalizer" in setup.models:
            said = zip(questions, responses, strict=True)
            reworded = normalize([(q.paper.category, q.row, text) for q, text in said], calls)

    predictions: dict[Condition, dict[str, Prediction]] = {}
    for question, prediction in zip(questions, map(Prediction, responses, reworded), strict=True):
        predictions.setdefault(question.condition, {})[question.row["id"]] = prediction
    folder, scores = setup.options.out or _folder(exam, setup, perturbations), {}
    # The record of the run goes first and returns last, so no folder mixes two runs unseen.
    (folder / RUN).unlink(missing_ok=True)
    for condition, given in predictions.items():
        scores[condition] = score_exam(exam, given, answered_only=True)
        place = folder if condition == FULL else folder / condition.name
        write_predictions(place, given, exam.edition)
        scores[condition].save(place)

    full, count = scores.pop(FULL), len(predictions[FULL])
    used = {"omni", "normalizer", *(question.role for question in questions)}
    run = Run(
        name=setup.name,
        release=exam.edition,
        split=exam.split,
        models={role: e.model_dump() for role, e in setup.models.items() if role in used},
        checked=setup.models["omni"].check,
        profile=setup.interface.model_dump() | {"transport": setup.models["omni"].transport},
        mode=setup.options.mode,
        outside=dict(_outside(exam, questions[:count])),
        cut_off=sum(reply.finish_reason == "length" for reply in replies[:count]),
        effects=dict(_effects(full, scores)),
    )
    run.write(folder / RUN)
    return Evaluated(folder, run, full, asker.spent)


def _sample(paper: Paper, count: int) -> Paper:
    """The same items for every model, and more of the same for a higher limit."""
    order = sorted(range(len(paper.rows)), key=lambda place: digest(paper.rows[place]["id"]))
    return paper.picked(sorted(order[:count]))


def _folder(exam: Exam, setup: Setup, perturbations: Sequence[Condition]) -> Path:
    """Runs that differ in anything that changes a score do not overwrite each other."""
    edition, options, models = exam.edition, setup.options, setup.models.items()
    asked = [(role, e.setup, e.model_dump(), e.transport) for role, e in models]
    how = asked, setup.interface, options.mode, setup.project.prompts.overrides
    perturbed = sorted(each.name for each in perturbations), setup.project.manifest.seed
    key = digest(edition.identity, how, perturbed, list(exam.papers), options.limit)[:6]
    run = f"{slug(setup.name)}-{'perturbed' if perturbations else exam.split}-{key}"
    release = slug(f"{edition.name}-{edition.version}")
    return setup.project.workspace.root / "evaluations" / release / run


def _outside(exam: Exam, questions: Sequence[Question]) -> Iterator[tuple[str, Outside]]:
    given = {question.row["id"]: question.given_s for question in questions}
    for name, paper in exam.papers.items():
        wholly = partly = 0
        for row, reference in zip(paper.rows, paper.answers, strict=True):
            spans, end = paper.category.evidence(reference, row), given[row["id"]]
            if end < row["duration"] and any(span.end > end + MILLISECOND for span in spans):
                unseen = all(span.start >= end for span in spans)
                wholly, partly = wholly + unseen, partly + (not unseen)
        yield name, Outside(wholly, partly)


def _effects(
    full: Scores, others: Mapping[Condition, Scores]
) -> Iterator[tuple[str, dict[str, Effect]]]:
    for name, marks in full.marks.items():
        scored = {c.name: each.marks[name] for c, each in others.items() if name in each.marks}
        if not scored:
            continue
        columns = [each.primary_on(marks.paper) for each in scored.values()]
        differences = np.array(columns).T - marks.primary[:, None]
        changes = estimates(differences, marks.paper.groups, PAIRED_RESAMPLES)
        metric = marks.paper.category.primary
        yield (
            name,
            {
                condition: Effect(metric, float(each.primary.mean()), change)
                for (condition, each), change in zip(scored.items(), changes, strict=True)
            },
        )
