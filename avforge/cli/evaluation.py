"""Commands that run a model on a release, and score it."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import typer

from avforge.cli.arguments import AsJson, ReleaseFolder
from avforge.cli.output import printable, progress_bars, show_costs, show_json, show_table

if TYPE_CHECKING:
    from avforge.scoring.intervals import Estimate
    from avforge.tasks.evaluation import Scores
    from avforge.tasks.evaluation.running import Evaluated

SplitName: TypeAlias = Annotated[
    Literal["train", "validation", "test"], typer.Option(help="The items to use.")
]
Only: TypeAlias = Annotated[
    list[str] | None,
    typer.Option(metavar="CATEGORY", help="Use only this category. May be repeated."),
]

ModelsFile: TypeAlias = Annotated[
    Path | None, typer.Option(metavar="F.yaml", help="Its `models.omni` is the model to run.")
]
Url: TypeAlias = Annotated[str | None, typer.Option(help="Such as http://127.0.0.1:8000/v1.")]
Model: TypeAlias = Annotated[str | None, typer.Option(help="The model at --url.")]
Transport: TypeAlias = Annotated[
    Literal["video", "shared_path", "frames"] | None,
    typer.Option(help="Servers other than vLLM need frames."),
]
Check: TypeAlias = Annotated[
    bool, typer.Option(help="Stop unless the endpoint sees, hears and tells time.")
]
Profile: TypeAlias = Annotated[
    str | None, typer.Option(metavar="NAME", help="What the model is given, such as gemma4-e4b.")
]
Mode: TypeAlias = Annotated[
    Literal["end-to-end", "cascaded", "reasoned"], typer.Option(help="How long audio is given.")
]
Limit: TypeAlias = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Ask only N items of each category.")
]
Name: TypeAlias = Annotated[str | None, typer.Option(help="What reports call the run.")]
WorkFolder: TypeAlias = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="Keeps inputs and replies. By default the manifest's, or work."
    ),
]
RunFolder: TypeAlias = Annotated[
    Path | None, typer.Option(metavar="DIR", help="For the results. By default in the workspace.")
]


def evaluate(
    release: ReleaseFolder,
    manifest: ModelsFile = None,
    url: Url = None,
    model: Model = None,
    transport: Transport = None,
    check: Check = True,
    profile: Profile = None,
    mode: Mode = "end-to-end",
    split: SplitName = "test",
    only: Only = None,
    limit: Limit = None,
    name: Name = None,
    workspace: WorkFolder = None,
    out: RunFolder = None,
    as_json: AsJson = False,
) -> None:
    """Run a model on a release, and score it. A second run resumes the first."""
    given = _given(locals())
    from avforge.flows.launch import run_evaluation

    with progress_bars() as watch:
        done = run_evaluation(release, split=split, progress=watch, **given)
    _show_run(release, done, as_json)


def perturb(
    release: ReleaseFolder,
    manifest: ModelsFile = None,
    url: Url = None,
    model: Model = None,
    transport: Transport = None,
    check: Check = True,
    profile: Profile = None,
    mode: Mode = "end-to-end",
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="audio-only, vision-only, text-only, 0.125fps, shuffled, two-stage; "
            "paper (those six, the default); or ladder (0.125 to 2 fps). May be repeated.",
        ),
    ] = None,
    only: Only = None,
    limit: Limit = None,
    name: Name = None,
    workspace: WorkFolder = None,
    out: RunFolder = None,
    as_json: AsJson = False,
) -> None:
    """Take evidence away from a model, on the validation split, and see what changes."""
    given = _given(locals())
    from avforge.flows.launch import run_perturbation

    with progress_bars() as watch:
        done = run_perturbation(release, conditions=condition or (), progress=watch, **given)
    _show_run(release, done, as_json)


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that the two commands share."""
    from avforge.tasks.evaluation.setup import Options

    return {k: v for k, v in arguments.items() if k in Options.model_fields and v is not None}


def report(
    release: ReleaseFolder,
    runs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="RUN...", help="Folders from evaluate or perturb, or files of predictions."
        ),
    ] = None,
    human: Annotated[
        list[Path] | None,
        typer.Option(metavar="F.jsonl", help="One person's answers. May be repeated."),
    ] = None,
    split: Annotated[
        Literal["train", "validation", "test"] | None,
        typer.Option(help="By default that of the runs, or test."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="F.html")] = Path("evaluation.html"),
    as_json: AsJson = False,
) -> None:
    """Compare runs in one HTML page."""
    from avforge.tasks.evaluation.report import write_report

    with progress_bars():
        write_report(release, runs or (), out, human=human or (), split=split)
    if as_json:
        show_json({"report": out})
    else:
        print(f"Wrote {out}")


def score(
    release: ReleaseFolder,
    predictions: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTIONS", help="JSON Lines of `id` and `response`, or a run's folder."
        ),
    ],
    split: SplitName = "test",
    only: Only = None,
    answered_only: Annotated[
        bool, typer.Option("--answered-only", help="Leave out items that have no prediction.")
    ] = False,
    normalizer: Annotated[
        Path | None,
        typer.Option(metavar="F.yaml", help="Let its `models.normalizer` read the responses."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the scores and each item's record.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model's responses."""
    from avforge.tasks import evaluation

    if predictions.is_dir():
        from avforge.tasks.evaluation.runs import PREDICTIONS

        predictions /= PREDICTIONS
    with progress_bars() as watch:
        scores = evaluation.score(
            release,
            predictions,
            split=split,
            only=only or (),
            answered_only=answered_only,
            normalizer=normalizer,
            progress=watch,
        )
    if out:
        scores.save(out)
    if as_json:
        show_json(scores.as_dict())
    else:
        _show_scores(scores)


def _show_run(release: Path, done: "Evaluated", as_json: bool) -> None:
    if as_json:
        show_json(done.as_dict())
        return
    _show_scores(done.scores)
    for name, counts in done.run.outside.items():
        if counts.wholly or counts.partly:
            print(
                f"Outside the model's input in {name}: "
                f"{counts.wholly:,} answers wholly, {counts.partly:,} partly"
            )
    if done.run.cut_off:
        print(f"{done.run.cut_off:,} responses ran into max_tokens")
    if done.run.effects:
        print()
        rows = [
            (name, e.metric, how, _figure(e.score), _figure(c.value, "+"), _interval(c, "+"))
            for name, effects in done.run.effects.items()
            for how, e in effects.items()
            for c in [e.change]
        ]
        show_table(("category", "metric", "condition", "score", "change", "95% interval"), rows)
    show_costs(done.spent)
    command = shlex.join(["avforge", "report", str(release), str(done.folder)])
    print(f"\nThe results are in {done.folder}\nPlot them: {command}")


def _show_scores(scores: "Scores") -> None:
    parser = "the normalizer" if scores.normalized else "the strict parser"
    edition = printable(f"{scores.release.name} {scores.release.version}")
    print(f"{edition}, {scores.split}, read by {parser}\n")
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
