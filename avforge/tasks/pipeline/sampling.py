"""Tries the model stages on a few candidates. The replies are kept, and nothing is published."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from avforge.core.effects import Ask, Soundtrack
from avforge.core.errors import InputError
from avforge.core.hashing import digest
from avforge.core.state import Reply
from avforge.core.timeline import Timeline
from avforge.models.costs import Cost
from avforge.tasks.asking.rounds import Asker
from avforge.tasks.clips.rendering import clip_path, excerpt_path, render_inputs
from avforge.tasks.pipeline.intake import Intake, assumed, measured, take_in
from avforge.tasks.pipeline.refining import Refinement, Refinery, refine_shard, rounds
from avforge.tasks.pipeline.sources import convert_all, refuse_empty
from avforge.tasks.project import Order, Project
from avforge.tasks.scheduling import Progress, Threads, unwatched


@dataclass(frozen=True, slots=True)
class Exchange:
    stage: str
    clip: Path | None
    prompt: str
    reply: str | None


@dataclass(frozen=True, slots=True)
class Trial:
    category: str
    id: str
    video: str
    rejected: str | None
    """The reason. None if the model stages keep the candidate."""
    notes: Sequence[str]
    exchanges: Sequence[Exchange]


@dataclass(frozen=True, slots=True)
class Sample:
    trials: Sequence[Trial]
    spent: Mapping[str, Cost]


def sample(
    project: Project, count: int, *, only: str | None = None, progress: Progress = unwatched
) -> Sample:
    """`count` candidates of each category, and the same ones each time."""
    scheduler = Threads(progress, project.workers)
    orders = [project.orders[project.chosen(only)]] if only else list(project.orders.values())
    refuse_empty(conversions := convert_all(project))
    glanced = take_in(project, conversions, assumed, scheduler)
    picks = [_pick(order, project, glanced, count) for order in orders]
    if not (wanted := {video for pick in picks for video in pick.values()}):
        raise InputError(f"--sample: nothing that {project.file} builds asks a model")
    few = {
        name: replace(each, sources=tuple(s for s in each.sources if s.id in wanted))
        for name, each in conversions.items()
    }
    with project.workspace.claimed(), closing(Asker(project, scheduler)) as asker:
        intake = take_in(project, few, measured, scheduler)
        refineries = [
            Refinery(order, project, intake, scheduler, only=set(pick)).start()
            for order, pick in zip(orders, picks, strict=True)
        ]
        prepare = partial(render_inputs, project, intake, scheduler)
        list(rounds(refineries, partial(asker.answer, prepare=prepare)))
    trials = [t for each in refineries for t in _trials(each.order, each.whole, project)]
    return Sample(trials, asker.spent)


def _pick(order: Order, project: Project, intake: Intake, count: int) -> dict[str, str]:
    """The video of each chosen candidate. They are from as many videos as can be."""
    recipe = order.recipe
    videos = [
        video
        for video in intake.videos.values()
        if video.source.dataset in order.datasets and video.source.media and recipe.models
    ]
    firsts: dict[str, str] = {}
    others: dict[str, str] = {}
    for video in sorted(videos, key=lambda video: digest(recipe.seed, video.source.id)):
        [result] = refine_shard(
            recipe, project.manifest, project.workspace.cache, [video], dry=True
        )
        if not isinstance(result, Refinement):
            continue
        keys = [ask.key for ask in result.waiting] + [each.key for each in result.receipts]
        ended = (
            *((c.id, c.trail) for c in result.candidates),
            *((r.id, r.trail) for r in result.rejections),
        )
        asking = sorted(name for name, trail in ended if any(k in "".join(trail) for k in keys))
        firsts |= dict.fromkeys(asking[:1], video.source.id)
        others |= dict.fromkeys(asking[1:], video.source.id)
        if len(firsts) == count:
            break
    return dict([*firsts.items(), *others.items()][:count])


def _trials(order: Order, whole: Refinement, project: Project) -> list[Trial]:
    def trial(name: str, video: str, reason: str | None, trail: Sequence[str]) -> Trial:
        read = {line: ask for line in trail for ask in whole.answered if ask.key in line}
        notes = [line for line in trail if line not in read]
        exchanges = [_exchange(ask, project) for ask in read.values()]
        return Trial(order.recipe.name, name, video, reason, notes, exchanges)

    return [trial(c.id, c.video.source.id, None, c.trail) for c in whole.candidates] + [
        trial(r.id, f"{r.dataset}/{r.video_id}", r.reason, (*r.trail, r.detail))
        for r in whole.rejections
    ]


def _exchange(ask: Ask, project: Project) -> Exchange:
    workspace, clip = project.workspace, None
    if isinstance(ask.shown, Timeline):
        clip = clip_path(workspace.cache, ask.shown, project.manifest.models[ask.role].input)
    elif isinstance(ask.shown, Soundtrack):
        clip = excerpt_path(workspace.cache, ask.shown)
    return Exchange(ask.stage, clip, ask.prompt, Reply.read(workspace.reply(ask.key)).text)
