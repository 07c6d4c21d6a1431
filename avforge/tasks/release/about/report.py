"""`report.html`: a release at a glance."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from avforge.core.audit import Finding
from avforge.core.item import SPLITS, Tally
from avforge.core.release import REJECTED
from avforge.gates.blind.judging import BASELINES, complaints, remarks, summary
from avforge.pages.layout import estimate, figure, grid, legend, page, table, tag
from avforge.pages.plots import Axis, histogram, intervals
from avforge.scoring.intervals import Estimate
from avforge.tasks.parquet import read_table
from avforge.tasks.release.about.census import Facts
from avforge.tasks.release.about.samples import samples
from avforge.tasks.release.shelf import Shelf

_PARTS = "train", "held out"


def report(facts: Facts, shelf: Shelf) -> str:
    release = facts.release
    shown = [
        (tag("h3", name), tag("div", samples(shelf, name), class_="samples"))
        for name in release.counts
    ]
    return page(
        f"{release.name} {release.version}",
        " ".join([facts.description, *release.changes]),
        {
            "Items": list(_items(facts)),
            "Audit": list(_audit(facts)),
            "Durations and answers": list(_plots(facts)),
            "Splits": [_splits(facts)],
            "Funnel": list(_funnel(facts.release.funnel, shelf)),
            "Samples": [block for blocks in shown for block in blocks],
        },
    )


def _items(facts: Facts) -> Iterator[str]:
    total = sum(each.items for each in facts.censuses.values())
    yield tag("p", f"{total:,} items. Durations are of the released clips.")
    yield table(
        ("category", "items", "median, s", "95th percentile, s", "structure"),
        (
            (name, each.items, f"{each.median_s:.1f}", f"{each.p95_s:.1f}", each.structure)
            for name, each in facts.censuses.items()
        ),
        text=True,
    )


def _audit(facts: Facts) -> Iterator[str]:
    audit = facts.audit
    yield tag(
        "p",
        tag("b", summary(audit), " "),
        "Each baseline is fitted on some groups, and scored on validation and test items of "
        "others. Its 95% interval resamples groups, and the dashed line is its ceiling. ",
        "" if audit.leaks else "The splits share no group, original video, clip or filler.",
    )
    untested = [f"{name} is not fully tested: {why}." for name, why in audit.untested.items()]
    if said := [*complaints(audit), *remarks(audit), *untested]:
        yield tag("ul", *(tag("li", each) for each in said))
    panels: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in audit.findings:
        panels[finding.category, finding.metric].append(finding)
    if not panels:
        return
    yield grid(
        figure(
            category,
            intervals({f.baseline: [_estimate(f)] for f in found}, Axis(), mark=found[0].ceiling),
            metric + " (advisory)" * found[0].advisory,
        )
        for (category, metric), found in panels.items()
    )
    rows: list[Sequence[object] | str] = []
    for (category, metric), found in panels.items():
        rows.append(f"{category}, {metric}")
        rows += [
            (
                f.baseline,
                BASELINES[f.baseline][0],
                estimate(_estimate(f)),
                f.items,
                f.groups,
                f.standing,
            )
            for f in found
        ]
    header = "baseline", "guesses", "score", "items", "groups", "standing"
    yield tag("details", tag("summary", "All figures"), table(header, rows, text=True))


def _estimate(finding: Finding) -> Estimate:
    return Estimate(finding.score, finding.low, finding.high, finding.items)


def _plots(facts: Facts) -> Iterator[str]:
    censuses = facts.censuses.items()
    yield tag("h3", "Clip durations")
    yield grid(
        figure(name, histogram([each.durations], Axis(0, each.longest_bin_s, "seconds")))
        for name, each in censuses
    )
    if placed := {name: each.positions for name, each in censuses if each.positions}:
        yield tag("h3", "Where the answers lie in their clips")
        yield legend(_PARTS)
        yield grid(
            figure(
                name, histogram([by.get(p, ()) for p in _PARTS], Axis(title="share of the clip"))
            )
            for name, by in placed.items()
        )


def _splits(facts: Facts) -> str:
    rows: list[Sequence[object] | str] = []
    for name, census in facts.censuses.items():
        totals: dict[str, Mapping[Any, int]] = {
            "all items": facts.release.counts[name],
            "groups": census.groups,
        }
        rows.append(name)
        rows += [
            (label, *(counts.get(split, 0) for split in SPLITS))
            for label, counts in (*census.datasets.items(), *totals.items())
        ]
    return table(("source", *SPLITS), rows)


def _funnel(funnel: Sequence[Tally], shelf: Shelf) -> Iterator[str]:
    if not funnel:
        return
    keys = ["category", "stage", "reason"]
    counted = read_table(shelf.file(REJECTED), keys).group_by(keys).aggregate([([], "count_all")])
    reasons: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for row in sorted(counted.to_pylist(), key=lambda row: (-row["count_all"], row["reason"])):
        reasons[row["category"], row["stage"]].append(f"{row['count_all']:,} {row['reason']}")
    stages: dict[str | None, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for tally in funnel:
        stages[tally.category][tally.stage].update(entered=tally.entered, kept=tally.kept)
    rows: list[Sequence[object] | str] = []
    for category, sums in stages.items():
        rows.append(category or "sources")
        rows += [
            (stage, each["entered"], each["kept"], ", ".join(reasons[category, stage]))
            for stage, each in sums.items()
            if reasons[category, stage] or stage in ("convert", "probe", "propose", "render")
        ]
    yield tag(
        "p",
        "The first stage counts rows, the second videos, and the rest candidates, each of which "
        f"can give several items. {REJECTED} has every rejection.",
    )
    yield table(("stage", "in", "kept", "rejected"), rows, text=True)
