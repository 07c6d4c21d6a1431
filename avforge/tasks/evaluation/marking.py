"""Each response, read and graded by its category."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from avforge.categories import Category
from avforge.categories.category import Row
from avforge.scoring.intervals import Estimate, Table, estimates, macro_estimate, stratified
from avforge.tasks.evaluation.exam import Paper

MISSING = "missing"


@dataclass(frozen=True, slots=True)
class Summary:
    metrics: dict[str, Estimate]
    breakdowns: dict[str, dict[str, Estimate]]
    """The primary metric in each stratum."""


@dataclass(frozen=True, slots=True)
class Marks:
    """One category's results, item by item."""

    paper: Paper
    predictions: Sequence[Any]
    """None where the response is invalid."""
    faults: Sequence[str | None]
    values: Table

    def column(self, metric: str) -> Table:
        return self.values[:, self.paper.category.metrics.index(metric)]

    @property
    def primary(self) -> Table:
        return self.column(self.paper.category.primary)

    @property
    def breakdowns(self) -> dict[str, dict[str, Table]]:
        """The primary metric in each stratum, with NaN for the items outside it."""
        return dict(self._breakdowns())

    def summary(self) -> Summary:
        category, groups = self.paper.category, self.paper.groups
        valid = np.array([fault is None for fault in self.faults], dtype=float)
        parts = self.breakdowns
        columns = [column for strata in parts.values() for column in strata.values()]
        found = iter(estimates(np.column_stack([valid, self.values, *columns]), groups))
        metrics = {name: next(found) for name in ("valid_rate", *category.metrics)}
        if strata := parts.get(category.macro_over or ""):
            table = np.column_stack([*strata.values()])
            metrics[f"macro_{category.primary}"] = macro_estimate(table, groups)
        return Summary(metrics, {by: {name: next(found) for name in parts[by]} for by in parts})

    def _breakdowns(self) -> Iterator[tuple[str, dict[str, Table]]]:
        placed = list(map(self.paper.category.strata, self.paper.answers, self.paper.rows))
        for by in dict.fromkeys(by for item in placed for by in item):
            columns = stratified(self.primary, [p[by].name if by in p else None for p in placed])
            order = sorted({(item[by].rank, item[by].name) for item in placed if by in item})
            yield by, {name: columns[name] for _, name in order}


def mark(paper: Paper, responses: Sequence[str | None], *, empty: str = "empty") -> Marks:
    """None is a response that is missing. `empty` is the fault of one with no text."""
    category = paper.category
    read = [_read(category, *pair, empty) for pair in zip(responses, paper.rows, strict=True)]
    predictions, faults = zip(*read, strict=True)
    return Marks(paper, predictions, faults, category.grade_all(paper.answers, predictions))


def _read(
    category: Category[Any], response: str | None, row: Row, empty: str
) -> tuple[Any, str | None]:
    if not response:
        return None, MISSING if response is None else empty
    return category.interpret(response, row)
