"""One HTML page that compares runs on a release."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from markupsafe import Markup

from avforge.core.audit import Audit, Finding
from avforge.core.files import write_durably
from avforge.core.item import Split
from avforge.core.release import AUDIT
from avforge.pages.layout import estimate, page, table, tag
from avforge.scoring.intervals import RESAMPLES, Estimate
from avforge.tasks.evaluation import biases, figures, modes
from avforge.tasks.evaluation.entrants import HUMAN, Entrant, load_entrants
from avforge.tasks.evaluation.exam import Exam
from avforge.tasks.evaluation.runs import Run


def write_report(
    release: Path,
    runs: Sequence[Path],
    out: Path,
    *,
    human: Sequence[Path] = (),
    split: Split | None = None,
) -> None:
    """A run is a folder that `evaluate` or `perturb` wrote, or a file of predictions."""
    exam, everyone = load_entrants(release, runs, human, split)
    entrants = [each for each in everyone if each.scores.split == exam.split]
    edition = exam.edition
    lead = Markup("Results on the {} split. The release's checksum is {}.").format(
        exam.split, tag("code", edition.checksum)
    )
    sections = {
        "Scores": _scores(exam, entrants),
        "Tasks": _tasks(exam, entrants),
        "Modes": modes.compared(exam, entrants),
        "Task against task": figures.rivals(exam, entrants),
        "Gaps": biases.gaps(exam, entrants),
        "Answers given": biases.answers_given(exam, entrants),
        "Strict parsing": _strict(exam, entrants),
        "Perturbations": figures.perturbations(everyone),
        "Tolerance": figures.tolerance(exam, entrants),
        "Text against time": figures.text_against_time(exam, entrants),
        "Breakdowns": figures.breakdowns(exam, entrants),
        "Inputs": _inputs(everyone),
    }
    write_durably(out, page(f"{edition.name} {edition.version}", lead, sections).encode())


def _scores(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    rows: list[Sequence[object] | str] = []
    blind = _best_blind(exam)
    for name, paper in exam.papers.items():
        found = [s[name].metrics if name in (s := e.scores.summaries) else {} for e in entrants]
        if not any(found):
            continue
        category = paper.category
        counts = [each["valid_rate"].n if each else "" for each in found]
        rows += [name, ["items", *counts, *[""] * bool(blind)]]
        for metric in dict.fromkeys(metric for each in found for metric in each):
            less = metric in category.errors
            cells = _ranked(entrants, [each.get(metric) for each in found], less=less)
            cells += [_guess(blind.get((name, metric)))] * bool(blind)
            label = tag("b", metric) if metric == category.primary else metric
            rows.append([label + (" (less is better)" if less else ""), *cells])
    note = (
        f"Means with 95% intervals, from {RESAMPLES:,} resamples of whole groups. An invalid or "
        "missing answer scores zero, except in an error such as mae. Each category's primary "
        "metric is bold, and so is the best model's score."
    )
    header = ["", *(each.name for each in entrants)]
    if blind:
        header.append("best blind guess")
        note += (
            " A blind guess is a baseline of the release's audit, which scores all the held-out "
            "items together."
        )
    return [tag("p", note), table(header, rows)]


def _best_blind(exam: Exam) -> dict[tuple[str, str], Finding]:
    """By category and metric. An imported release may have no audit."""
    if AUDIT not in exam.shelf.release.files:
        return {}
    audit = Audit.read(exam.shelf.file(AUDIT))
    findings = sorted(audit.findings, key=lambda each: each.score)
    return {(each.category, each.metric): each for each in findings if exam.split in audit.splits}


def _guess(finding: Finding | None) -> Markup:
    if finding is None:
        return Markup()
    score = Estimate(finding.score, finding.low, finding.high, finding.items)
    return tag("small", finding.baseline) + " " + estimate(score)


def _ranked(
    entrants: Sequence[Entrant], found: Sequence[Estimate | None], *, less: bool = False
) -> list[Markup]:
    values = [
        each.value if each and entrant.name != HUMAN else None
        for entrant, each in zip(entrants, found, strict=True)
    ]
    known = [value for value in values if value is not None]
    best = (min if less else max)(known) if len(set(known)) > 1 else None
    return [
        estimate(each, best=best is not None and value == best)
        for each, value in zip(found, values, strict=True)
    ]


def _tasks(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    """VoiceGiraffe's table, for a category whose score is a mean over tasks."""
    rows: list[Sequence[object] | str] = []
    for name, paper in exam.papers.items():
        for by in paper.category.tabled:
            strata = figures.strata_of(entrants, name, by)
            rows += [f"{name}: {paper.category.primary} by {by}"] if strata else []
            rows += [[stratum, *_ranked(entrants, found)] for stratum, found in strata.items()]
    return [table(["", *(each.name for each in entrants)], rows)] if rows else []


def _strict(exam: Exam, entrants: Sequence[Entrant]) -> list[Markup]:
    if not (normalized := [each for each in entrants if each.scores.normalized]):
        return []
    rows: list[Sequence[object] | str] = []
    for name, paper in exam.papers.items():
        if any(found := [each.scores.strict_summaries.get(name) for each in normalized]):
            rows.append(name)
            for metric in ("valid_rate", paper.category.primary):
                rows.append([metric, *(estimate(s.metrics[metric] if s else None) for s in found)])
    note = (
        "The scores of these runs are those of the normalizer's reading. "
        "Here the same responses are read by the strict parser."
    )
    return [tag("p", note), table(["", *(each.name for each in normalized)], rows)]


def _inputs(entrants: Sequence[Entrant]) -> list[Markup]:
    header = "run", "read by", "given", "answers outside the input", "invalid responses"
    rows = [
        (
            f"{each.name}, perturbed" if each.run and each.run.effects else each.name,
            "normalizer" if each.scores.normalized else "strict parser",
            _listed(_given(each.run)) if each.run else "not recorded",
            _listed(_outside(each.run)) if each.run else "not recorded",
            _listed(_invalid(each.scores.invalid)),
        )
        for each in entrants
    ]
    note = "Runs that were given different inputs compare whole systems, and not models alone."
    return [tag("p", note), table(header, rows, text=True)]


def _given(run: Run) -> Iterator[str]:
    yield from (f"{role}: {entry['model']}" for role, entry in run.models.items())
    yield ", ".join(f"{key} {value}" for key, value in run.profile.items() if value is not None)
    if run.mode != "end-to-end":
        yield f"long audio: {run.mode}"
    if run.cut_off:
        yield f"{run.cut_off:,} responses ran into max_tokens"
    if not run.checked:
        yield "the endpoint was not checked"


def _outside(run: Run) -> Iterator[str]:
    for name, counts in run.outside.items():
        if counts.wholly or counts.partly:
            yield f"{name}: {counts.wholly:,} wholly, {counts.partly:,} partly"


def _invalid(invalid: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    for name, reasons in invalid.items():
        if reasons:
            yield f"{name}: {sum(reasons.values()):,} (most often: {next(iter(reasons))})"


def _listed(lines: Iterator[str]) -> str:
    return Markup("<br>").join(lines) or "none"
