"""Commands that turn a release into another format, and back."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from avforge.cli.arguments import AsJson, ReleaseFolder
from avforge.cli.output import counted, printable, progress_bars, show_json, show_table


def export(
    release: ReleaseFolder,
    name: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="F",
            help="jsonl, lmms-eval, media-free, release, sft or voicegiraffe.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    split: Annotated[
        Literal["train", "validation", "test"] | None, typer.Option(help="By default, all.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Leave out a source video, and all that borrows from it."),
    ] = None,
    withhold_test: Annotated[
        bool, typer.Option("--withhold-test", help="media-free, release: leave out the test items.")
    ] = False,
    window: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="sft: a crop's length. By default, 30.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a release in another format."""
    from avforge.tasks import formats

    with progress_bars() as watch:
        exported = formats.export(
            release,
            name,
            out,
            split,
            exclude=exclude or (),
            progress=watch,
            window=window,
            withhold_test=withhold_test or None,
        )
    if as_json:
        show_json(exported)
    else:
        print(f"Wrote {counted(exported.items, 'item')} to {exported.out}")
        for category, reasons in exported.rejected.items():
            print(f"Rejected in {category}: {', '.join(f'{n:,} {r}' for r, n in reasons.items())}")


def materialize(
    release: ReleaseFolder,
    media: Annotated[
        list[Path], typer.Option(metavar="DIR", help="Your copies of the videos. Give it for each.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or an unfinished one.")],
    as_json: AsJson = False,
) -> None:
    """Render the clips of a media-free release from your own copies of its videos."""
    from avforge.tasks.formats import materializing

    with progress_bars() as watch:
        done = materializing.materialize(release, media, out, progress=watch)
    if as_json:
        show_json(done)
        raise typer.Exit(1 if done.missing else 0)
    if done.missing:
        rows = ((each.id, each.origin_id, each.reason, each.detail) for each in done.missing)
        show_table(("video", "origin", "reason", ""), ([*map(printable, row)] for row in rows))
        print(
            f"\nFor want of {counted(len(done.missing), 'video')}, the release is "
            f"{counted(done.lost_items, 'item')} short. Add or replace them, and run this again."
        )
    if done.release:
        print(
            f"Wrote {done.items:,} items to {done.release}. Of their {done.clips:,} clips, "
            f"{done.identical:,} are the original's byte for byte."
        )
    raise typer.Exit(1 if done.missing else 0)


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

    with progress_bars() as watch:
        done = import_benchmark(file, out, media, watch)
    if as_json:
        show_json(done)
        return
    print(f"{done.items:,} questions on {done.recordings:,} recordings are in {done.release}")
    if done.missing_media:
        print(
            f"Missing: {counted(len(done.missing_media), 'recording')}, "
            f"such as {done.missing_media[0]}. "
            "Their questions can be scored. To put them to a model, import again with --media."
        )
