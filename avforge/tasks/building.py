"""A build, from a manifest to a release."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from avforge.core.errors import BuildError, Reject
from avforge.core.grouping import Provenance
from avforge.core.item import Split
from avforge.core.measurements import ClipFacts
from avforge.core.memory import rarely_collecting
from avforge.core.release import Method
from avforge.core.timeline import Timeline
from avforge.gates import check_clips, leaks
from avforge.models.costs import Cost
from avforge.tasks.funnel import by_reason, category_funnel, report, why_empty
from avforge.tasks.intake import (
    Intake,
    measured,
    refuse_unread,
    remember_readable,
    take_in,
)
from avforge.tasks.project import Order, Project
from avforge.tasks.refining import Refinement, Refinery, rounds
from avforge.tasks.release.approval import admit, outstanding
from avforge.tasks.release.carrying import carried_parts
from avforge.tasks.release.linking import MediaCopy
from avforge.tasks.release.publishing import Contents, Part, count_splits, publish
from avforge.tasks.release.tables import annex_rows
from avforge.tasks.rendering import Clips, clip_path, render_clips, render_inputs, report_fallbacks
from avforge.tasks.replies import refuse_mostly_invalid
from avforge.tasks.scheduling import Scheduler
from avforge.tasks.selection.composing import judge_of
from avforge.tasks.selection.filling import Filling
from avforge.tasks.selection.ledger import Places
from avforge.tasks.selection.roster import Roster, enrol
from avforge.tasks.selection.selecting import Selector, clips_of
from avforge.tasks.sources import convert_all, refuse_empty
from avforge.tasks.verdicts import Verdicts


@dataclass(frozen=True, slots=True)
class Built:
    release: Path
    new: bool
    """False if the newest release held all this already."""
    counts: Mapping[str, Mapping[Split, int]]
    rendered: int
    encoded_whole: int
    """Clips whose spliced picture failed its check, in this build or in the one that made them."""
    rejected: Mapping[str, Mapping[str, int]]
    """Counts by reason, under the category's name or under `sources`."""
    skipped: Mapping[str, str]
    spent: Mapping[str, Cost]
    """What this build paid to models, by stage."""
    pending: Mapping[str, int]
    """By category, the items that wait for approval."""
    lapsed: Mapping[str, int]
    """By category, the items that were rejected or corrected, and have changed since."""
    unapplied: Mapping[str, int]
    """By category that was carried over, the items that its next build will drop or change."""


@rarely_collecting()
def build(
    project: Project, scheduler: Scheduler, *, only: str | None = None, accept_lost: bool = False
) -> Built:
    """The caller holds the workspace. With `only`, the other categories are carried over."""
    orders = project.orders
    if only:
        only = project.chosen(only)
        orders = {only: replace(orders[only], required=True)}
    verdicts = Verdicts.of(project.workspace)
    intake = scheduler.stage("sources", partial(_sources, project, scheduler, accept_lost))
    places = Places(project.workspace.split_ledger, intake.groups)
    parts = list(carried_parts(only, project, intake, places)) if only else []

    refineries = [
        scheduler.stage(
            f"refine {name}", partial(_start, Refinery(order, project, intake, scheduler))
        )
        for name, order in orders.items()
    ]
    spent: dict[str, Cost] = {}
    if any(refinery.waiting for refinery in refineries):
        spent = scheduler.stage("ask models", partial(_ask, refineries, project, intake, scheduler))
    rosters = [_roster(refinery, verdicts) for refinery in refineries]
    if not only:
        _refuse_barren(rosters, project)
    made, rendered, encoded_whole = scheduler.stage(
        "select and render", partial(_make, rosters, project, intake, places, verdicts, scheduler)
    )
    unapplied = {part.name: count for part in parts if (count := outstanding(part, verdicts))}
    by_name = {part.name: part for part in (*parts, *(admit(p, project, verdicts) for p in made))}
    parts = [by_name[name] for name in project.orders if name in by_name]
    release, new = scheduler.stage(
        "publish", partial(_publish, parts, project, intake, places, scheduler)
    )

    rejections = {"sources": intake.rejections} | {part.name: part.rejections for part in parts}
    return Built(
        release,
        new,
        {part.name: count_splits(part.items) for part in parts if part.items},
        rendered,
        encoded_whole,
        {name: by_reason(each) for name, each in rejections.items() if each},
        {**project.skipped, **{p.name: why_empty(p.rejections) for p in parts if not p.held}},
        spent,
        {part.name: len(part.pending) for part in parts if part.pending},
        {part.name: count for part in parts if (count := verdicts.count_lapsed(part.held))},
        unapplied,
    )


def _sources(project: Project, scheduler: Scheduler, accept_lost: bool) -> Intake:
    conversions = convert_all(project)
    refuse_empty(conversions)
    intake = take_in(project, conversions, measured, scheduler)
    report(scheduler, "sources", intake.funnel, intake.rejections)
    remember_readable(project, intake, accept_lost=accept_lost)
    refuse_unread(intake)
    return intake


def _start(refinery: Refinery) -> Refinery:
    """What is wrong already is said before any model is paid."""
    whole = refinery.start().whole
    refuse_mostly_invalid(whole.receipts)
    if not whole.waiting:
        _refuse_empty(refinery.order, whole)
    return refinery


def _ask(
    refineries: Sequence[Refinery], project: Project, intake: Intake, scheduler: Scheduler
) -> dict[str, Cost]:
    # The openai library is slow to import, and most builds ask nothing.
    from avforge.tasks.asking import Asker

    with closing(Asker(project, scheduler)) as asker:
        prepare = partial(render_inputs, project, intake, scheduler)
        try:
            for _ in rounds(refineries, partial(asker.answer, prepare=prepare)):
                for refinery in refineries:
                    refuse_mostly_invalid(refinery.whole.receipts)
        finally:
            costs = [{"stage": stage, **asdict(cost)} for stage, cost in asker.spent.items()]
            scheduler.report("model calls", costs)
    return asker.spent


def _refuse_empty(order: Order, whole: Refinement) -> None:
    if order.required and not whole.candidates:
        raise BuildError(f"{order.recipe.name} has no items: {why_empty(whole.rejections)}")


def _roster(refinery: Refinery, verdicts: Verdicts) -> Roster:
    _refuse_empty(refinery.order, whole := refinery.whole)
    judge = judge_of(refinery.order.recipe, refinery.intake.videos, verdicts)
    return enrol(refinery.order, whole, judge)


def _refuse_barren(rosters: Sequence[Roster], project: Project) -> None:
    """A source that could serve this build, and gives it nothing, is most likely set up wrongly."""
    giving = {each.video.source.dataset for roster in rosters for each in roster.candidates}
    giving |= {each.video.source.dataset for roster in rosters for each in roster.stock}
    for entry in project.manifest.sources:
        served = [roster for roster in rosters if entry.title in roster.order.datasets]
        if served and entry.title not in giving:
            lost = [r for roster in served for r in roster.rejections if r.dataset == entry.title]
            names = ", ".join(roster.name for roster in served)
            raise BuildError(
                f"the source {entry.title} yields nothing for {names}: {why_empty(lost)}"
            )


def _make(
    rosters: Sequence[Roster],
    project: Project,
    intake: Intake,
    places: Places,
    verdicts: Verdicts,
    scheduler: Scheduler,
) -> tuple[list[Part], int, int]:
    """A bundle that fails to render gives its place to the next in line."""
    entered = [each for each in rosters if each.candidates]
    selector = Selector(project, intake, entered, places, verdicts)
    clips: Clips = {}
    checked: set[tuple[Timeline, ...]] = set()
    rendered = 0
    while True:
        fillings = selector.select()
        chosen = (clips_of(bundle) for each in fillings.values() for bundle in each.bundles)
        fresh = [bundle for bundle in dict.fromkeys(chosen) if bundle not in checked]
        found, count = render_clips(fresh, project, intake, scheduler)
        clips |= found
        checked.update(fresh)
        rendered += count
        failures = {bundle: fault for bundle in fresh if (fault := _fault(bundle, clips))}
        if not failures:
            break
        selector.broken |= failures

    parts = []
    for roster in rosters:
        filling = fillings.get(roster.name, Filling(rejections=list(roster.rejections)))
        parts.append(part := _part(roster, filling, clips, project))
        if part.funnel:
            report(scheduler, part.name, part.funnel, part.rejections)
        if roster.order.required and not part.items:
            raise BuildError(f"{part.name} has no items: {why_empty(part.rejections)}")
    return parts, rendered, report_fallbacks(scheduler, clips)


def _fault(bundle: tuple[Timeline, ...], clips: Clips) -> Reject | None:
    try:
        check_clips({timeline: _facts(clips, timeline) for timeline in bundle})
    except Reject as reject:
        return reject
    return None


def _facts(clips: Clips, timeline: Timeline) -> ClipFacts:
    if isinstance(facts := clips[timeline], Reject):
        raise facts
    return facts


def _part(roster: Roster, filling: Filling, clips: Clips, project: Project) -> Part:
    manifest, cache = project.manifest, project.workspace.cache
    items, media = [], {}
    for item in (item for bundle in filling.bundles for item in bundle):
        paths = {}
        for suffix, timeline in item.draft.clips.items():
            checksum = _facts(clips, timeline).sha256
            paths[suffix] = path = f"media/{checksum[:24]}{timeline.suffix}"
            media[path] = MediaCopy(partial(clip_path, cache, timeline, manifest.render), checksum)
        items.append(replace(item, media=paths))
    settings = roster.order.recipe.settings.model_dump(mode="json")
    funnel = list(category_funnel(roster.name, roster.proposed, filling.rejections))
    models: dict[str, str] = {role: entry.public_name for role, entry in manifest.models.items()}
    prompts = project.prompts.texts(roster.name)
    method = Method(manifest.seed, settings, manifest.render, prompts, models)
    annexes = annex_rows(roster.annexes, items)
    return Part(roster.name, method, items, filling.rejections, funnel, media, annexes)


def _publish(
    parts: Sequence[Part], project: Project, intake: Intake, places: Places, scheduler: Scheduler
) -> tuple[Path, bool]:
    items = [item for part in parts for item in part.held]
    if not items:
        rejections = [each for part in parts for each in part.rejections]
        raise BuildError(f"no category has any items: {why_empty(rejections)}")
    used = {ref.id for item in items for ref in item.draft.sources}
    provenance = {source_id: Provenance.of(intake.videos[source_id]) for source_id in used}
    if found := leaks(items, provenance, project.grouping):
        raise BuildError(f"the splits leak: {found[0]}. Build without --only.")
    # Saved first: a release must never exist whose groups could still be moved.
    commit = partial(places.save, released={video.group_id for video in provenance.values()})
    contents = Contents(parts, provenance, intake.rejections, intake.funnel)
    return publish(contents, project, scheduler, commit)
