"""Each response, read and graded by its category."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from avforge.categories import Category
from avforge.categories.category import Row
from avforge.scoring.intervals import Estimate, Table, estimates, macro_estimate, stratified
from avforge.scoring.strata import Stratum
from avforge.tasks.evaluation.exam import Paper

MISSING = "missing"


@dataclass(frozen=True, slots=True)
class Summary:
    metrics: dict[str, Estimate]
    breakdowns: dict[str, dict[str, Estimate]]
    """The primary metric in each stratum."""


@dataclass(frozen=True)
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

    @cached_property
    def strata(self) -> dict[str, list[Stratum | None]]:
        """Each item's place in each breakdown."""
        placed = list(map(self.paper.category.strata, self.paper.answers, self.paper.rows))
        names = dict.fromkeys(by for item in placed for by in item)
        return {by: [item.get(by) for item in placed] for by in names}

    def by_stratum(self, by: str | None, values: Table) -> dict[str, Table]:
        """The items' values in each stratum of a breakdown, with NaN for those outside it."""
        strata = self.strata.get(by or "", [])
        columns = stratified(values, [each.name if each else None for each in strata])
        order = sorted({(each.rank, each.name) for each in strata if each})
        return {name: columns[name] for _, name in order}

    def primary_on(self, paper: Paper) -> Table:
        """Lined up with another's items, to be compared with them. NaN for those not here."""
        by_id = dict(zip((row["id"] for row in self.paper.rows), self.primary, strict=True))
        return np.array([by_id.get(row["id"], np.nan) for row in paper.rows])

    def summary(self) -> Summary:
        category, groups = self.paper.category, self.paper.groups
        valid = np.array([fault is None for fault in self.faults], dtype=float)
        parts = {by: self.by_stratum(by, self.primary) for by in self.strata}
        columns = [column for strata in parts.values() for column in strata.values()]
        found = iter(estimates(np.column_stack([valid, self.values, *columns]), groups))
        metrics = {name: next(found) for name in ("valid_rate", *category.metrics)}
        if strata := parts.get(category.macro_over or ""):
            table = np.column_stack([*strata.values()])
            metrics[f"macro_{category.primary}"] = macro_estimate(table, groups)
        return Summary(metrics, {by: {name: next(found) for name in parts[by]} for by in parts})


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
