"""How an item or a rejection came to be, for `explain` and for the page."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from avforge.categories import CATEGORIES
from avforge.categories.category import Row
from avforge.converters.media import video_id_of
from avforge.core.clock import Seconds
from avforge.core.errors import InputError, Reject
from avforge.core.item import Item, Label
from avforge.core.release import REJECTED
from avforge.core.state import Reply
from avforge.core.timeline import Timeline, Track
from avforge.core.verdict import Outcome, Verdict
from avforge.core.workspace import Workspace
from avforge.gates import check_bundle
from avforge.review.catalog import Catalog
from avforge.tasks.release.tables import item_of
from avforge.tasks.verdicts import Verdicts

_REPLY = re.compile(r"(\w+) gave reply ([0-9a-f]+) to (\S+)")
_CASES = 10
_SHORTEST_PREFIX = 6


@dataclass(frozen=True, slots=True)
class Step:
    """A line of a trail. One about a model has its words, if the workspace still has them."""

    text: str
    prompt: str | None = None
    reply: str | None = None


@dataclass(frozen=True, slots=True)
class Cut:
    track: str
    """`picture`, `sound` or `both`."""
    start: Seconds
    end: Seconds
    source: str
    source_start: Seconds
    borrowed: bool


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    outcome: Outcome
    lapsed: bool


@dataclass(frozen=True, slots=True)
class Trail:
    id: str
    category: str | None
    dataset: str
    video_id: str
    status: str
    """A split, `pending` or `rejected`."""
    facts: dict[str, object]
    steps: Sequence[Step]
    gates: str
    verdicts: Sequence[Judgement]
    labels: Sequence[Label] = ()
    cuts: Sequence[Cut] = ()


def explain(folder: Path, name: str, workspace: Path | None = None) -> list[Trail]:
    """`name` is the id of an item, a bundle, a rejection or a video, or the start of an item's.

    A reason gives the first few rejections for it.
    """
    catalog = Catalog(folder, workspace)
    verdicts = Verdicts.of(catalog.workspace) if catalog.workspace else Verdicts({})
    if name in catalog.places:
        return [item_trail(catalog, catalog.row(name), verdicts)]
    # An item that a reviewer rejected is listed under its bundle.
    bundle = next((each.bundle for each in verdicts.by_item.get(name, ())), name)
    searches = [("bundle_id", "id", bundle)]
    searches += [("video_id", "video_id", each) for each in (name, video_id_of(name))]
    for column, rejected, value in searches:
        listed = (row for path in catalog.paths for row in catalog.matching(path, column, value))
        trails = [item_trail(catalog, catalog.row(row["id"]), verdicts) for row in listed]
        rejections = catalog.matching(REJECTED, rejected, value)
        if trails := trails + [_rejection_trail(catalog, row, verdicts) for row in rejections]:
            return trails
    if rejected_so := list(islice(catalog.matching(REJECTED, "reason", name), _CASES)):
        return [_rejection_trail(catalog, row, verdicts) for row in rejected_so]
    if len(name) >= _SHORTEST_PREFIX and (ids := [i for i in catalog.places if i.startswith(name)]):
        return [item_trail(catalog, catalog.row(item), verdicts) for item in ids]
    raise InputError(f"{catalog.folder} has no item, bundle, rejection, reason or video {name!r}")


def item_trail(catalog: Catalog, row: Row, verdicts: Verdicts) -> Trail:
    item, category = item_of(row), CATEGORIES.get(row["category"])
    names = "answer", "answer_origin", *category.columns, "media", "duration", "split"
    names += "bundle_id", "group_id", "origin_id", "license"
    standing = {(v.reviewer, v.time) for v in (*verdicts.on(item), *verdicts.behind(item))}
    given = verdicts.by_item.get(item.id, ())
    return Trail(
        item.id,
        item.category,
        item.dataset,
        item.video_id,
        "pending" if row["pending"] else item.split,
        {name: row[name] for name in ("question", *names) if row[name] is not None},
        _steps(item.trail, catalog.workspace),
        _gates(item, giveaways=catalog.refuses_giveaways(item.category)),
        [Judgement(v, v.outcome, (v.reviewer, v.time) not in standing) for v in given],
        item.draft.upstream,
        cuts_of(item.draft.timeline),
    )


def cuts_of(timeline: Timeline) -> list[Cut]:
    """Tracks that are cut alike are listed once."""

    def pieces(track: Track) -> list[tuple[Seconds, Seconds, str, Seconds, bool]]:
        return [
            (_ms(placed.start), _ms(placed.end), ref.id, _ms(taken.start), ref != timeline.lead)
            for ref, taken, placed in timeline.placements(track)
        ]

    picture, sound = pieces("picture"), pieces("sound")
    tracks = {"both": picture} if picture == sound else {"picture": picture, "sound": sound}
    return [Cut(track, *piece) for track, each in tracks.items() for piece in each]


def _ms(time: Seconds) -> Seconds:
    return round(time, 3)


def _rejection_trail(catalog: Catalog, row: Row, verdicts: Verdicts) -> Trail:
    given = (each for each in verdicts.by_item.values() if each[0].bundle == row["id"])
    return Trail(
        row["id"],
        row["category"],
        row["dataset"],
        row["video_id"],
        "rejected",
        {name: row[name] for name in ("stage", "reason", "detail")},
        _steps(row["trail"], catalog.workspace),
        "",
        [Judgement(verdict, verdict.outcome, False) for each in given for verdict in each],
    )


def _steps(lines: Iterable[str], workspace: Workspace | None) -> list[Step]:
    def step(line: str) -> Step:
        if not (workspace and (named := _REPLY.fullmatch(line))):
            return Step(line)
        if not (path := workspace.reply(named[2])).exists():
            return Step(line)
        reply = Reply.read(path)
        return Step(f"{reply.stage} · {reply.model}", reply.prompt, reply.text or reply.refusal)

    return list(map(step, lines))


def _gates(item: Item, *, giveaways: bool) -> str:
    """They are run again, by today's rules."""
    try:
        check_bundle(CATEGORIES.get(item.category), [item.draft], giveaways=giveaways)
    except Reject as reject:
        return f"fails {reject.reason}: {reject.detail}"
    return f"passes schema, bounds, structure{', giveaways' if giveaways else ''}"
