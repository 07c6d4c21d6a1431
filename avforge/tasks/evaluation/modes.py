"""The ways to put a recording to one model, compared: VoiceGiraffe's Figure 4 and Table 3."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np
from markupsafe import Markup

from avforge.pages.layout import estimate, figure, grid, legend, table, tag
from avforge.pages.plots import Axis, intervals
from avforge.scoring.intervals import PAIRED_RESAMPLES, Estimate, estimates
from avforge.tasks.evaluation.entrants import Entrant
from avforge.tasks.evaluation.exam import Exam
from avforge.tasks.evaluation.marking import Marks
from avforge.tasks.evaluation.runs import Run

_BASELINE = "cascaded"
_MEAN = "mean of models"


def compared(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    blocks = []
    for name, paper in exam.papers.items():
        models = _by_model(entrants, name) if paper.category.material == "recording" else {}
        modes = list(dict.fromkeys(mode for runs in models.values() for mode in runs))
        if len(modes) > 1:
            plot = figure(name, intervals(_scores(models, modes), Axis()), paper.category.primary)
            blocks += [legend(modes), grid([plot]), *_gains(models, paper.category.tabled)]
    return blocks


def _by_model(entrants: Sequence[Entrant], category: str) -> dict[str, dict[str, Marks]]:
    """Of a model's runs in one mode, the first."""
    models: dict[str, dict[str, Marks]] = defaultdict(dict)
    for each in entrants:
        if (run := each.run) and (marks := each.scores.marks.get(category)):
            mode = f"reasoned by {_model(run, 'text')}" if "text" in run.models else run.mode
            models[_model(run, "omni")].setdefault(mode, marks)
    return models


def _model(run: Run, role: str) -> str:
    entry = run.models[role]
    return f"{entry['model'].rpartition('/')[2]} {entry['revision']}".strip()


def _scores(
    models: Mapping[str, Mapping[str, Marks]], modes: Sequence[str]
) -> dict[str, list[Estimate | None]]:
    """The mean is of the models that were run in every mode, so that its dots compare."""
    rows = {
        model: [_score(runs[mode]) if mode in runs else None for mode in modes]
        for model, runs in models.items()
    }
    if len(whole := [runs for runs in models.values() if len(runs) == len(modes)]) > 1:
        means = (fmean(runs[mode].primary.mean() for runs in whole) for mode in modes)
        rows[_MEAN] = [Estimate(mean, None, None, len(whole)) for mean in means]
    return rows


def _score(marks: Marks) -> Estimate:
    return estimates(marks.primary[:, None], marks.paper.groups)[0]


def _gains(models: Mapping[str, Mapping[str, Marks]], breakdowns: Sequence[str]) -> list[Markup]:
    changes = {
        f"{model}, {mode}": dict(_changes(runs[_BASELINE], marks, breakdowns))
        for model, runs in models.items()
        for mode, marks in runs.items()
        if mode != _BASELINE and _BASELINE in runs
    }
    parts = dict.fromkeys(part for each in changes.values() for part in each)
    rows = [[part, *(estimate(each.get(part)) for each in changes.values())] for part in parts]
    note = (
        f"The gain over the same model's {_BASELINE} run, on the items that both were asked. "
        f"Intervals are 95%, from {PAIRED_RESAMPLES:,} paired resamples of whole groups."
    )
    return [tag("p", note), table(["", *changes], rows)] if changes else []


def _changes(
    base: Marks, marks: Marks, breakdowns: Sequence[str]
) -> Iterator[tuple[str, Estimate]]:
    gain = marks.primary_on(base.paper) - base.primary
    parts = {name: each for by in breakdowns for name, each in base.by_stratum(by, gain).items()}
    columns = np.column_stack([*parts.values(), gain])
    found = estimates(columns, base.paper.groups, PAIRED_RESAMPLES)
    return zip([*parts, "all"], found, strict=True)
