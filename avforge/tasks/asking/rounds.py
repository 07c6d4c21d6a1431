"""Gets the replies that deferred candidates wait for, one role after another."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from avforge.core.effects import Ask, Shown, View
from avforge.core.endpoint import ModelEntry, Role
from avforge.core.hashing import digest
from avforge.core.profile import InputProfile
from avforge.core.state import Reply
from avforge.core.timeline import Timeline
from avforge.models.client import connect
from avforge.models.costs import Cost
from avforge.models.dispatch import dispatch
from avforge.models.serving import vllm_arguments
from avforge.tasks.asking.checking import Medium
from avforge.tasks.asking.mustering import Muster
from avforge.tasks.asking.replies import Receipt, outcome_of, refuse_mostly_invalid, stored_reply
from avforge.tasks.asking.supply import Supply
from avforge.tasks.project import Project
from avforge.tasks.scheduling import Scheduler

Prepare: TypeAlias = Callable[[Collection[Shown], InputProfile], Mapping[Shown, Path]]
"""Renders inputs. It leaves out those that it cannot, whose candidates must then be rejected."""

# A broken stage is stopped after this many replies, before the rest are paid for.
_TRIAL = 64


@dataclass(slots=True)
class Asker:
    """One for a run, in its main process, so that no shard's edge leaves a server idle."""

    project: Project
    scheduler: Scheduler
    spent: dict[str, Cost] = field(default_factory=dict)
    """By stage."""
    lost: dict[str, str] = field(default_factory=dict)
    """How each replica that the run had to do without first failed, by its address."""
    _muster: Muster = field(init=False)
    _running: dict[str, ModelEntry] = field(default_factory=dict)
    """The one model whose servers are ours, under the command that started them."""
    _server: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self._muster = Muster(self.project)

    def answer(self, asks: Collection[Ask], prepare: Prepare) -> set[str]:
        """The keys that were dealt with. The rest wait for their role's turn on the GPUs."""
        models = self.project.manifest.models
        by_role: dict[Role, list[Ask]] = defaultdict(list)
        for ask in {ask.key: ask for ask in asks}.values():
            by_role[ask.role].append(ask)
        turn = [role for role in by_role if models[role].url]
        # Loading a model takes minutes, so the one that is loaded goes on while it has work.
        ours = [role for role in by_role if not models[role].url]
        turn += sorted(ours, key=lambda r: (self._launch(r) not in self._running, r != "omni"))[:1]
        for role in turn:
            self._answer_role(role, by_role[role], prepare)
            self._report_losses()
        return {ask.key for role in turn for ask in by_role[role]}

    def close(self) -> None:
        self._running.clear()
        self._server.close()

    def _answer_role(self, role: Role, asks: Sequence[Ask], prepare: Prepare) -> None:
        entry, workspace = self.project.manifest.models[role], self.project.workspace
        if not (asks := [ask for ask in asks if not stored_reply(workspace, ask, entry)]):
            return
        media = {_medium(ask) for ask in asks}
        supply = Supply.of(asks, lambda shown: prepare(shown, entry.input))
        # A running server is checked before anything is rendered. Ours starts after the first wave.
        living = self._muster.living(role, entry, media) if entry.url else None
        supply.render_next()
        living = living or self._muster.living(role, self._started(role), media)
        supply.feed(self._pay(role, living, asks, supply))

    async def _pay(
        self, role: Role, entry: ModelEntry, asks: Sequence[Ask], supply: Supply
    ) -> None:
        workspace, name = self.project.workspace, f"ask {role}"
        trials: dict[str, list[Receipt]] = defaultdict(list)
        done = 0

        async def keep(ask: Ask, reply: Reply) -> None:
            nonlocal done
            await asyncio.to_thread(reply.write, workspace.reply(ask.key))
            cost = Cost(1, reply.prompt_tokens, reply.completion_tokens, reply.seconds)
            self.spent[ask.stage] = self.spent.get(ask.stage, Cost()) + cost
            watch(done := done + 1)
            if ask.form and len(trial := trials[ask.stage]) < _TRIAL:
                trial.append(Receipt.of(ask, outcome_of(reply, ask.form, ask.shown)))
                refuse_mostly_invalid(trial, least=_TRIAL)

        async with connect(role, entry) as replicas:
            with self.scheduler.watching(name, len(asks)) as watch:
                watch(0)
                lost = await dispatch(replicas, asks, supply.files, keep, supply.rendered)
        self._muster.lost.update(lost)

    def _report_losses(self) -> None:
        if new := {url: str(why) for url, why in self._muster.lost.items() if url not in self.lost}:
            self.lost |= new
            self.scheduler.report("lost replicas", [{"why": why} for why in self.lost.values()])

    def _started(self, role: Role) -> ModelEntry:
        entry, workspace = self.project.manifest.models[role], self.project.workspace
        if (launch := self._launch(role)) not in self._running:
            self.close()
            with self.scheduler.watching(f"start {role}", 1) as watch:
                watch(0)
                server = self.scheduler.serving(role, entry, workspace)
                self._running[launch] = self._server.enter_context(server)
                watch(1)
        served = self._running[launch]
        return entry.model_copy(update={"url": served.url, "api_key_env": served.api_key_env})

    def _launch(self, role: Role) -> str:
        """Equal for roles that one server can play."""
        entry = self.project.manifest.models[role]
        arguments = vllm_arguments(role, entry, 0, self.project.workspace.clips)
        return digest(entry.serve.command, arguments, entry.api_key_env)


def _medium(ask: Ask) -> Medium:
    if ask.transcribes:
        return "transcription"
    if isinstance(ask.shown, View):
        return "video" if ask.shown.picture else "sound"
    return "video" if isinstance(ask.shown, Timeline) else "sound" if ask.shown else "text"
