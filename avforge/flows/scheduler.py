"""Runs a build's stages as subflows, and its shards as tasks."""

import pickle
import re
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import httpx
from prefect import flow, get_client, get_run_logger
from prefect.artifacts import create_table_artifact
from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
from prefect.states import Crashed

from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import explaining_io
from avforge.core.workspace import Workspace
from avforge.flows.bars import WATCHER, bar
from avforge.flows.cluster.connection import ray_pool
from avforge.flows.pool import LocalPool, Lost, Pool, Started
from avforge.flows.shard import SHARD_TASK, withdraw
from avforge.tasks.project import Project
from avforge.tasks.scheduling import Advance, Weight, shards, shown_if_unfinished

T = TypeVar("T")
R = TypeVar("R")

_STAGE: ContextVar[Callable[[], None]] = ContextVar("stage")
"""A flow is pickled for each task that runs in another process, so it must not hold its work."""

_PAGE = 200  # the most that the API returns at once
_RECORDING_LIMIT_S = 30.0
_HASTY_LIMIT_S = 3.0
# A shard that takes down a fourth worker is the likely cause.
_MOST_LOSSES = 3


@contextmanager
def scheduled(project: Project) -> Iterator["PrefectScheduler"]:
    """Holds the workspace, and the cluster if the manifest asks for one."""
    with explaining_io(), project.workspace.claimed():
        if project.manifest.cluster is None:
            pool = LocalPool(project.workers, project.manifest.run.processes)
            yield PrefectScheduler(project.workspace, pool)
            return
        with ray_pool(project.manifest, WATCHER.get()) as cluster:
            yield PrefectScheduler(project.workspace, cluster)


def _run_stage() -> None:
    with explaining_io():
        _STAGE.get()()


@dataclass(frozen=True, slots=True)
class _Shard:
    title: str
    part: slice
    losses: int = 0
    job: Path = Path()


@dataclass(frozen=True, slots=True)
class PrefectScheduler:
    workspace: Workspace
    pool: Pool
    _ended: list[uuid.UUID] = field(default_factory=list)
    """Tasks of the current stage."""
    _lost: list[uuid.UUID] = field(default_factory=list)

    def stage(self, name: str, work: Callable[[], R]) -> R:
        results: list[R] = []
        runner: Any = self.pool.runner()
        # Prefect would walk a returned value too, so the result leaves by the side door.
        token = _STAGE.set(lambda: results.append(work()))
        try:
            flow(name="stage", flow_run_name=name, task_runner=runner)(_run_stage)()
        finally:
            _STAGE.reset(token)
            with suppress(httpx.HTTPError):
                self._await_records(_RECORDING_LIMIT_S if results else _HASTY_LIMIT_S)
        return results[0]

    def map(
        self,
        name: str,
        work: Callable[[list[T]], list[R]],
        units: Sequence[T],
        weight: Weight[T] = None,
    ) -> list[R]:
        if not units:
            return []
        parts = shards(units, self.pool.slots(), weight)
        waiting = deque(
            _Shard(f"{name} {number} of {len(parts)}", part) for number, part in enumerate(parts, 1)
        )
        running: dict[Started, _Shard] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        results: dict[int, list[R]] = {}
        task, done = SHARD_TASK.with_options(name=name), 0

        def submit() -> Started:
            shard = replace(waiting[0], job=self.workspace.scratch / f"{uuid.uuid4().hex}.job")
            shard.job.write_bytes(pickle.dumps((work, list(units[shard.part]))))
            started: Any = task.submit(shard.title, shard.job, shard.job.with_suffix(".out"))
            running[started] = shard
            started.add_done_callback(lambda _: finished.put(started))
            return started  # type: ignore[no-any-return]

        with bar(name, len(units)) as advance, self._halting(running):
            while waiting or running:
                while waiting and self.pool.start(submit, running):
                    waiting.popleft()
                try:
                    # Meanwhile a machine may join.
                    started = finished.get(timeout=1)
                except Empty:
                    continue
                shard = running.pop(started)
                if self._succeeded(started, shard):
                    out = shard.job.with_suffix(".out")
                    results[shard.part.start] = pickle.loads(out.read_bytes())
                    out.unlink()
                    advance(done := done + shard.part.stop - shard.part.start)
                else:
                    waiting.appendleft(replace(shard, losses=shard.losses + 1))
        return [result for first in sorted(results) for result in results[first]]

    def serving(
        self, role: Role, entry: ModelEntry, workspace: Workspace
    ) -> AbstractContextManager[ModelEntry]:
        return self.pool.serving(role, entry, workspace)

    def watching(self, name: str, total: int) -> AbstractContextManager[Advance]:
        return shown_if_unfinished(bar(name, total), total)

    def report(self, name: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            key = re.sub("[^a-z0-9]+", "-", name.lower())
            create_table_artifact([dict(row) for row in rows], key=key, description=name)

    def _succeeded(self, started: Started, shard: _Shard) -> bool:
        """False if it is worth another try on another worker."""
        self._ended.append(started.task_run_id)
        try:
            self.pool.finish(started)
        except Lost as loss:
            self._lost.append(self._ended.pop())
            if shard.losses == _MOST_LOSSES:
                raise Lost(f"{shard.title} lost {_MOST_LOSSES + 1} workers. Last, {loss}") from None
            get_run_logger().warning("%s runs again: %s", shard.title, loss)
            return False
        finally:
            withdraw(shard.job)
        return True

    @contextmanager
    def _halting(self, running: Mapping[Started, _Shard]) -> Iterator[None]:
        """A shard can take many minutes, and what it has finished so far is in the cache."""
        try:
            yield
        finally:
            for started, shard in running.items():
                withdraw(shard.job)
                self._lost.append(started.task_run_id)
            self.pool.halt(running)

    def _await_records(self, limit_s: float) -> None:
        """Task states reach the database as events, some time after their tasks end.

        Waiting keeps them from being lost at exit. It also keeps them from locking SQLite
        against the next subflow, which Prefect would then retry only after two seconds.
        """
        deadline = time.monotonic() + limit_s
        unrecorded, lost = self._ended.copy(), self._lost.copy()
        self._ended.clear()
        self._lost.clear()
        with get_client(sync_client=True) as client:

            def states(ids: list[uuid.UUID]) -> dict[uuid.UUID, bool]:
                among = TaskRunFilter(id=TaskRunFilterId(any_=ids[:_PAGE]))
                runs = client.read_task_runs(task_run_filter=among)
                return {run.id: bool(run.state and run.state.is_final()) for run in runs}

            while unrecorded and time.monotonic() < deadline:
                ended = {each for each, final in states(unrecorded).items() if final}
                unrecorded = [each for each in unrecorded if each not in ended]
                if not ended:
                    time.sleep(0.05)
            # A task that died with its process could not say so, and would be listed as running.
            for each, final in states(lost).items() if lost else ():
                if not final:
                    client.set_task_run_state(each, Crashed(message="It was cut off."), force=True)
