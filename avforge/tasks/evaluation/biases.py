"""What models lean towards: an answer, or one of two strata. Each function gives a section."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from avforge.pages.layout import estimate, table, tag
from avforge.scoring.intervals import Estimate, estimates, gap_estimate
from avforge.tasks.evaluation.entrants import Entrant
from avforge.tasks.evaluation.exam import Exam, Paper
from avforge.tasks.evaluation.marking import Marks


def answers_given(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    rows: list[Sequence[object] | str] = []
    for name, paper in exam.papers.items():
        marked = [each.scores.marks.get(name) for each in entrants]
        if (labels := paper.category.labels) and any(marked):
            rows.append(name)
            for label in labels:
                given = [_share(label, m.predictions, m.paper) if m else None for m in marked]
                right = _share(label, paper.answers, paper)
                rows.append([label, *map(estimate, (*given, right))])
    note = "The share of all items that got each answer. An invalid response gives none."
    header = ["", *(each.name for each in entrants), "right answers"]
    return [tag("p", note), table(header, rows)] if rows else []


def _share(label: object, answers: Sequence[Any], paper: Paper) -> Estimate:
    given = np.array([[answer == label] for answer in answers], dtype=float)
    return estimates(given, paper.groups)[0]


def gaps(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    rows: list[Sequence[object] | str] = []
    for name, paper in exam.papers.items():
        if not (contrast := paper.category.contrast):
            continue
        marked = (each.scores.marks.get(name) for each in entrants)
        found = [dict(_contrasted(marks, *contrast)) if marks else {} for marks in marked]
        if labels := dict.fromkeys(label for each in found for label in each):
            rows.append(f"{name}: {paper.category.primary} by {contrast[0]}")
            rows += [[label, *(estimate(each.get(label)) for each in found)] for label in labels]
    return [table(["", *(each.name for each in entrants)], rows)] if rows else []


def _contrasted(marks: Marks, by: str, one: str, other: str) -> Iterator[tuple[str, Estimate]]:
    """Each side's score and their gap, wherever both sides have items."""
    category, groups = marks.paper.category, marks.paper.groups
    parts = marks.by_stratum(category.macro_over, marks.primary) | {"all": marks.primary}
    for part, values in parts.items():
        held = marks.by_stratum(by, values)
        if all(side in held and not np.isnan(held[side]).all() for side in (one, other)):
            pair = np.column_stack([held[one], held[other]])
            labels = f"{part}, {one}", f"{part}, {other}", f"{part}, {one} less {other}"
            found = *estimates(pair, groups), gap_estimate(pair, groups)
            yield from zip(labels, found, strict=True)
