"""Commands that find, read and download sources."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from avforge.cli.arguments import MANIFEST, AsJson, ManifestFile
from avforge.cli.output import counted, progress_bars, show_json, show_table


def init(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Holds downloads, tables or videos.")
    ] = Path(),
    out: Annotated[Path, typer.Option(metavar="F.yaml", help="The manifest.")] = MANIFEST,
    as_json: AsJson = False,
) -> None:
    """Find the datasets under a folder, and write a manifest."""
    from avforge.tasks.init import write_manifest

    with progress_bars():
        written = write_manifest(folder, out)
    if as_json:
        show_json(written)
        return
    found = written.findings.found
    show_table(
        ("source", "videos", "with media"),
        ((each.entry.title, each.videos, each.with_media) for each in found),
    )
    for each in found:
        if each.advice:
            print(f"{each.entry.title}: {each.advice}")
    for skipped in written.findings.skipped:
        print(f"Left out {skipped.path}: {skipped.reason}")
    command = shlex.join(["avforge", "plan", *([] if out == MANIFEST else [str(out)])])
    print(f"\nWrote {written.file}. `{command}` shows what it would give.")


def sources(
    manifest: ManifestFile = MANIFEST,
    out: Annotated[
        Path | None, typer.Option(metavar="F.parquet", help="Write every annotation here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read the annotations, and count bad rows and missing media."""
    from avforge.tasks.pipeline.sources import (
        convert_all,
        refuse_empty,
        summarise,
        write_annotations,
    )
    from avforge.tasks.project import load_project

    with progress_bars():
        conversions = convert_all(load_project(manifest))
        summaries = [summarise(*each) for each in conversions.items()]
        if out:
            write_annotations(conversions, out)
    if as_json:
        show_json({"sources": summaries})
    else:
        tallies = "videos", "missing_media", "rows", "events", "steps", "questions"
        show_table(
            ("source", *(name.replace("_", " ") for name in tallies), "bad rows"),
            (
                (
                    each.dataset,
                    *(getattr(each, key) for key in tallies),
                    sum(each.bad_rows.values()),
                )
                for each in summaries
            ),
        )
        for each in summaries:
            for reason, count in each.bad_rows.items():
                print(f"{each.dataset}: {count:,} {reason}, such as {each.examples[reason]}")
            if lost := next((s for s in conversions[each.dataset].sources if not s.media), None):
                videos = counted(each.missing_media, "video")
                print(f"{each.dataset}: no file for {videos}, such as {lost.video_id!r}")
    refuse_empty(conversions)


def fetch(
    manifest: ManifestFile = MANIFEST,
    only: Annotated[
        typer.FileText | None,
        typer.Option(
            metavar="F.txt",
            encoding="utf-8-sig",
            help="Only the videos that `plan --needed` listed.",
        ),
    ] = None,
    retry_dead: Annotated[
        bool, typer.Option("--retry-dead", help="Also try videos that were found to be gone.")
    ] = False,
    cookies: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A cookies.txt for yt-dlp.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Download the missing web-hosted videos and recordings, and search for more recordings."""
    from avforge.tasks import fetch as fetching
    from avforge.tasks.project import load_project

    project = load_project(manifest)
    with progress_bars() as watch:
        searches = [] if only else fetching.search(project, cookies=cookies, progress=watch)
        report = fetching.fetch(
            project.manifest,
            where=str(manifest),
            only={line.strip() for line in only} if only else None,
            retry_dead=retry_dead,
            cookies=cookies,
            progress=lambda _, done, total: watch("fetch", done, total),
        )
    failed = [each for each in report.outcomes if each.status == "failed"]
    if as_json:
        show_json({**asdict(report), "searches": searches})
    else:
        for done in searches:
            print(f"Searched for {done.keyword!r}: {done.failure or f'{done.added:,} new'}")
        for each in failed:
            print(f"Failed {each.source_id}: {each.detail}")
        for refusal in report.refusals:
            videos = counted(refusal.videos, "video")
            print(f"Refused {videos} of {refusal.dataset}: {refusal.reason}")
        counts = {"present": report.present} | {
            "fetched": report.count("fetched"),
            "dead": report.count("dead"),
            "failed": len(failed),
        }
        print(", ".join(f"{count:,} {status}" for status, count in counts.items()))
        if counts["dead"]:
            print(f"The dead ones are listed in {fetching.dead_list(project.manifest)}")
    unsearched = any(done.failure for done in searches)
    raise typer.Exit(1 if failed or report.refusals or unsearched else 0)
