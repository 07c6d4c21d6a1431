"""Commands that turn a release into another format, and back."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from avforge.cli.arguments import AsJson, ReleaseFolder
from avforge.cli.output import progress_bars, show_json


def export(
    release: ReleaseFolder,
    name: Annotated[str, typer.Option("--format", metavar="F", help="Such as voicegiraffe.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    split: Annotated[
        Literal["train", "validation", "test"] | None, typer.Option(help="By default, all.")
    ] = None,
    window: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="sft: a crop's length. By default, 30.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a release in another format."""
    from avforge.tasks import formats

    with progress_bars() as watch:
        exported = formats.export(release, name, out, split, progress=watch, window=window)
    if as_json:
        show_json(exported)
    else:
        print(f"Wrote {exported.items:,} items to {exported.out}")
        for category, reasons in exported.rejected.items():
            print(f"Rejected in {category}: {', '.join(f'{n:,} {r}' for r, n in reasons.items())}")


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="VoiceGiraffe's JSON Lines.")],
    media: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, `audio` beside FILE, if any.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The workspace.")] = Path("imported"),
    as_json: AsJson = False,
) -> None:
    """Turn a published benchmark into a release."""
    from avforge.tasks.formats.importing import import_benchmark

    beside = file.parent / "audio"
    if media is None and beside.is_dir() and any(beside.iterdir()):
        media = beside
    with progress_bars() as watch:
        done = import_benchmark(file, out, media, watch)
    if as_json:
        show_json(done)
        return
    print(f"{done.items:,} questions on {done.recordings:,} recordings are in {done.release}")
    if done.missing_media:
        print(
            f"{len(done.missing_media):,} recordings are missing, such as {done.missing_media[0]}. "
            "Their questions can be scored. To put them to a model, import again with --media."
        )
