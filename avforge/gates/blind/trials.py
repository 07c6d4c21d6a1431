"""Fits each baseline on some groups, and scores it on others with the category's own metrics."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from avforge.categories import Category
from avforge.core.audit import AuditSettings, Finding
from avforge.gates.blind.baseline import Baseline, Case
from avforge.gates.blind.classifiers import classifier_baselines
from avforge.gates.blind.timing import time_baselines
from avforge.gates.blind.wording import text_baselines
from avforge.scoring.intervals import Table, estimates
from avforge.scoring.significance import p_above

_FOLDS = 4


def try_baselines(
    category: Category[Any], train: Sequence[Case], scored: Sequence[Case], settings: AuditSettings
) -> Iterator[Finding]:
    """`train` is in an order of which any first part is a fair sample."""
    held_out = {case.group for case in scored}
    train = [case for case in train if case.group not in held_out]
    ceiling = settings.ceiling
    if category.labels:
        ceiling = round(1 / len(category.labels) + settings.label_margin, 6)
    for baseline in (
        *time_baselines(category, scored),
        *text_baselines(category),
        *classifier_baselines(category),
    ):
        asked = list(filter(baseline.applies, scored))
        known = list(filter(baseline.applies, train))[: baseline.most_known]
        if fits := dict(_fits(baseline, known, asked)):
            yield from _findings(category, baseline, asked, fits, ceiling)


def _fits(
    baseline: Baseline, train: Sequence[Case], asked: Sequence[Case]
) -> Iterator[tuple[str, Sequence[Any]]]:
    """Held-out items are chosen otherwise than train's, so they may have shortcuts of their own."""
    if train and asked:
        yield "train", baseline.guess(train, asked)
    groups = {group: place % _FOLDS for place, group in enumerate(sorted({c.group for c in asked}))}
    if len(groups) > 1:
        folds = [groups[case.group] for case in asked]
        guesses = {}
        for fold in set(folds):
            known = [case for case, other in zip(asked, folds, strict=True) if other != fold]
            hidden = [case for case, other in zip(asked, folds, strict=True) if other == fold]
            guesses[fold] = iter(baseline.guess(known[: baseline.most_known], hidden))
        yield "other groups", [next(guesses[fold]) for fold in folds]


def _findings(
    category: Category[Any],
    baseline: Baseline,
    asked: Sequence[Case],
    fits: dict[str, Sequence[Any]],
    ceiling: float,
) -> Iterator[Finding]:
    answers, groups = [case.answer for case in asked], [case.group for case in asked]
    graded = {name: category.grade_all(answers, guesses) for name, guesses in fits.items()}
    for metric in baseline.metrics:
        column = category.metrics.index(metric)
        scores: dict[str, Table] = {name: table[:, column] for name, table in graded.items()}
        best = max(scores, key=lambda name: float(scores[name].mean()))
        [found] = estimates(scores[best][:, np.newaxis], groups)
        low, high = (None if edge is None else round(edge, 4) for edge in (found.low, found.high))
        yield Finding(
            category=category.name,
            baseline=baseline.name,
            metric=metric,
            score=round(float(scores[best].mean()), 4),
            low=low,
            high=high,
            items=len(asked),
            groups=len(set(groups)),
            fitted_on=best,
            ceiling=ceiling,
            # Taking the better fit is a second test.
            p=min(1.0, len(fits) * p_above(scores[best], groups, ceiling)),
            advisory=metric in category.advisory,
        )
