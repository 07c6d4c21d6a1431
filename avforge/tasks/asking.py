"""Gets the replies that deferred candidates wait for, one role after another."""

import asyncio
from collections.abc import Collection
from functools import partial

from avforge.core.effects import Ask
from avforge.core.errors import Reject
from avforge.core.manifest import Manifest
from avforge.core.state import Reply
from avforge.core.workspace import Workspace
from avforge.models import BACKENDS, Backend
from avforge.tasks.effects import reply_key
from avforge.tasks.intake import Intake
from avforge.tasks.project import Project
from avforge.tasks.rendering import clip_path, render_clips
from avforge.tasks.scheduling import Scheduler


def answer(asks: Collection[Ask], project: Project, intake: Intake, scheduler: Scheduler) -> None:
    manifest = project.manifest
    shown = [(ask.timeline,) for ask in asks if ask.timeline]
    clips, _ = render_clips(shown, project, intake, scheduler)
    # A clip that cannot be rendered rejects its candidate on the replay.
    possible = [a for a in asks if not (a.timeline and isinstance(clips[a.timeline], Reject))]
    for role, model in manifest.models.items():
        work = partial(_ask_shard, BACKENDS.get(model.backend), manifest)
        scheduler.map(f"ask {role}", work, [ask for ask in possible if ask.role == role])


def _ask_shard(backend: Backend, manifest: Manifest, asks: list[Ask]) -> list[None]:
    workspace = Workspace(manifest.workspace)

    async def ask_one(ask: Ask) -> None:
        model, path = manifest.models[ask.role], workspace.reply(reply_key(ask, manifest))
        # A retried shard, or two roles with one model, must not pay twice.
        if not path.exists():
            shown = ask.timeline
            clip = clip_path(workspace.cache, shown, manifest.render) if shown else None
            text = await backend.reply(model, ask.prompt, clip)
            Reply(role=ask.role, model=model.model, prompt=ask.prompt, text=text).write(path)

    with asyncio.Runner() as runner:
        return [runner.run(ask_one(ask)) for ask in asks]
