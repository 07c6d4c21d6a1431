"""A dry run: the same selection as a build, from annotations and the cache alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avforge.categories import CATEGORIES
from avforge.core.clock import Seconds
from avforge.core.item import Item, Split
from avforge.core.measurements import ClipFacts
from avforge.tasks.funnel import by_reason, why_empty
from avforge.tasks.intake import Intake, assumed, take_in
from avforge.tasks.parquet import write_rows
from avforge.tasks.project import Project
from avforge.tasks.refining import refine_all
from avforge.tasks.release import tables
from avforge.tasks.release.publishing import count_splits
from avforge.tasks.rendering import cached_clip
from avforge.tasks.scheduling import Progress, Threads, unwatched
from avforge.tasks.selection.filling import Filling
from avforge.tasks.selection.ledger import Places
from avforge.tasks.selection.roster import Roster, enrol
from avforge.tasks.selection.selecting import Selector, Shortfall
from avforge.tasks.sources import convert_all

# What the default profile took on web videos; docs/performance.md has the measurement.
_BITS_PER_PIXEL = 0.1


@dataclass(frozen=True, slots=True)
class Forecast:
    counts: Mapping[str, Mapping[Split, int]]
    rejected: Mapping[str, Mapping[str, int]]
    skipped: Mapping[str, str]
    shortfalls: Mapping[str, str]
    """Categories whose split sizes would stop a build."""
    clips: int
    renders: int
    """Clips that are not in the cache."""
    hours: float
    disk_gb: float
    """An estimate of the release. The cache takes as much again."""
    model_calls: int
    """Those known now. A reply can lead to more."""
    videos_needed: Sequence[str]
    """Missing videos that the items, or the spares of held-out splits, draw on."""


def plan(project: Project, *, out: Path | None = None, progress: Progress = unwatched) -> Forecast:
    """`out` gets the items. What no build has measured is assumed to be usable."""
    # It is all Python, which a second thread would only slow.
    scheduler = Threads(progress, workers=1)
    intake = take_in(project, convert_all(project), assumed, scheduler)
    rosters, model_calls = [], 0
    for order in project.orders.values():
        refinement = refine_all(order, project, intake, scheduler, answer=None)
        model_calls += len(set(refinement.waiting))
        rosters.append(enrol(order, refinement))
    fillings, shortfalls = _select(rosters, project, intake)

    chosen = {name: [i for b in each.bundles for i in b] for name, each in fillings.items()}
    items = [item for of_category in chosen.values() for item in of_category]
    rejections = {"sources": intake.rejections} | {
        roster.name: fillings.get(roster.name, roster).rejections for roster in rosters
    }
    empty = {r.name: why_empty(rejections[r.name]) for r in rosters if not chosen.get(r.name)}
    clips, renders, seconds, size = _cost(items, project, intake)
    if out:
        _write_items(items, project, out)
    return Forecast(
        counts={name: count_splits(each) for name, each in chosen.items() if each},
        rejected={name: by_reason(each) for name, each in rejections.items() if each},
        skipped={**project.skipped, **empty},
        shortfalls=shortfalls,
        clips=clips,
        renders=renders,
        hours=round(seconds / 3600, 2),
        disk_gb=round(size / 1e9, 2),
        model_calls=model_calls,
        videos_needed=_needed(items, fillings, intake),
    )


def _write_items(items: Sequence[Item], project: Project, out: Path) -> None:
    columns: dict[str, type] = {}
    for name in project.orders:
        columns |= tables.item_columns(CATEGORIES.get(name))
    known = {name: kind for name, kind in columns.items() if not name.startswith("media")}
    write_rows(out, known, map(tables.item_row, items))


def _select(
    rosters: Sequence[Roster], project: Project, intake: Intake
) -> tuple[dict[str, Filling], dict[str, str]]:
    """A shortfall stops a build. Here it is noted, and the other categories are still met."""
    shortfalls: dict[str, str] = {}
    entered = [roster for roster in rosters if roster.candidates]
    while True:
        places = Places(project.workspace.split_ledger, intake.groups)
        try:
            return Selector(project, intake, entered, places, shortfalls).select(), shortfalls
        except Shortfall as shortfall:
            shortfalls[shortfall.category] = str(shortfall)


def _cost(
    items: Sequence[Item], project: Project, intake: Intake
) -> tuple[int, int, Seconds, float]:
    cache, profile = project.workspace.cache, project.manifest.render
    clips = [timeline for item in items for timeline in item.draft.clips.values()]
    renders, seconds, size = 0, 0.0, 0.0
    for timeline in clips:
        seconds += (duration := timeline.duration)
        facts = cached_clip(cache, timeline, profile) if timeline.lead.fingerprint else None
        renders += facts is None
        if isinstance(facts, ClipFacts):
            size += facts.size
        else:
            picture = intake.videos[timeline.lead.id].footage.streams.picture
            width, height = profile.size_for(picture.width, picture.height)
            pixels = width * height * timeline.frames
            size += (pixels * _BITS_PER_PIXEL + duration * profile.audio_kbps * 1000) / 8
    return len(clips), renders, seconds, size


def _needed(items: Sequence[Item], fillings: Mapping[str, Filling], intake: Intake) -> list[str]:
    used = {ref.id for item in items for ref in item.draft.sources}
    rejections = (each for filling in fillings.values() for each in filling.rejections)
    used |= {f"{each.dataset}/{each.video_id}" for each in rejections if each.reason == "reserve"}
    return sorted(each for each in used if intake.videos[each].source.media is None)
