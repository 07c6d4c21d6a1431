"""Runs a recipe's `propose`, `refine` and `stock` over videos, and replays what was deferred."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from avforge.core.effects import Ask, Deferred
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.hashing import digest
from avforge.core.item import Rejection, Stage
from avforge.core.manifest import Manifest
from avforge.core.workspace import Workspace
from avforge.tasks.effects import VideoEffects
from avforge.tasks.intake import Intake
from avforge.tasks.project import Order, Project
from avforge.tasks.recipes import AnyRecipe, Candidate, Stock
from avforge.tasks.scheduling import Scheduler


@dataclass(slots=True)
class Refinement:
    """Of one video, or of all."""

    proposed: dict[str, int] = field(default_factory=dict)
    """By dataset."""
    candidates: list[Candidate[Any]] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    stock: list[Stock] = field(default_factory=list)
    waiting: list[Ask] = field(default_factory=list)


def rejection_of(category: str, candidate: Candidate[Any], stage: Stage, why: Reject) -> Rejection:
    source = candidate.video.source
    names = candidate.id, category, source.dataset, source.video_id
    return Rejection(*names, stage, why.reason, why.detail, candidate.trail)


def refine_all(
    order: Order,
    project: Project,
    intake: Intake,
    scheduler: Scheduler,
    answer: Callable[[Collection[Ask]], None] | None,
) -> Refinement:
    """Without `answer` it is a dry run: nothing is decoded, and questions stay unanswered."""
    recipe = order.recipe
    videos = [video for video in intake.videos.values() if video.source.dataset in order.datasets]
    # Stock costs a decode of every video, which is wasted if nothing will borrow it.
    if not any(True for video in videos for _ in recipe.propose(video)):
        return Refinement()
    work = partial(_refine_shard, recipe, project.manifest, answer is None)
    results: dict[str, Refinement] = {}
    while videos:
        found = scheduler.map(f"refine {recipe.name}", work, videos)
        results.update(zip((video.source.id for video in videos), found, strict=True))
        videos = [video for video in videos if results[video.source.id].waiting]
        if answer is None:
            break
        if videos:
            answer(dict.fromkeys(ask for result in found for ask in result.waiting))

    whole = Refinement()
    for result in results.values():
        for dataset, count in result.proposed.items():
            whole.proposed[dataset] = whole.proposed.get(dataset, 0) + count
        whole.candidates += result.candidates
        whole.rejections += result.rejections
        whole.stock += result.stock
        whole.waiting += result.waiting
    return whole


def _refine_shard(
    recipe: AnyRecipe, manifest: Manifest, dry: bool, videos: list[Video]
) -> list[Refinement]:
    async def refine_each(scratch: Path | None) -> list[Refinement]:
        results = []
        for video in videos:
            with closing(VideoEffects(manifest, video, scratch)) as effects:
                results.append(await _refine_video(recipe, video, effects))
        return results

    if dry:
        return asyncio.run(refine_each(None))
    with TemporaryDirectory(dir=Workspace(manifest.workspace).scratch) as scratch:
        return asyncio.run(refine_each(Path(scratch)))


async def _refine_video(recipe: AnyRecipe, video: Video, effects: VideoEffects) -> Refinement:
    result, source_id = Refinement(waiting=effects.waiting), video.source.id
    repeats: dict[object, int] = {}
    for key, plan in recipe.propose(video):
        repeats[key] = repeats.get(key, 0) + 1
        name = digest(recipe.name, source_id, key, repeats[key])
        candidate = Candidate(name, video, plan, recipe.seed)
        if isinstance(plan, Reject):
            result.rejections.append(rejection_of(recipe.name, candidate, "propose", plan))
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
        if stock := await recipe.stock(video, effects):
            result.stock.append(stock)
    return result
