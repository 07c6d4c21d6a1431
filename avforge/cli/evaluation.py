"""Commands that run a model on a release, and score it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

import typer

from avforge.cli.arguments import AsJson, ReleaseFolder
from avforge.cli.output import show_json, show_table

if TYPE_CHECKING:
    from avforge.scoring.intervals import Estimate
    from avforge.tasks.evaluation import Scores

SplitName: TypeAlias = Annotated[
    Literal["train", "validation", "test"], typer.Option(help="The items to use.")
]
Only: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(metavar="CATEGORY", help="Use only this category. May be repeated."),
]


def score(
    release: ReleaseFolder,
    predictions: Annotated[
        Path, typer.Argument(metavar="PREDICTIONS", help="JSON Lines of `id` and `response`.")
    ],
    split: SplitName = "test",
    only: Only = None,
    answered_only: Annotated[
        bool, typer.Option("--answered-only", help="Leave out items that have no prediction.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the scores and each item's record.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model's responses."""
    from avforge.tasks import evaluation

    scores = evaluation.score(
        release, predictions, split=split, only=only or (), answered_only=answered_only
    )
    if out:
        scores.save(out)
    if as_json:
        show_json(scores.as_dict())
    else:
        _show_scores(scores)


def _show_scores(scores: "Scores") -> None:
    parser = "the normalizer" if scores.normalized else "the strict parser"
    print(f"{scores.release.name} {scores.release.version}, {scores.split}, read by {parser}\n")
    header = "category", "metric", "n", "score", "95% interval", "strict parser"
    rows = [
        (name, metric, each.n, _figure(each.value), _interval(each), _figure(strict.value))
        for name, summary in scores.summaries.items()
        for metric, each in summary.metrics.items()
        for strict in [scores.strict_summaries[name].metrics[metric]]
    ]
    width = len(header) if scores.normalized else -1
    show_table(header[:width], [row[:width] for row in rows])
    if invalid := {name: reasons for name, reasons in scores.invalid.items() if reasons}:
        print()
    for name, reasons in invalid.items():
        print(f"Invalid in {name}: {'; '.join(f'{n:,} {why}' for why, n in reasons.items())}")


def _figure(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.3f}"


def _interval(estimate: "Estimate", sign: str = "") -> str:
    low, high = _figure(estimate.low, sign), _figure(estimate.high, sign)
    return "-" if estimate.low is None else f"{low} to {high}"
