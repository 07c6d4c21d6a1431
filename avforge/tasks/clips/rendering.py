"""Clips in the cache: rendered once, and read back before anything relies on them."""

import os
from collections.abc import Collection, Iterable
from functools import lru_cache, partial
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias, TypeVar

from avforge.core.cache import Cache, is_whole, note_whole
from avforge.core.effects import Shown, Soundtrack
from avforge.core.errors import BuildError, Reject
from avforge.core.files import replacing
from avforge.core.hashing import digest
from avforge.core.measurements import ClipFacts
from avforge.core.packs import packed
from avforge.core.profile import InputProfile, Profile
from avforge.core.timeline import Timeline
from avforge.core.workspace import Workspace
from avforge.gates import check_clips
from avforge.renderers import flac, render
from avforge.tasks.clips.jobs import Job, Loan, divide
from avforge.tasks.pipeline.intake import Intake
from avforge.tasks.project import Project
from avforge.tasks.scheduling import Scheduler

Clips: TypeAlias = dict[Timeline, ClipFacts | Reject]
B = TypeVar("B", bound=Collection[Timeline])
_cost = attrgetter("cost")


def clip_path(cache: Cache, timeline: Timeline, profile: Profile) -> Path:
    return Path(locate_clip(cache, timeline, profile))


def locate_clip(cache: Cache, timeline: Timeline, profile: Profile) -> str:
    return cache.locate("clips", _key(timeline, profile), timeline.suffix)


def cached_clip(cache: Cache, timeline: Timeline, profile: Profile) -> ClipFacts | Reject | None:
    key = _key(timeline, profile)
    if not isinstance(facts := cache.get("clips", key, ClipFacts), ClipFacts):
        return facts
    try:
        size = os.stat(cache.locate("clips", key, timeline.suffix)).st_size  # noqa: PTH116
    except FileNotFoundError:
        return None
    return facts if size == facts.size else None


def render_clips(
    bundles: Iterable[Collection[Timeline]],
    project: Project,
    intake: Intake,
    scheduler: Scheduler,
    profile: Profile | None = None,
) -> Clips:
    profile = profile or project.manifest.render
    cached, missing = cached_clips(bundles, project.workspace.cache, profile)
    return cached | render_anew(missing, project, intake, scheduler, profile)


def check_bundle(bundle: Iterable[Timeline], clips: Clips) -> dict[Timeline, ClipFacts]:
    """Raises why one of its clips could not be rendered, or why they fail the media check."""
    made = {}
    for timeline in bundle:
        if isinstance(facts := clips[timeline], Reject):
            raise facts
        made[timeline] = facts
    check_clips(made)
    return made


def cached_clips(bundles: Iterable[B], cache: Cache, profile: Profile) -> tuple[Clips, list[B]]:
    """The clips of the bundles that are in the cache, and the other bundles.

    A bundle is rendered whole or not at all, since its clips may have to share their tracks.
    """
    clips: Clips = {}
    missing = []
    with packed(cache) as packs:
        for bundle in bundles:
            cached = [
                (each, facts) for each in bundle if (facts := cached_clip(packs, each, profile))
            ]
            if len(cached) == len(bundle):
                clips.update(cached)
            else:
                missing.append(bundle)
    return clips, missing


def render_anew(
    missing: Collection[Collection[Timeline]],
    project: Project,
    intake: Intake,
    scheduler: Scheduler,
    profile: Profile,
) -> Clips:
    workspace = project.workspace
    clips: Clips = {}
    loans, jobs = divide(missing, intake, profile, project.workers)
    scheduler.map("prepare filler", partial(_loan_shard, workspace, profile), loans, _cost)
    rendered = scheduler.map("render", partial(_render_shard, workspace, profile), jobs, _cost)
    with packed(workspace.cache) as cache:
        for job, found in zip(jobs, rendered, strict=True):
            for timeline, facts in zip(job.timelines, found, strict=True):
                clips[timeline] = facts
                cache.renew("clips", _key(timeline, profile), ClipFacts, facts)
    return clips


def render_inputs(
    project: Project,
    intake: Intake,
    scheduler: Scheduler,
    shown: Collection[Shown],
    profile: InputProfile,
) -> dict[Shown, Path]:
    """The files that a model is sent. A clip that cannot be rendered is left out."""
    alone = [(each,) for each in shown if isinstance(each, Timeline)]
    clips = render_clips(alone, project, intake, scheduler, profile)
    cache = project.workspace.cache
    for timeline, facts in clips.items():
        # A candidate learns of this from the single entry. Were only a pack to hold it, the
        # candidate would wait for its reply for ever.
        if isinstance(facts, Reject):
            cache.put("clips", _key(timeline, profile), ClipFacts, facts)
    sounds = [each for each in shown if isinstance(each, Soundtrack)]
    return _excerpts(sounds, project, intake, scheduler) | {
        timeline: clip_path(cache, timeline, profile)
        for timeline, facts in clips.items()
        if not isinstance(facts, Reject)
    }


def excerpt_path(cache: Cache, sound: Soundtrack) -> Path:
    return cache.path("clips", digest(sound, flac.VERSION), ".wav")


def _excerpts(
    sounds: Collection[Soundtrack], project: Project, intake: Intake, scheduler: Scheduler
) -> dict[Shown, Path]:
    """They are cut from the file that is released, so that a model's times are true of it."""
    cache, profile = project.workspace.cache, project.manifest.render
    missing = [sound for sound in sounds if not is_whole(excerpt_path(cache, sound))]
    footage = (intake.videos[sound.source.id].footage for sound in missing)
    wholes = {each.ref: Timeline.of_sound(each.ref, each.span.end) for each in footage}
    clips = render_clips([(whole,) for whole in wholes.values()], project, intake, scheduler)
    for whole, facts in clips.items():
        if isinstance(facts, Reject):
            raise BuildError(
                f"{whole.lead.id} could be decoded once, but not again: {facts.detail}"
            )
    jobs = [(sound, clip_path(cache, wholes[sound.source], profile)) for sound in missing]
    scheduler.map("cut sound", partial(_excerpt_shard, cache), jobs)
    return {sound: excerpt_path(cache, sound) for sound in sounds}


def _excerpt_shard(cache: Cache, jobs: list[tuple[Soundtrack, Path]]) -> list[None]:
    for sound, whole in jobs:
        with replacing(path := excerpt_path(cache, sound)) as partial_file:
            flac.write_excerpt(whole, sound.spans, partial_file)
        note_whole(path)
    return [None] * len(jobs)


def _render_sounds(workspace: Workspace, profile: Profile, job: Job) -> Clips:
    cache = workspace.cache
    clips: Clips = {}
    for timeline in job.timelines:
        with TemporaryDirectory(dir=workspace.scratch) as folder:
            try:
                file = flac.render_flac(timeline, job.library, Path(folder))
                clips[timeline] = flac.read_flac(file)
                with replacing(clip_path(cache, timeline, profile)) as partial_file:
                    file.replace(partial_file)
            except Reject as reject:
                clips[timeline] = reject.with_traceback(None)
        cache.put("clips", _key(timeline, profile), ClipFacts, clips[timeline])
    return clips


def _loan_shard(workspace: Workspace, profile: Profile, loans: list[Loan]) -> list[None]:
    for loan in loans:
        render.prepare_loan(loan.lender, loan.stretches, profile, shared=_shared(workspace))
    return [None] * len(loans)


def _render_shard(
    workspace: Workspace, profile: Profile, jobs: list[Job]
) -> list[list[ClipFacts | Reject]]:
    """Without the timelines, which would come back to the build as copies."""
    found = []
    for job in jobs:
        render_job = _render_job if job.timelines[0].picture else _render_sounds
        clips = render_job(workspace, profile, job)
        found.append([clips[timeline] for timeline in job.timelines])
    return found


def _render_job(workspace: Workspace, profile: Profile, job: Job) -> Clips:
    cache = workspace.cache
    clips: Clips = {}
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        files = render.render_and_read(
            job.timelines, job.library, profile, Path(folder), shared=_shared(workspace)
        )
        # If the job dies half-way, no bundle may be left with both old and new clips.
        for timeline in files:
            cache.path("clips", _key(timeline, profile)).unlink(missing_ok=True)
        for timeline, file in files.items():
            if isinstance(file, Reject):
                clips[timeline] = file.with_traceback(None)
            else:
                clips[timeline] = file.facts
                path = clip_path(cache, timeline, profile)
                path.parent.mkdir(parents=True, exist_ok=True)
                file.path.replace(path)
            cache.put("clips", _key(timeline, profile), ClipFacts, clips[timeline])
    return clips


def _shared(workspace: Workspace) -> Path:
    return workspace.scratch / "shared"


def _key(timeline: Timeline, profile: Profile) -> str:
    if not timeline.picture:
        return digest(timeline, flac.VERSION)
    return digest(timeline, _profile_key(profile), render.VERSION)


@lru_cache
def _profile_key(profile: Profile) -> str:
    return digest(profile)
