"""What a report compares: runs of `evaluate` and `perturb`, prediction files, and people."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from avforge.core.errors import InputError
from avforge.core.item import Split
from avforge.tasks.evaluation.exam import Exam, Paper, open_exam
from avforge.tasks.evaluation.marking import Marks
from avforge.tasks.evaluation.predictions import read_predictions
from avforge.tasks.evaluation.runs import PREDICTIONS, RUN, Run
from avforge.tasks.evaluation.scores import Scores, score_exam

HUMAN = "human reference"


@dataclass(frozen=True, slots=True)
class Entrant:
    name: str
    scores: Scores
    run: Run | None = None


def load_entrants(
    release: Path, given: Sequence[Path], people: Sequence[Path], split: Split | None
) -> tuple[Exam, list[Entrant]]:
    """The split is by default the one that the runs are of, and test if any is."""
    if not given and not people:
        raise InputError("there is nothing to report: name a run's folder, or predictions")
    runs = [_run(path) for path in given]
    splits = [run.split if run else "test" for run in runs]
    split = split or ("test" if "test" in splits or not splits else splits[0])
    exam_of = cache(lambda each: open_exam(release, each))
    entrants: list[Entrant] = []
    for path, run in zip(given, runs, strict=True):
        exam = exam_of(run.split if run else split)
        if run and run.release.identity != exam.edition.identity:
            edition = f"{run.release.name} {run.release.version}"
            raise InputError(f"{path} is a run on another release, {edition}")
        if run and run.split != split and not run.effects:
            raise InputError(f"{path} is a run on {run.split}, and the report is of {split}")
        predictions = read_predictions(path / PREDICTIONS if run else path, exam)
        scores = score_exam(exam, predictions, answered_only=bool(run))
        name = run.name if run else path.stem
        rivals = [each for each in entrants if each.scores.split == scores.split]
        if any(each.name == name for each in rivals):
            name = f"{name} ({len(rivals) + 1})"
        entrants.append(Entrant(name, scores, run))
    if people:
        entrants.append(Entrant(HUMAN, _pooled(exam_of(split), people)))
    return exam_of(split), entrants


def _run(path: Path) -> Run | None:
    if not path.is_dir():
        return None
    if not (path / RUN).is_file():
        raise InputError(f"{path} is not the folder of a finished run: it has no {RUN}")
    return Run.read(path / RUN)


def _pooled(exam: Exam, files: Sequence[Path]) -> Scores:
    """Each answer counts once, so an item that two people answered counts twice."""
    each = [score_exam(exam, read_predictions(file, exam), answered_only=True) for file in files]
    pooled = {}
    for name, paper in exam.papers.items():
        if parts := [scores.marks[name] for scores in each if name in scores.marks]:
            rows = [row for part in parts for row in part.paper.rows]
            answers = [answer for part in parts for answer in part.paper.answers]
            pooled[name] = Marks(
                Paper(paper.category, rows, answers),
                [prediction for part in parts for prediction in part.predictions],
                [fault for part in parts for fault in part.faults],
                np.vstack([part.values for part in parts]),
            )
    return replace(each[0], strict=pooled, normalized=None)
