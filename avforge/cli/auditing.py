"""The audit as a command, and what a build says of it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from avforge.cli.arguments import AsJson
from avforge.cli.output import printable, progress_bars, show_json, show_table

if TYPE_CHECKING:
    from avforge.core.audit import Audit


def audit(
    release: Annotated[
        Path, typer.Argument(metavar="RELEASE", help="A release, or the file of `plan --out`.")
    ],
    split: Annotated[
        Literal["train", "validation", "test"] | None,
        typer.Option(help="By default, validation and test together."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Try to solve a release without looking or listening."""
    from avforge.tasks.release import auditing

    with progress_bars() as watch:
        found = auditing.audit(release, split, progress=watch)
    if as_json:
        show_json(found)
        raise typer.Exit(int(found.refused))
    rows = [
        (
            *(each.category, each.baseline, each.metric, f"{each.score:.3f}"),
            "" if each.low is None else f"{each.low:.3f} to {each.high:.3f}",
            *(f"{each.ceiling:.2f}", each.items, each.standing),
        )
        for each in found.findings
    ]
    header = "category", "baseline", "metric", "score", "95% interval", "ceiling", "items", ""
    show_table(header, rows)
    print()
    show_audit(found)
    raise typer.Exit(int(found.refused))


def show_audit(found: "Audit") -> None:
    from avforge.gates.blind.judging import complaints, remarks, summary

    # Where nothing at all was tried, the summary says why.
    for why in dict.fromkeys(found.untested.values()) if found.findings else ():
        names = ", ".join(name for name, each in found.untested.items() if each == why)
        print(f"Not fully tested, since {why}: {names}")
    for remark in remarks(found):
        print(f"Noted: {printable(remark)}")
    for complaint in complaints(found):
        print(f"Shortcut: {printable(complaint)}")
    print(summary(found))
