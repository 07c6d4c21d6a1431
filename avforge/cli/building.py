"""Commands that make a release, forecast one, or watch one being made."""

import os
import shlex
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from avforge.cli.arguments import MANIFEST, AsJson, ManifestFile
from avforge.cli.auditing import show_audit
from avforge.cli.output import (
    counted,
    printable,
    progress_bars,
    show_costs,
    show_json,
    show_outcome,
    show_table,
)


def build(
    manifest: ManifestFile = MANIFEST,
    only: Annotated[
        str | None,
        typer.Option(metavar="CATEGORY", help="Rebuild this category, and carry the others over."),
    ] = None,
    accept_lost_media: Annotated[
        bool,
        typer.Option(
            "--accept-lost-media", help="Go on without videos that an earlier build could read."
        ),
    ] = False,
    sample: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Show the model calls of N candidates a category. Publish nothing.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the next release."""
    if sample:
        _sample(manifest, sample, only, as_json)
        return
    from avforge.core.audit import Audit
    from avforge.core.release import AUDIT
    from avforge.flows.launch import run_build

    with progress_bars() as watch:
        built = run_build(manifest, only=only, accept_lost_media=accept_lost_media, progress=watch)
    if as_json:
        show_json(built)
        return
    show_outcome(built.counts, built.rejected, built.skipped)
    for name, count in built.pending.items():
        print(f"Waiting for approval: {counted(count, f'{name} item')}. See `review --pending`.")
    for name, count in built.lapsed.items():
        print(
            f"Verdicts have lapsed on {counted(count, f'{name} item')}, since what was rejected "
            "or corrected has changed. See `review --lapsed`."
        )
    for name, count in built.unapplied.items():
        print(f"The verdicts on {counted(count, f'{name} item')} wait for a build of {name}.")
    if built.encoded_whole:
        print(f"Encoded whole, since splicing failed: {counted(built.encoded_whole, 'clip')}.")
    for why in built.lost_replicas:
        print(f"Other replicas took over, since {why.rstrip('.')}.")
    show_costs(built.spent)
    if built.new:
        show_audit(Audit.read(built.release / AUDIT))
    state = "Published" if built.new else "Nothing has changed since"
    print(f"\nRendered {counted(built.rendered, 'clip')}. {state} {built.release}")
    if reason := next((why for reasons in built.rejected.values() for why in reasons), None):
        command = shlex.join(["avforge", "explain", os.path.relpath(built.release), reason])
        print(f"To see the cases of a rejection: {command}")


def _sample(manifest: Path, count: int, only: str | None, as_json: bool) -> None:
    from avforge.tasks.pipeline.sampling import sample
    from avforge.tasks.project import load_project

    with progress_bars() as watch:
        tried = sample(load_project(manifest), count, only=only, progress=watch)
    if as_json:
        show_json(tried)
        return
    for trial in tried.trials:
        outcome = f"rejected, {trial.rejected}" if trial.rejected else "kept"
        print(f"{trial.category} {trial.video} {trial.id}: {outcome}")
        for exchange in trial.exchanges:
            print(f"  {exchange.stage} {exchange.clip or ''}".rstrip())
            print(indent(printable(exchange.prompt), "    > "))
            print(indent(printable(exchange.reply or "(no content)"), "    < "))
        print(indent(printable("\n".join(trial.notes)), "  "), end="\n\n")
    kept = sum(not trial.rejected for trial in tried.trials)
    print(f"{kept} of {len(tried.trials)} candidates were kept. Nothing was published.")
    show_costs(tried.spent)


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("avforge-demo"),
    as_json: AsJson = False,
) -> None:
    """Draw a few small videos, build a release from them, and segment a long recording."""
    from avforge.demo import lay_out_demo, segment_show

    with progress_bars() as watch:
        manifest = lay_out_demo(folder, watch)
        segments, show = segment_show(manifest, watch)
    build(manifest, as_json=as_json)
    if not as_json:
        latest = folder / "work" / "releases" / "latest"
        print(f"\nThe questions are in {latest / 'data'}, and their clips in media beside it.")
        print(f"A long recording is segmented in {segments}:\n  {show}\n")
        print(f"Look at the items:  avforge review {shlex.quote(str(latest))}")
        print(f"Open the report:    {latest / 'report.html'}")
        print(f"Check the release:  avforge verify {shlex.quote(str(latest))}")
        print("See the run:        avforge ui")
        print(f"Edit and rebuild:   avforge build {shlex.quote(str(manifest))}")


def plan(
    manifest: ManifestFile = MANIFEST,
    out: Annotated[
        Path | None, typer.Option(metavar="F.parquet", help="Write the planned items here.")
    ] = None,
    needed: Annotated[
        Path | None,
        typer.Option(metavar="F.txt", help="List the missing videos here, for `fetch --only`."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a build would give, before any video is downloaded."""
    from avforge.tasks.pipeline import planning
    from avforge.tasks.project import load_project

    with progress_bars() as watch:
        forecast = planning.plan(load_project(manifest), out=out, progress=watch)
    if needed:
        needed.write_text("".join(f"{each}\n" for each in forecast.videos_needed), encoding="utf-8")
    if as_json:
        show_json(forecast)
        return
    show_outcome(forecast.counts, forecast.rejected, forecast.skipped)
    for shortfall in forecast.shortfalls.values():
        print(f"A build would stop: {shortfall}")
    print(
        f"\n{forecast.clips:,} clips ({forecast.hours:,} h, about {forecast.disk_gb:,} GB), "
        f"{forecast.renders:,} to render, {forecast.model_calls:,} model calls."
    )
    if stages := forecast.model_stages:
        rows = [(stage, cost.calls, cost.prompt_tokens) for stage, cost in stages.items()]
        print(f"\nStill to pay, about {forecast.model_tokens:,} prompt tokens:")
        show_table(("stage", "calls", "prompt tokens"), rows)
        print("Missing replies are taken to keep their candidates.\n")
    if missing := forecast.videos_needed:
        listing = f"The list is in {needed}." if needed else "--needed F.txt writes the list."
        print(f"Still needed: {counted(len(missing), 'video')}, such as {missing[0]}. {listing}")
    print("Videos that no build has measured are taken to be usable, so a build may keep fewer.")


def ui(port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any.")] = 4200) -> None:
    """Show past and running builds in the Prefect UI."""
    from avforge.flows.launch import users_server
    from avforge.flows.server import own_server

    if given := users_server():
        print(f"Builds report to your own Prefect server. Its UI is at {given[1]}")
        return
    with own_server(port=port, ui=True) as server:
        server.await_ready()
        try:
            print(f"The Prefect UI is at {server.url}/runs (Ctrl-C stops it)", flush=True)
            raise server.failure()
        except KeyboardInterrupt:
            return
