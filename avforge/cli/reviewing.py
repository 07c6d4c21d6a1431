"""Commands of the review loop: look at items, ask why, and see what changed."""

import getpass
import json
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from avforge.cli.arguments import AsJson, ReleaseFolder
from avforge.cli.output import counted, printable, progress_bars, show_json, show_table
from avforge.core.errors import InputError, suggest

if TYPE_CHECKING:
    from avforge.core.item import Split
    from avforge.review.desk import Desk
    from avforge.review.trail import Trail

WorkspaceFolder: TypeAlias = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="For a release that was copied out of its workspace."),
]
_ITEMS_SHOWN = 20


def review(
    release: ReleaseFolder,
    size: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Items a category. [default: 32]")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every item, not a sample.")] = False,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="By default train and validation. Test is recorded."),
    ] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="CATEGORY", help="Repeatable.")] = None,
    pending: Annotated[
        bool, typer.Option("--pending", help="All items that wait for approval, and no others.")
    ] = False,
    lapsed: Annotated[
        bool, typer.Option("--lapsed", help="Items that were found faulty, and have changed.")
    ] = False,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32, help="Another seed gives another sample.")
    ] = 0,
    blind: Annotated[
        bool, typer.Option("--blind", help="Hide the answers, and record your own.")
    ] = False,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default your login name.")
    ] = None,
    host: Annotated[str, typer.Option(help="Beyond loopback, a token is needed.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any.")] = 4300,
    workspace: WorkspaceFolder = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Print error rates, agreement and the trend.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Judge a sample of items in the browser."""
    if summary:
        _summarise(release, workspace, as_json)
        return
    from avforge.review.catalog import Catalog
    from avforge.review.desk import Desk, reviewer_named
    from avforge.review.sampling import Choice
    from avforge.review.server import serve

    name = reviewer_named(reviewer or getpass.getuser())
    choice = Choice(
        size, _splits(split or ()), only or (), seed, blind, everything, pending, lapsed
    )
    desk = Desk(Catalog(release, workspace), choice)
    with suppress(KeyboardInterrupt):
        serve(desk, name, host, port, lambda url: _announce(desk, name, url, as_json))


def _splits(typed: Sequence[str]) -> Sequence["Split"]:
    from avforge.core.item import SPLITS

    for name in set(typed) - set(SPLITS):
        raise InputError(f"--split: there is no split {name!r}. {suggest(name, SPLITS)}")
    return [split for split in SPLITS if split in typed]


def _announce(desk: "Desk", reviewer: str, url: str, as_json: bool) -> None:
    sample, workspace = desk.sample(reviewer), desk.workspace
    counts = Counter(row["category"] for row in sample)
    if as_json:
        # On one line, since the command goes on running.
        print(json.dumps({"url": url, "reviewer": reviewer, "items": counts}), flush=True)
        return
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    lines = [f"Review at {url} (Ctrl-C stops it)", f"{counted(len(sample), 'item')}: {listed}"]
    if left := sum(r["pending"] for r in desk.eligible) - sum(r["pending"] for r in sample):
        lines.append(f"{left:,} more wait for approval. --pending shows them all.")
    if "test" in desk.choice.splits:
        lines.append(f"Whoever opens these test items is recorded in {workspace.test_viewings}.")
    if desk.choice.blind:
        answers = workspace.human_predictions(desk.catalog.release.version, reviewer)
        for split in desk.choice.open_splits:
            command = "avforge", "score", desk.catalog.folder, answers, "--split", split
            lines.append(f"Score your answers: {shlex.join(map(str, command))} --answered-only")
    else:
        lines.append(f"Verdicts go to {workspace.verdicts}, and the next build applies them.")
    print(*lines, sep="\n", flush=True)


def _summarise(release: Path, workspace: Path | None, as_json: bool) -> None:
    from avforge.review.catalog import Catalog
    from avforge.review.summary import summarise

    catalog = Catalog(release, workspace)
    summary = summarise(catalog.home(), catalog.release.version)
    if as_json:
        show_json(summary)
        return
    judged = ", ".join(f"{count:,} by {name}" for name, count in summary.reviewers.items())
    print(printable(f"Verdicts up to {catalog.release.version}: {judged or 'none'}."))
    for title, rows in summary.tables().items():
        print(f"\n{title.capitalize()}")
        _show_rows(rows)


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="Such as work/releases/v0001.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Such as work/releases/latest.")],
    everything: Annotated[
        bool, typer.Option("--all", help=f"List more than {_ITEMS_SHOWN} items of a kind.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show which items, settings and prompts differ between two releases."""
    from avforge.review import diff as diffing

    with progress_bars():
        found = diffing.diff(old, new)
    if as_json:
        show_json(found.as_dict())
        return
    if found.empty:
        print(f"{found.old} and {found.new} have the same items, settings and prompts.")
        return
    print(f"From {found.old} to {found.new}\n")
    if counts := found.counts():
        _show_rows(counts)
    else:
        print("No item has changed.")

    def edits(each: Sequence[diffing.Edit]) -> list[str]:
        return [f"{e.name}: {diffing.spelled(e.old)} -> {diffing.spelled(e.new)}" for e in each]

    sections = {
        kind: [f"{c.id}  {c.category} {c.split}  {c.video}  {c.detail}".rstrip() for c in changes]
        for kind, changes in found.items.items()
    } | {"videos that changed split": edits(found.moved_groups)}
    for title, lines in sections.items():
        if not everything and (more := len(lines) - _ITEMS_SHOWN) > 0:
            lines = [*lines[:_ITEMS_SHOWN], f"and {more:,} more, which --all lists"]
        _show_section(title, lines)
    _show_section("settings", edits(found.settings))
    _show_section("prompts", [f"{name}\n{indent(t, '  ')}" for name, t in found.prompts.items()])
    if not found.moved_groups:
        print("\nNo group changed split.")


def explain(
    release: ReleaseFolder,
    name: Annotated[
        str,
        typer.Argument(metavar="ID", help="An item, a bundle, a video, or a rejection's reason."),
    ],
    workspace: WorkspaceFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show how an item was made, or why a candidate was rejected."""
    from avforge.review import trail

    trails = trail.explain(release, name, workspace)
    if as_json:
        show_json(trails)
        return
    for number, each in enumerate(trails):
        print(end="\n\n" if number else "")
        _show_trail(each)


def _show_trail(trail: "Trail") -> None:
    heading = (
        trail.id,
        trail.category or "source",
        trail.status,
        f"{trail.dataset}/{trail.video_id}",
    )
    facts = (f"  {name:<14} {value}" for name, value in trail.facts.items())
    print(printable("\n".join(["  ".join(heading), *facts])))
    labels = [
        repr(each.label) + ("" if each.start is None else f" from {each.start:g} to {each.end:g} s")
        for each in trail.labels
    ]
    steps = [
        step.text
        if step.prompt is None
        else f"{step.text}\n{indent(step.prompt, '  > ')}\n{indent(step.reply or '(none)', '  < ')}"
        for step in trail.steps
    ]
    cuts = [
        f"{cut.track:<7} {cut.start:8.3f} to {cut.end:8.3f} s  {cut.source} from "
        f"{cut.source_start:.3f} s{' (borrowed)' if cut.borrowed else ''}"
        for cut in trail.cuts
    ]
    verdicts = []
    for each in trail.verdicts:
        given = each.verdict
        said = each.outcome, given.corrected, ", ".join(given.errors), "(lapsed)" * each.lapsed
        line = f"{given.reviewer}, {given.time:%Y-%m-%d %H:%M %Z}, on {given.release}: "
        verdicts.append(line + " ".join(filter(None, said)) + indent(f"\n{given.notes}", "  "))
    _show_section("source labels", labels)
    _show_section("trail", steps)
    _show_section("timeline", cuts)
    _show_section("gates", [trail.gates] if trail.gates else [])
    _show_section("verdicts", [line.rstrip() for line in verdicts])


def _show_section(title: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"\n{title.capitalize()}", indent(printable("\n".join(lines)), "  "), sep="\n")


def _show_rows(rows: Sequence[Mapping[str, object]]) -> None:
    cells = ([printable(c) if isinstance(c, str) else c for c in row.values()] for row in rows)
    show_table(list(rows[0]), cells)
