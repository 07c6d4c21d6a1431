"""The plots of the evaluation report. Each function gives the blocks of one section."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from markupsafe import Markup

from avforge.pages.layout import figure, grid, legend, tag
from avforge.pages.plots import Axis, Point, intervals, lines, parity, scatter
from avforge.scoring.intervals import PAIRED_RESAMPLES, Estimate
from avforge.scoring.matching import reaches
from avforge.tasks.evaluation.entrants import Entrant
from avforge.tasks.evaluation.exam import Exam
from avforge.tasks.evaluation.marking import Marks

_TOLERANCES = [step / 10 for step in range(101)]


def perturbations(entrants: Sequence[Entrant]) -> list[Markup]:
    runs = {each.name: each.run.effects for each in entrants if each.run and each.run.effects}
    if not runs:
        return []
    changes = [e.change for run in runs.values() for row in run.values() for e in row.values()]
    ends = [end for c in changes for end in (c.low, c.value, c.high) if end is not None]
    # One scale for every category, so that they can be compared by eye.
    axis = Axis(math.floor(min(*ends, -0.1) * 10) / 10, math.ceil(max(*ends, 0.1) * 10) / 10)
    plots = []
    for name in dict.fromkeys(name for run in runs.values() for name in run):
        found = [run.get(name, {}) for run in runs.values()]
        metrics = {condition: e.metric for each in found for condition, e in each.items()}
        rows = {c: [each[c].change if c in each else None for each in found] for c in metrics}
        plots.append(figure(name, intervals(rows, axis, mark=0), next(iter(metrics.values()))))
    note = (
        "The change from the same model's score with the full input, on the validation split. "
        f"Intervals are 95%, from {PAIRED_RESAMPLES:,} paired resamples of whole groups."
    )
    return [tag("p", note), legend(runs), grid(plots)]


def tolerance(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    plots, axes = [], (Axis(0, 10, "tolerance (s)"), Axis(title="accuracy"))
    for name, paper in exam.papers.items():
        marked = [each.scores.marks.get(name) for each in entrants]
        for metric in paper.category.errors if any(marked) else ():
            curves = [_curve(marks.column(metric).tolist()) if marks else [] for marks in marked]
            plots.append(figure(name, lines(curves, *axes)))
    note = "The share of all items that were answered within each tolerance, invalid ones included."
    return [tag("p", note), legend(each.name for each in entrants), grid(plots)] if plots else []


def _curve(errors: Sequence[float]) -> list[Point]:
    return [(t, sum(reaches(t, error) for error in errors) / len(errors)) for t in _TOLERANCES]


def text_against_time(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    blocks = []
    for name, paper in exam.papers.items():
        marked = {e.name: marks for e in entrants if (marks := e.scores.marks.get(name))}
        if marked and paper.category.time_and_text:
            time, text, by = paper.category.time_and_text
            kinds = list(strata_of(entrants, name, by))
            plots = (_cloud(who, marks, time, text, by, kinds) for who, marks in marked.items())
            blocks += [tag("h3", name), legend(kinds), grid(plots)]
    note = "Each dot is an item. At the upper left a model has the right words at the wrong time."
    return [tag("p", note), *blocks] if blocks else []


def _cloud(title: str, marks: Marks, time: str, text: str, by: str, kinds: Sequence[str]) -> Markup:
    points = list(zip(marks.column(time).tolist(), marks.column(text).tolist(), strict=True))
    series: dict[str | None, list[Point]] = {kind: [] for kind in (*kinds, None)}
    for point, stratum in zip_longest(points, marks.strata.get(by, ())):
        series[stratum.name if stratum else None].append(point)
    misplaced = sum(reaches(words, 0.5) and not reaches(overlap, 0.5) for overlap, words in points)
    plot = scatter([*series.values()], Axis(title=time), Axis(title=text), mark=(0.5, 0.5))
    return figure(title, plot, f"{misplaced:,} of {len(points):,} at the upper left")


def rivals(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    plots = []
    for name, paper in exam.papers.items():
        if paper.category.rivals:
            by, one, other = paper.category.rivals
            if {one, other} <= (strata := strata_of(entrants, name, by)).keys():
                dots = list(map(_dot, strata[one], strata[other]))
                plot = parity(dots, Axis(title=one), Axis(title=other))
                plots.append(figure(name, plot, paper.category.primary))
    note = "Each dot is a run. On the diagonal it is as good at the one as at the other."
    return [tag("p", note), legend(each.name for each in entrants), grid(plots)] if plots else []


def _dot(x: Estimate | None, y: Estimate | None) -> Point | None:
    return (x.value, y.value) if x and y and x.value is not None and y.value is not None else None


def breakdowns(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    blocks = []
    for name, paper in exam.papers.items():
        summaries = [s[name] for each in entrants if name in (s := each.scores.summaries)]
        plots = []
        for by in dict.fromkeys(by for summary in summaries for by in summary.breakdowns):
            if len(strata := strata_of(entrants, name, by)) > 1:
                rows = {f"{label} ({_most(found):,})": found for label, found in strata.items()}
                plots.append(figure(f"by {by}", intervals(rows, Axis()), paper.category.primary))
        if plots:
            blocks += [tag("h3", name), legend(each.name for each in entrants), grid(plots)]
    note = "The primary metric in each stratum, with its 95% interval. Items are in brackets."
    return [tag("p", note), *blocks] if blocks else []


def strata_of(entrants: Sequence[Entrant], name: str, by: str) -> dict[str, list[Estimate | None]]:
    """Each entrant's score in each stratum of one breakdown."""
    summaries = (each.scores.summaries.get(name) for each in entrants)
    found = [summary.breakdowns.get(by, {}) if summary else {} for summary in summaries]
    # The fullest comes first, since it has the strata in their order.
    labels = dict.fromkeys(label for each in sorted(found, key=len, reverse=True) for label in each)
    return {label: [each.get(label) for each in found] for label in labels}


def _most(found: Sequence[Estimate | None]) -> int:
    return max(each.n for each in found if each)
