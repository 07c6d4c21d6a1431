"""Runs a recipe's `propose`, `refine` and `stock` over videos, and replays what was deferred."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from avforge.categories.category import Annexes
from avforge.core.cache import Cache
from avforge.core.effects import Ask, Deferred
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.hashing import digest
from avforge.core.item import Rejection, Stage
from avforge.core.loops import completed
from avforge.core.manifest import Manifest
from avforge.core.packs import Uncached
from avforge.core.workspace import Workspace
from avforge.tasks.asking.replies import Receipt
from avforge.tasks.pipeline.effects import VideoEffects
from avforge.tasks.pipeline.intake import Intake
from avforge.tasks.pipeline.recalling import recall
from avforge.tasks.project import Order, Project
from avforge.tasks.recipes import AnyRecipe, Candidate, Stock
from avforge.tasks.scheduling import Scheduler

# A study asks hundreds of times, and only its last replies tell why it failed.
_STUDY_TRAIL = 8


@dataclass(slots=True)
class Refinement:
    """Of one video, or of all."""

    proposed: dict[str, int] = field(default_factory=dict)
    """By dataset."""
    candidates: list[Candidate[Any]] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    stock: list[Stock] = field(default_factory=list)
    annexes: dict[str, Annexes] = field(default_factory=dict)
    """By the source's id."""
    waiting: list[Ask] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)
    answered: list[Ask] = field(default_factory=list)
    """Only where a few candidates are refined, to be shown."""


def rejection_of(category: str, candidate: Candidate[Any], stage: Stage, why: Reject) -> Rejection:
    source = candidate.video.source
    names = candidate.id, category, source.dataset, source.video_id
    # Most candidates that find no room are told so in the same words.
    return Rejection(*names, stage, why.reason, sys.intern(why.detail), candidate.trail)


@dataclass(slots=True)
class Refinery:
    """One category's videos, each as far as the replies so far have taken it."""

    order: Order
    project: Project
    intake: Intake
    scheduler: Scheduler
    dry: bool = False
    """Nothing is decoded, and a missing reply is assumed where the recipe says how."""
    only: Set[str] | None = None
    """Ids of the candidates to refine, if not all."""
    _results: dict[str, Refinement] = field(default_factory=dict)
    """By the source's id, while any video waits."""
    _settled: Refinement | None = None

    def start(self) -> Self:
        recipe, datasets = self.order.recipe, self.order.datasets
        videos = [v for v in self.intake.videos.values() if v.source.dataset in datasets]
        # Stock costs a decode of every video, which is wasted if nothing will borrow it.
        if any(True for video in videos for _ in recipe.propose(video)):
            self._refine(videos)
        return self

    def replay(self, answered: Set[str]) -> None:
        self._refine(
            [
                self.intake.videos[source_id]
                for source_id, result in self._results.items()
                if any(ask.key in answered for ask in result.waiting)
            ]
        )

    @property
    def waiting(self) -> list[Ask]:
        return [ask for result in self._results.values() for ask in result.waiting]

    @property
    def whole(self) -> Refinement:
        if self._settled:
            return self._settled
        whole = Refinement()
        for result in self._results.values():
            for dataset, count in result.proposed.items():
                whole.proposed[dataset] = whole.proposed.get(dataset, 0) + count
            whole.candidates += result.candidates
            whole.rejections += result.rejections
            whole.stock += result.stock
            whole.annexes |= result.annexes
            whole.waiting += result.waiting
            whole.receipts += result.receipts
            whole.answered += result.answered
        return whole

    def _refine(self, videos: list[Video]) -> None:
        recipe, manifest = self.order.recipe, self.project.manifest
        name, cache = f"refine {recipe.name}", self.project.workspace.cache
        work = partial(refine_shard, recipe, manifest, dry=self.dry, only=self.only)
        found: Sequence[Refinement | Uncached | None]
        if recipe.models and (manifest.cluster or manifest.run.processes):
            # Each reply is a file of its own, and many processes read them faster than one.
            found = self.scheduler.map(name, partial(work, cache), videos, _length)
        else:
            found = recall(name, work, videos, cache, self.scheduler, _length)
        for video, result in zip(videos, found, strict=True):
            if isinstance(result, Refinement):
                self._results[video.source.id] = result
            else:
                self._results.pop(video.source.id, None)
        if not self.waiting:
            self._settled, self._results = self.whole, {}


def _length(video: Video) -> float:
    return video.footage.span.length


def rounds(
    refineries: Collection[Refinery], answer: Callable[[Collection[Ask]], Set[str]]
) -> Iterator[None]:
    """Asks and replays until nothing waits, and yields after each round.

    Categories go through the rounds together, so that a model is loaded once for all of them.
    """
    while asks := [ask for refinery in refineries for ask in refinery.waiting]:
        answered = answer(asks)
        for refinery in refineries:
            refinery.replay(answered)
        yield


def refine_shard(
    recipe: AnyRecipe,
    manifest: Manifest,
    cache: Cache,
    videos: Sequence[Video],
    *,
    dry: bool,
    only: Set[str] | None = None,
) -> list[Refinement | Uncached | None]:
    """None for a video that has nothing to do with the category, as most have."""

    async def refine_each(scratch: Path | None) -> list[Refinement | Uncached | None]:
        results: list[Refinement | Uncached | None] = []
        for video in videos:
            effects = VideoEffects(manifest, video, cache, scratch, prompts=recipe.prompts)
            try:
                found = await _refine_video(recipe, video, effects, only)
            except Uncached:
                results.append(Uncached())
                continue
            finally:
                effects.close()
            concerned = found.proposed or found.stock or found.waiting or found.receipts
            results.append(found if concerned else None)
        return results

    if dry:
        return completed(refine_each(None))
    with TemporaryDirectory(dir=Workspace(manifest.workspace).scratch) as scratch:
        return completed(refine_each(Path(scratch)))


async def _refine_video(
    recipe: AnyRecipe, video: Video, effects: VideoEffects, only: Set[str] | None
) -> Refinement:
    result = Refinement(waiting=effects.waiting, receipts=effects.receipts)
    if only is not None:
        result.answered = effects.answered
    source_id = video.source.id
    repeats: dict[object, int] = {}
    proposals, study, unfit = list(recipe.propose(video)), None, None
    try:
        if not all(isinstance(plan, Reject) for _, plan in proposals):
            study = await recipe.study(video, effects)
    except Deferred:
        return result
    except Reject as reject:
        unfit = reject
    if study:
        result.annexes[source_id] = study.annexes()
    studied = tuple(effects.trail)
    for key, plan in proposals:
        repeats[key] = repeats.get(key, 0) + 1
        name = digest(recipe.name, source_id, key, repeats[key])
        if only is not None and name not in only:
            continue
        candidate = Candidate(name, video, plan, recipe.seed, study=study)
        if isinstance(plan, Reject):
            result.rejections.append(rejection_of(recipe.name, candidate, "propose", plan))
            continue
        if unfit:
            asked = Candidate(name, video, plan, recipe.seed, trail=studied[-_STUDY_TRAIL:])
            result.rejections.append(rejection_of(recipe.name, asked, "refine", unfit))
            continue
        effects.trail.clear()
        try:
            refined = await recipe.refine(candidate, effects)
        except Deferred:
            continue
        except Reject as reject:
            asked = Candidate(name, video, plan, recipe.seed, trail=tuple(effects.trail))
            result.rejections.append(rejection_of(recipe.name, asked, "refine", reject))
        else:
            trail = (*effects.trail, *refined.trail)
            result.candidates.append(
                Candidate(name, video, refined.plan, recipe.seed, refined.stratum, trail)
            )
    if repeats:
        result.proposed[video.source.dataset] = sum(repeats.values())
    # A video that cannot lend is no candidate, so there is nothing to record.
    with suppress(Reject, Deferred):
        if only is None and (stock := await recipe.stock(video, effects)):
            result.stock.append(stock)
    return result
