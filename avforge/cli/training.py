"""Commands that post-train a model on a training set."""

import shlex
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from avforge.cli.arguments import AsJson
from avforge.cli.evaluation import Check, WorkFolder
from avforge.cli.output import progress_bars, show_costs, show_json, show_table

Settings: TypeAlias = Annotated[
    Path | None, typer.Option(metavar="F.yaml", help="What differs from AVTrace's recipe.")
]


def match(
    folder: Annotated[Path, typer.Argument(metavar="SET", help="From export --format sft.")],
    manifest: Annotated[
        Path,
        typer.Option(metavar="F.yaml", help="`models.omni` answers, and `models.text` corrects."),
    ],
    settings: Settings = None,
    check: Check = True,
    workspace: WorkFolder = None,
    as_json: AsJson = False,
) -> None:
    """Add matched targets to a training set: the base model's responses, corrected."""
    from avforge.tasks.evaluation.setup import Options
    from avforge.tasks.training.matching import match_targets
    from avforge.tasks.training.settings import load_settings

    options = Options(manifest=manifest, check=check, workspace=workspace)
    with progress_bars() as watch:
        done = match_targets(folder, options, load_settings(settings), watch)
    if as_json:
        show_json(done)
        return
    kinds = "own", "corrected", "gold"
    rows = [(name, *(each.get(kind, 0) for kind in kinds)) for name, each in done.targets.items()]
    show_table(("category", *kinds), rows)
    show_costs(done.spent)
    print(f"\nWrote {done.file}")


def train(
    records: Annotated[
        Path,
        typer.Argument(metavar="SET", help="From export --format sft, or its matched.jsonl."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or a run to resume.")],
    model: Annotated[
        str | None, typer.Option(help="On Hugging Face, or a folder. By default Gemma 4 E4B.")
    ] = None,
    settings: Settings = None,
    release: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Refuse what this holds out, too. May be repeated."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train a LoRA adapter. A second run resumes the first."""
    from avforge.tasks.training import runs
    from avforge.tasks.training.settings import load_settings

    done = runs.train(records, out, load_settings(settings, model), release or ())
    if done is None or (outcome := done.outcome) is None:
        return
    run = runs.Run(out)
    if as_json:
        show_json(done.model_dump() | {"adapter": run.adapter, "manifest": run.manifest})
        return
    print(
        f"Trained {outcome.parameters:,} parameters for {outcome.steps:,} steps. "
        f"The loss went from {outcome.losses[0]:.3f} to {outcome.losses[-1]:.3f}.\n"
        f"The adapter is in {run.adapter}, and the merged model in {out / outcome.merged}\n"
        f"Score it: avforge evaluate RELEASE --manifest {shlex.quote(str(run.manifest))}"
    )


def retention(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder that train wrote.")],
    tasks: Annotated[
        list[Path],
        typer.Argument(
            metavar="TASK...", help="JSON Lines of `prompt`, `target`, and `image` or `audio`."
        ),
    ],
    as_json: AsJson = False,
) -> None:
    """Compare the base model and the adapter on other tasks."""
    from avforge.tasks.training import retention

    with progress_bars() as watch:
        found = retention.retention(run, tasks, watch)
    if as_json:
        show_json(found)
        return
    rows = []
    for each in found:
        figures = [
            ("perplexity", each.base, each.adapter),
            *([astuple(each.score)] if each.score else []),
        ]
        rows += [(each.task, each.items, name, round(a, 3), round(b, 3)) for name, a, b in figures]
    show_table(("task", "items", "metric", "base", "adapter"), rows)
