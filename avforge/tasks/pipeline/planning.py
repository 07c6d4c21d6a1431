"""A dry run: the same selection as a build, from annotations and the cache alone."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avforge.categories import CATEGORIES
from avforge.core.clock import Seconds
from avforge.core.item import SPLITS, Split
from avforge.core.measurements import ClipFacts
from avforge.core.memory import rarely_collecting
from avforge.core.timeline import Timeline
from avforge.models.costs import Cost, prompt_tokens
from avforge.tasks.clips.rendering import cached_clip
from avforge.tasks.parquet import write_rows
from avforge.tasks.pipeline.funnel import by_reason, why_empty
from avforge.tasks.pipeline.intake import Intake, assumed, take_in
from avforge.tasks.pipeline.refining import Refinery
from avforge.tasks.pipeline.sources import convert_all
from avforge.tasks.project import Project
from avforge.tasks.release import tables
from avforge.tasks.scheduling import Progress, Threads, unwatched
from avforge.tasks.selection.composing import judge_of
from avforge.tasks.selection.filling import Filling
from avforge.tasks.selection.ledger import Places
from avforge.tasks.selection.roster import Roster, enrol
from avforge.tasks.selection.selecting import Selector, Shortfall
from avforge.tasks.verdicts import Verdicts

# What the default profile took on 124 sync clips of real web videos.
_BITS_PER_PIXEL = 0.067
_FLAC_BYTES_PER_S = 18_000
# Composing all of a large train split would take most of the time, only to sum up its clips.
_SAMPLE = 500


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
    """Still to pay, if every missing reply lets its candidate through."""
    model_tokens: int
    """Of those calls' prompts and media, estimated at Qwen3-Omni's rates."""
    model_stages: Mapping[str, Cost]
    videos_needed: Sequence[str]
    """Missing videos of the items, and of the spares of held-out splits."""


@dataclass(frozen=True, slots=True)
class _Load:
    clips: float = 0
    renders: float = 0
    seconds: Seconds = 0
    size: float = 0


@rarely_collecting()
def plan(project: Project, *, out: Path | None = None, progress: Progress = unwatched) -> Forecast:
    """`out` gets the items. What no build has measured is assumed to be usable."""
    # It is all Python, which a second thread would only slow.
    scheduler = Threads(progress, workers=1)
    intake = take_in(project, convert_all(project), assumed, scheduler)
    rosters, asks, verdicts = [], {}, Verdicts.of(project.workspace)
    for order in project.orders.values():
        refinement = Refinery(order, project, intake, scheduler, dry=True).start().whole
        for ask in refinement.waiting:
            asks[ask.key] = ask.stage, prompt_tokens(ask, project.manifest.models[ask.role].input)
        rosters.append(enrol(order, refinement, judge_of(order.recipe, intake.videos, verdicts)))
    progress("select", 0, 1)
    fillings, shortfalls = _select(rosters, project, intake, None if out else _SAMPLE)
    progress("select", 1, 1)

    counts: dict[str, dict[Split, int]] = {}
    rejections, loads = {"sources": intake.rejections}, [_Load()]
    for roster in rosters:
        filling = fillings.get(roster.name, Filling(rejections=list(roster.rejections)))
        rejections[roster.name] = filling.rejections
        if filling.taken:
            counts[roster.name] = _counts(filling, roster.bundle_size)
            loads += _loads(filling, counts[roster.name], project, intake)
    if out:
        _write_items(fillings.values(), project, out)
    empty = {r.name: why_empty(rejections[r.name]) for r in rosters if r.name not in counts}
    return Forecast(
        counts=counts,
        rejected={name: by_reason(each) for name, each in rejections.items() if each},
        skipped={**project.skipped, **empty},
        shortfalls=shortfalls,
        clips=round(sum(load.clips for load in loads)),
        renders=round(sum(load.renders for load in loads)),
        hours=round(sum(load.seconds for load in loads) / 3600, 2),
        disk_gb=round(sum(load.size for load in loads) / 1e9, 2),
        model_calls=len(asks),
        model_tokens=sum(tokens for _, tokens in asks.values()),
        model_stages=_by_stage(asks.values()),
        videos_needed=_needed(fillings.values(), intake),
    )


def _by_stage(calls: Iterable[tuple[str, int]]) -> dict[str, Cost]:
    stages: dict[str, Cost] = {}
    for stage, tokens in calls:
        stages[stage] = stages.get(stage, Cost()) + Cost(1, tokens)
    return stages


def _select(
    rosters: Sequence[Roster], project: Project, intake: Intake, sample: int | None
) -> tuple[dict[str, Filling], dict[str, str]]:
    """A shortfall stops a build. Here it is noted, and the other categories are still met."""
    shortfalls: dict[str, str] = {}
    entered = {roster.name: roster for roster in rosters if roster.candidates}
    verdicts = Verdicts.of(project.workspace)
    while True:
        places = Places(project.workspace.split_ledger, intake.groups)
        try:
            selector = Selector(project, intake, entered, places, verdicts, shortfalls, sample)
            selector.hold_out()
            return {name: selector.finisher(each)() for name, each in entered.items()}, shortfalls
        except Shortfall as shortfall:
            shortfalls[shortfall.category] = str(shortfall)


def _counts(filling: Filling, bundle_size: int) -> dict[Split, int]:
    bundles = Counter(bundle[0].split for bundle in filling.bundles)
    bundles["train"] += len(filling.taken) - len(filling.bundles)
    return {split: bundles[split] * bundle_size for split in SPLITS if bundles[split]}


def _loads(
    filling: Filling, counts: Mapping[Split, int], project: Project, intake: Intake
) -> Iterator[_Load]:
    """Of each composed clip, scaled to stand for those of its split that were not composed."""
    cache, profile = project.workspace.cache, project.manifest.render
    items = [item for bundle in filling.bundles for item in bundle]
    composed = Counter(item.split for item in items)
    recordings: set[Timeline] = set()
    for item in items:
        weight = counts[item.split] / composed[item.split]
        for timeline in item.draft.clips.values():
            if not timeline.picture:
                # Many questions share a recording, and the release holds it once.
                if timeline not in recordings:
                    recordings.add(timeline)
                    cached = timeline.lead.fingerprint and cached_clip(cache, timeline, profile)
                    seconds = timeline.duration
                    yield _Load(1, not cached, seconds, seconds * _FLAC_BYTES_PER_S)
                continue
            facts = cached_clip(cache, timeline, profile) if timeline.lead.fingerprint else None
            picture = intake.videos[timeline.lead.id].footage.streams.picture
            pixels = math.prod(profile.size_for(picture.width, picture.height)) * timeline.frames
            bits = (
                pixels * _BITS_PER_PIXEL
                + (seconds := timeline.duration) * profile.audio_kbps * 1000
            )
            size = facts.size if isinstance(facts, ClipFacts) else bits / 8
            yield _Load(weight, weight * (facts is None), weight * seconds, weight * size)


def _needed(fillings: Collection[Filling], intake: Intake) -> list[str]:
    """Filler and donors are not listed: a build borrows from whatever is there."""
    used = {each.video.source.id for filling in fillings for each in filling.taken}
    rejections = (each for filling in fillings for each in filling.rejections)
    used |= {f"{each.dataset}/{each.video_id}" for each in rejections if each.reason == "reserve"}
    return sorted(each for each in used if intake.videos[each].source.media is None)


def _write_items(fillings: Iterable[Filling], project: Project, out: Path) -> None:
    columns: dict[str, type] = {}
    for name in project.orders:
        columns |= tables.item_columns(CATEGORIES.get(name))
    known = {name: kind for name, kind in columns.items() if not name.startswith("media")}
    items = (item for filling in fillings for bundle in filling.bundles for item in bundle)
    write_rows(out, known, map(tables.item_row, items))
