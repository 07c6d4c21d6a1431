"""Selects and renders. A bundle whose clips fail gives its place to the next in line."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from avforge.core.errors import BuildError, Reject
from avforge.core.item import Bundle
from avforge.core.measurements import ClipFacts
from avforge.core.release import Method
from avforge.core.timeline import Timeline
from avforge.tasks.clips.rendering import (
    Clips,
    cached_clips,
    check_bundle,
    locate_clip,
    render_anew,
)
from avforge.tasks.pipeline.funnel import category_funnel, report, why_empty
from avforge.tasks.project import Project
from avforge.tasks.release.filing import Part
from avforge.tasks.release.linking import MediaCopy
from avforge.tasks.release.tables import annex_rows
from avforge.tasks.scheduling import Scheduler
from avforge.tasks.selection.filling import Filling
from avforge.tasks.selection.roster import Roster
from avforge.tasks.selection.selecting import Selector, clips_of

_Together: TypeAlias = tuple[Timeline, ...]
"""The clips of one bundle."""

# Categories are rendered together, since the clips of one video share work, until there are these.
_ENOUGH_CLIPS = 50_000


@dataclass(frozen=True, slots=True)
class _Inspection:
    clips: Clips = field(default_factory=dict)
    read: set[_Together] = field(default_factory=set)
    """Those whose facts are in `clips`."""
    faults: dict[_Together, Reject] = field(default_factory=dict)

    def add(self, bundles: Iterable[_Together], found: Clips) -> None:
        self.clips.update(found)
        for bundle in bundles:
            self.read.add(bundle)
            try:
                check_bundle(bundle, self.clips)
            except Reject as reject:
                self.faults[bundle] = reject.with_traceback(None)

    def facts(self, timeline: Timeline) -> ClipFacts:
        if isinstance(facts := self.clips[timeline], Reject):
            raise facts
        return facts

    def copy(self) -> "_Inspection":
        return _Inspection(self.clips.copy(), self.read.copy(), self.faults.copy())


@dataclass(slots=True)
class Maker:
    """Items take most of a build's memory, so it holds the train items of one category at most."""

    selector: Selector
    scheduler: Scheduler
    rendered: int = 0
    fallbacks: dict[Timeline, str] = field(default_factory=dict)
    """Why each clip that had to be encoded whole had to be."""

    def make(self, take: Callable[[Part], None]) -> None:
        """Gives `take` the selector's categories, in any order."""
        # A failure in a held-out split can take groups from train, so those are settled first.
        held_out = _Inspection()
        self.selector.hold_out()
        while self._any_break(self.selector.held_out_bundles, held_out):
            self.selector.hold_out()

        names = deque(self.selector.rosters)
        while names:
            later: list[str] = []
            unrendered: list[_Together] = []
            while names and sum(map(len, unrendered)) < _ENOUGH_CLIPS:
                unrendered += self._finish(name := names.popleft(), held_out.copy(), take)
                if name in self.selector.rosters:
                    later.append(name)
            self._render(unrendered)
            unrendered.clear()
            for name in later:
                self._finish(name, held_out.copy(), take, render=True)
        if rows := [{"video": clip.lead.id, "why": why} for clip, why in self.fallbacks.items()]:
            self.scheduler.report("encoded whole", rows)

    def _finish(
        self,
        name: str,
        inspection: _Inspection,
        take: Callable[[Part], None],
        *,
        render: bool = False,
    ) -> list[_Together]:
        """Without `render`, a category that lacks clips is left for later, and they come back."""
        roster = self.selector.rosters[name]
        select = self.selector.finisher(roster)
        filling = select()
        if not render and (missing := self._recall(filling.bundles, inspection)):
            return missing
        while self._any_break(filling.bundles, inspection):
            filling = select()
        self.fallbacks |= _fallbacks(inspection.clips)
        part = _part_of(roster, filling, inspection, self.selector.project)
        if part.funnel:
            report(self.scheduler, part.name, part.funnel, part.rejections)
        if roster.order.required and not part.items:
            raise BuildError(f"{part.name} has no items: {why_empty(part.rejections)}")
        take(part)
        self.selector.retire(name)
        return []

    def _any_break(self, bundles: Iterable[Bundle], inspection: _Inspection) -> bool:
        """Renders and checks them. If any is newly found faulty, the selection must be redone."""
        if missing := self._recall(bundles, inspection):
            inspection.add(missing, self._render(missing))
        broken = self.selector.broken
        known = len(broken)
        broken |= inspection.faults
        return len(broken) > known

    def _recall(self, bundles: Iterable[Bundle], inspection: _Inspection) -> list[_Together]:
        """Checks those that are in the cache, and returns the others."""
        fresh = dict.fromkeys(c for c in map(clips_of, bundles) if c not in inspection.read)
        project = self.selector.project
        found, missing = cached_clips(fresh, project.workspace.cache, project.manifest.render)
        for bundle in missing:
            del fresh[bundle]
        inspection.add(fresh, found)
        return missing

    def _render(self, bundles: Iterable[_Together]) -> Clips:
        project, intake = self.selector.project, self.selector.intake
        unique = list(dict.fromkeys(bundles))
        clips = render_anew(unique, project, intake, self.scheduler, project.manifest.render)
        self.rendered += len(clips)
        return clips


def _fallbacks(clips: Clips) -> Mapping[Timeline, str]:
    return {
        timeline: facts.splice_failure
        for timeline, facts in clips.items()
        if isinstance(facts, ClipFacts) and facts.splice_failure
    }


def _part_of(roster: Roster, filling: Filling, inspection: _Inspection, project: Project) -> Part:
    manifest, cache = project.manifest, project.workspace.cache
    items, media = [], {}
    for item in (item for bundle in filling.bundles for item in bundle):
        paths = {}
        for suffix, timeline in item.draft.clips.items():
            checksum = inspection.facts(timeline).sha256
            paths[suffix] = path = f"media/{checksum[:24]}{timeline.suffix}"
            media[path] = MediaCopy(locate_clip(cache, timeline, manifest.render), checksum)
        items.append(replace(item, media=paths))
    settings = roster.order.recipe.settings.model_dump(mode="json")
    funnel = list(category_funnel(roster.name, roster.proposed, filling.rejections))
    models: dict[str, str] = {role: entry.public_name for role, entry in manifest.models.items()}
    prompts = project.prompts.texts(roster.name)
    method = Method(manifest.seed, settings, manifest.render, prompts, models)
    annexes = annex_rows(roster.annexes, items)
    return Part(roster.name, method, items, filling.rejections, funnel, media, annexes)
