"""The files that a model under test is sent, made from a release's own media and cached."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from avforge.core.cache import is_whole, note_whole
from avforge.core.effects import Shown, View
from avforge.core.errors import InputError, Reject
from avforge.core.footage import MediaRef
from avforge.core.hashing import digest
from avforge.core.profile import InputProfile
from avforge.core.workspace import Workspace
from avforge.renderers import render, views
from avforge.tasks.release.shelf import checked_clip
from avforge.tasks.scheduling import Scheduler


def render_views(
    folder: Path,
    workspace: Workspace,
    scheduler: Scheduler,
    shown: Collection[Shown],
    _: InputProfile,
) -> Mapping[Shown, Path]:
    """A view has its own profile, since a frame cap gives each clip its own rate."""
    paths = {view: _path(workspace, view) for view in shown if isinstance(view, View)}
    lacking: dict[MediaRef, list[View]] = defaultdict(list)
    for view, path in paths.items():
        if not is_whole(path):
            lacking[view.source].append(view)
    scheduler.map("render inputs", partial(_render_shard, folder, workspace), [*lacking.values()])
    return dict(paths.items())


def _render_shard(folder: Path, workspace: Workspace, jobs: list[list[View]]) -> list[None]:
    for job in jobs:
        source = job[0].source
        file = checked_clip(folder, source.id, source.fingerprint)
        with TemporaryDirectory(dir=workspace.scratch) as scratch:
            try:
                rendered = views.render_views(job, file, Path(scratch))
            except Reject as reject:
                raise InputError(f"{file} cannot be shown to a model: {reject.detail}") from None
            for view, made in rendered.items():
                (path := _path(workspace, view)).parent.mkdir(parents=True, exist_ok=True)
                made.replace(path)
                note_whole(path)
    return [None] * len(jobs)


def _path(workspace: Workspace, view: View) -> Path:
    key = digest(view, render.VERSION, views.VERSION)
    return workspace.cache.path("clips", key, ".mp4" if view.picture else ".wav")
