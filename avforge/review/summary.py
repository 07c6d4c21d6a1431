"""What the verdicts say of a benchmark: error rates, agreement, and the trend."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeAlias

from avforge.core.journal import Journal
from avforge.core.verdict import Outcome, Verdict, Viewing
from avforge.core.workspace import Workspace
from avforge.tasks.verdicts import latest

Case: TypeAlias = Sequence[Verdict]
"""Every reviewer's verdict on one form of one item."""

_Z = 1.959964


@dataclass(frozen=True, slots=True)
class Rate:
    """With Wilson's 95% interval, which unlike a bootstrap's has a width at 0 of 32."""

    faulty: int
    judged: int
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, faulty: int, judged: int) -> "Rate":
        share, pull = faulty / judged, _Z**2 / judged
        middle = (share + pull / 2) / (1 + pull)
        reach = _Z * math.sqrt((share * (1 - share) + pull / 4) / judged) / (1 + pull)
        return cls(faulty, judged, share, max(0.0, middle - reach), min(1.0, middle + reach))

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True, slots=True)
class Tally:
    release: str
    rate: Rate
    invalid: int
    wrong: int
    corrected: int


@dataclass(frozen=True, slots=True)
class Agreement:
    items: int
    """Those that two or more reviewers have judged."""
    observed: float
    alpha: float | None
    """Krippendorff's. None if nobody ever said anything else."""


@dataclass(frozen=True, slots=True)
class Opened:
    release: str
    reviewer: str
    blind: bool
    items: int


@dataclass(frozen=True, slots=True)
class Summary:
    categories: Mapping[str, Tally]
    """Each category's last review, up to this release. Sources and kinds are of the same items."""
    sources: Mapping[str, Rate]
    error_kinds: Mapping[str, Rate]
    agreement: Mapping[str, Agreement]
    trend: Mapping[str, Mapping[str, Rate]]
    """By release, and then by category or `all`."""
    reviewers: Mapping[str, int]
    test_items_opened: Sequence[Opened]

    def tables(self) -> dict[str, list[dict[str, object]]]:
        """For a terminal or the Prefect UI."""

        def rated(rate: Rate) -> dict[str, object]:
            return {"judged": rate.judged, "faulty": rate.faulty, "rate (95%)": str(rate)}

        columns = [*self.categories, "all"]
        found: dict[str, list[dict[str, object]]] = {
            "by category": [
                {"category": name, "release": t.release, **rated(t.rate)}
                | {"invalid": t.invalid, "wrong": t.wrong, "corrected": t.corrected}
                for name, t in self.categories.items()
            ],
            "by source": [{"source": name, **rated(rate)} for name, rate in self.sources.items()],
            "by error kind": [{"kind": k, **rated(rate)} for k, rate in self.error_kinds.items()],
            "agreement": [
                {"on": on, "items": each.items, "agree": f"{each.observed:.0%}"}
                | {"alpha": "-" if each.alpha is None else f"{each.alpha:.2f}"}
                for on, each in self.agreement.items()
            ],
            "trend": [
                {"release": version}
                | {n: f"{row[n].faulty}/{row[n].judged}" if n in row else "-" for n in columns}
                | {"rate (95%)": str(row["all"])}
                for version, row in self.trend.items()
            ],
            "test items opened": [
                {"release": each.release, "reviewer": each.reviewer, "items": each.items}
                | {"answers": "hidden" if each.blind else "shown"}
                for each in self.test_items_opened
            ],
        }
        return {name: rows for name, rows in found.items() if rows}


def summarise(workspace: Workspace, version: str) -> Summary:
    """An item is faulty if any reviewer found it so. Unsure verdicts count for nothing."""
    journal = Journal(workspace.verdicts, Verdict).read()
    given = [each for each in journal if _order(each.release) <= _order(version)]
    trend: dict[str, dict[str, Rate]] = {}
    last: dict[str, list[Case]] = {}
    for release in sorted({each.release for each in given}, key=_order):
        if cases := _cases(each for each in given if each.release == release):
            by_category = _by(cases, attrgetter("category"))
            trend[release] = {name: _rate(each) for name, each in by_category.items()}
            trend[release]["all"] = _rate(cases)
            last |= by_category
    current = [case for cases in last.values() for case in cases]
    kinds = Counter(
        kind for case in current for kind in {k for v in case if v.finds_fault for k in v.errors}
    )
    every = _cases(given)
    agreement = {
        "validity": _agreement([[v.valid for v in case] for case in every]),
        "reference": _agreement([[v.correct for v in case] for case in every]),
    }
    return Summary(
        {name: _tally(cases) for name, cases in last.items()},
        {name: _rate(each) for name, each in sorted(_by(current, attrgetter("dataset")).items())},
        {kind: Rate.of(count, len(current)) for kind, count in kinds.most_common()},
        {on: found for on, found in agreement.items() if found},
        trend,
        dict(Counter(verdict.reviewer for case in every for verdict in case).most_common()),
        _opened(workspace),
    )


def _order(version: str) -> tuple[int, str]:
    return len(version), version


def _cases(verdicts: Iterable[Verdict]) -> list[Case]:
    cases: dict[tuple[str, str, str], list[Verdict]] = defaultdict(list)
    for verdict in latest(verdicts):
        if verdict.outcome != "unsure":
            cases[verdict.item, verdict.posed, verdict.answer].append(verdict)
    return list(cases.values())


def _by(cases: Iterable[Case], key: Callable[[Verdict], str]) -> dict[str, list[Case]]:
    kinds = defaultdict(list)
    for case in cases:
        kinds[key(case[0])].append(case)
    return kinds


def _rate(cases: Sequence[Case]) -> Rate:
    return Rate.of(sum(any(v.finds_fault for v in case) for case in cases), len(cases))


def _tally(cases: Sequence[Case]) -> Tally:
    grave: tuple[Outcome, ...] = "invalid", "wrong", "corrected"
    said = ({verdict.outcome for verdict in case} for case in cases)
    gravest = Counter(next((each for each in grave if each in found), None) for found in said)
    return Tally(cases[0][0].release, _rate(cases), *(gravest[each] for each in grave))


def _agreement(votes: Iterable[Sequence[bool | None]]) -> Agreement | None:
    """Krippendorff's alpha allows any number of reviewers, and items that only some have seen."""
    counts = ((each.count(True), each.count(False)) for each in votes)
    if not (shared := [(yes, no) for yes, no in counts if yes + no > 1]):
        return None
    yeses, noes = map(sum, zip(*shared, strict=True))
    total = yeses + noes
    observed = sum(2 * yes * no / (yes + no - 1) for yes, no in shared) / total
    expected = 2 * yeses * noes / (total * (total - 1))
    return Agreement(len(shared), 1 - observed, 1 - observed / expected if expected else None)


def _opened(workspace: Workspace) -> list[Opened]:
    items: dict[tuple[str, str, bool], set[str]] = defaultdict(set)
    for each in Journal(workspace.test_viewings, Viewing).read():
        items[each.release, each.reviewer, each.blind].update(each.items)
    return [Opened(*who, len(ids)) for who, ids in sorted(items.items())]
