"""Commands that read a release."""

from typing import Annotated

import typer

from avforge.cli.arguments import AsJson, ReleaseFolder
from avforge.cli.output import printable, progress_bars, show_json

_PROBLEMS_SHOWN = 20


def verify(
    release: ReleaseFolder,
    deep: Annotated[bool, typer.Option("--deep", help="Decode every frame and sample.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check a release's files, items, clips and splits again."""
    from avforge.tasks.release import verifying

    with progress_bars() as watch:
        result = verifying.verify(release, deep=deep, progress=watch)
    if as_json:
        show_json(result)
    elif result.ok:
        read = "decoded" if deep else "checked"
        print(f"{result.release} passes: {result.items:,} items, {result.clips:,} clips {read}")
    else:
        print(*map(printable, result.problems[:_PROBLEMS_SHOWN]), sep="\n")
        more = " (--json lists them all)" if result.problems[_PROBLEMS_SHOWN:] else ""
        print(f"{result.release} fails. Problems: {len(result.problems):,}{more}")
    raise typer.Exit(0 if result.ok else 1)
