"""A build, from a manifest to a release."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from avforge.core.errors import BuildError
from avforge.core.grouping import Provenance
from avforge.core.item import Split
from avforge.core.memory import rarely_collecting
from avforge.gates import leaks
from avforge.models.costs import Cost
from avforge.tasks.asking.replies import refuse_mostly_invalid
from avforge.tasks.clips.rendering import render_inputs
from avforge.tasks.pipeline.funnel import by_reason, report, why_empty
from avforge.tasks.pipeline.intake import (
    Intake,
    measured,
    refuse_unread,
    remember_readable,
    take_in,
)
from avforge.tasks.pipeline.making import Maker
from avforge.tasks.pipeline.refining import Refinement, Refinery, rounds
from avforge.tasks.pipeline.sources import convert_all, refuse_empty
from avforge.tasks.project import Order, Project
from avforge.tasks.release.approval import admit, outstanding
from avforge.tasks.release.carrying import carry_over
from avforge.tasks.release.filing import Filed, Part, file_part
from avforge.tasks.release.publishing import Contents, publish
from avforge.tasks.scheduling import Scheduler
from avforge.tasks.selection.composing import judge_of
from avforge.tasks.selection.ledger import Places
from avforge.tasks.selection.roster import Roster, enrol
from avforge.tasks.selection.selecting import Selector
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
    lost_replicas: Sequence[str]
    """How each model server that the build had to do without failed."""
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
    desk = _Desk(project, verdicts)
    if only:
        carry_over(only, project, intake, places, partial(desk.file, carried=True))
    calls, rendered, encoded_whole = _make(
        orders, desk, intake, places, scheduler, every_source=not only
    )
    parts = [desk.filed[name] for name in project.orders if name in desk.filed]
    release, new = scheduler.stage(
        "publish", partial(_publish, parts, project, intake, places, scheduler)
    )

    rejections = {"sources": intake.rejections} | {part.name: part.rejections for part in parts}
    return Built(
        release,
        new,
        {part.name: part.counts for part in parts if part.counts},
        rendered,
        encoded_whole,
        {name: by_reason(each) for name, each in rejections.items() if each},
        {**project.skipped, **{p.name: why_empty(p.rejections) for p in parts if p.empty}},
        calls.spent,
        calls.lost_replicas,
        {part.name: len(part.pending) for part in parts if part.pending},
        {part.name: count for part in parts if (count := desk.lapsed[part.name])},
        desk.unapplied,
    )


@dataclass(frozen=True, slots=True)
class _Calls:
    spent: Mapping[str, Cost]
    lost_replicas: Sequence[str]


@dataclass(frozen=True, slots=True)
class _Desk:
    """Takes each category's items once, and keeps what the build has yet to say of them."""

    project: Project
    verdicts: Verdicts
    filed: dict[str, Filed] = field(default_factory=dict)
    lapsed: dict[str, int] = field(default_factory=dict)
    unapplied: dict[str, int] = field(default_factory=dict)

    def file(self, part: Part, *, carried: bool = False) -> None:
        if not carried:
            part = admit(part, self.project, self.verdicts)
        elif count := outstanding(part, self.verdicts):
            self.unapplied[part.name] = count
        self.lapsed[part.name] = self.verdicts.count_lapsed(part.held)
        self.filed[part.name] = file_part(part, self.project.workspace.staging)


def _make(
    orders: Mapping[str, Order],
    desk: _Desk,
    intake: Intake,
    places: Places,
    scheduler: Scheduler,
    *,
    every_source: bool,
) -> tuple[_Calls, int, int]:
    project, verdicts = desk.project, desk.verdicts
    rosters, calls = _refine(orders, project, intake, verdicts, scheduler)
    if every_source:
        _refuse_barren(rosters.values(), project)

    def select_and_render() -> tuple[int, int]:
        maker = Maker(Selector(project, intake, rosters, places, verdicts), scheduler)
        maker.make(desk.file)
        return maker.rendered, len(maker.fallbacks)

    return calls, *scheduler.stage("select and render", select_and_render)


def _refine(
    orders: Mapping[str, Order],
    project: Project,
    intake: Intake,
    verdicts: Verdicts,
    scheduler: Scheduler,
) -> tuple[dict[str, Roster], _Calls]:
    refineries = [
        scheduler.stage(
            f"refine {name}", partial(_start, Refinery(order, project, intake, scheduler))
        )
        for name, order in orders.items()
    ]
    calls = _Calls({}, [])
    if any(refinery.waiting for refinery in refineries):
        calls = scheduler.stage("ask models", partial(_ask, refineries, project, intake, scheduler))
    return {each.order.recipe.name: _roster(each, verdicts) for each in refineries}, calls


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
) -> _Calls:
    # The openai library is slow to import, and most builds ask nothing.
    from avforge.tasks.asking.rounds import Asker

    with closing(Asker(project, scheduler)) as asker:
        prepare = partial(render_inputs, project, intake, scheduler)
        try:
            for _ in rounds(refineries, partial(asker.answer, prepare=prepare)):
                for refinery in refineries:
                    refuse_mostly_invalid(refinery.whole.receipts)
        finally:
            costs = [{"stage": stage, **asdict(cost)} for stage, cost in asker.spent.items()]
            scheduler.report("model calls", costs)
    return _Calls(asker.spent, list(asker.lost.values()))


def _refuse_empty(order: Order, whole: Refinement) -> None:
    if order.required and not whole.candidates:
        raise BuildError(f"{order.recipe.name} has no items: {why_empty(whole.rejections)}")


def _roster(refinery: Refinery, verdicts: Verdicts) -> Roster:
    _refuse_empty(refinery.order, whole := refinery.whole)
    judge = judge_of(refinery.order.recipe, refinery.intake.videos, verdicts)
    return enrol(refinery.order, whole, judge)


def _refuse_barren(rosters: Collection[Roster], project: Project) -> None:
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


def _publish(
    parts: Sequence[Filed], project: Project, intake: Intake, places: Places, scheduler: Scheduler
) -> tuple[Path, bool]:
    if all(part.empty for part in parts):
        rejections = [each for part in parts for each in part.rejections]
        raise BuildError(f"no category has any items: {why_empty(rejections)}")
    footprints = [part.footprint for part in parts]
    used = set[str]().union(*(ids for each in footprints for ids in each.sources.values()))
    provenance = {source_id: Provenance.of(intake.videos[source_id]) for source_id in used}
    if found := leaks(footprints, provenance, project.grouping):
        raise BuildError(f"the splits leak: {found[0]}. Build without --only.")
    # Saved first: a release must never exist whose groups could still be moved.
    commit = partial(places.save, released={video.group_id for video in provenance.values()})
    contents = Contents(parts, provenance, intake.rejections, intake.funnel)
    return publish(contents, project, scheduler, commit)
