"""Runs a build's stages as subflows, and its shards as tasks."""

import pickle
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from prefect import flow, get_client, task
from prefect.artifacts import (
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
from prefect.futures import PrefectFuture, PrefectWrappedFuture
from prefect.task_runners import ProcessPoolTaskRunner, ThreadPoolTaskRunner

from avforge.core.errors import Outage, explaining_io
from avforge.tasks.project import Project
from avforge.tasks.scheduling import Progress, shards, unwatched

T = TypeVar("T")
R = TypeVar("R")

WATCHER: ContextVar[Progress] = ContextVar("watcher", default=unwatched)
"""A flow's parameters must be JSON, so a terminal's progress bar gets in this way."""

_STAGE: ContextVar[Callable[[], None]] = ContextVar("stage")
"""A flow is pickled for each task that runs in another process, so it must not hold its work."""

_PAGE = 200  # the most that the API returns at once
_RECORDING_LIMIT_S = 30.0


def _is_outage(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), Outage)


@task(
    task_run_name="{title}",
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=2,
    retry_delay_seconds=[1, 4],
    retry_condition_fn=_is_outage,
)
def run_shard(title: str, job: Path, out: Path) -> None:
    """Prefect walks and stores what a task is given, so it is given paths."""
    with explaining_io():
        work, units = pickle.loads(job.read_bytes())
        out.write_bytes(pickle.dumps(work(units)))


def _run_stage() -> None:
    with explaining_io():
        _STAGE.get()()


@dataclass(frozen=True, slots=True)
class PrefectScheduler:
    project: Project
    _futures: list[PrefectWrappedFuture[None, Future[Any]]] = field(default_factory=list)

    def stage(self, name: str, work: Callable[[], R]) -> R:
        results: list[R] = []
        pool: Any = (
            ProcessPoolTaskRunner if self.project.manifest.run.processes else ThreadPoolTaskRunner
        )

        runner = pool(max_workers=self.project.workers)
        # Prefect would walk a returned value too, so the result leaves by the side door.
        token = _STAGE.set(lambda: results.append(work()))
        try:
            flow(name="stage", flow_run_name=name, task_runner=runner)(_run_stage)()
        finally:
            _STAGE.reset(token)
            self._await_records()
        return results[0]

    def map(self, name: str, work: Callable[[list[T]], list[R]], units: Sequence[T]) -> list[R]:
        if not units:
            return []
        parts, watch = shards(units, self.project.workers), WATCHER.get()
        waiting = list(enumerate(parts))[::-1]
        running: dict[uuid.UUID, tuple[int, Path]] = {}
        finished: SimpleQueue[PrefectFuture[None]] = SimpleQueue()
        results: dict[int, list[R]] = {}
        bar: Any = create_progress_artifact(0, description=name)
        watch(name, done := 0, len(units))
        while waiting or running:
            # Only a few are handed over at a time, so that a failure or Ctrl-C ends the rest.
            while waiting and len(running) <= self.project.workers:
                index, part = waiting.pop()
                job = self.project.workspace.scratch / f"{uuid.uuid4().hex}.job"
                job.write_bytes(pickle.dumps((work, part)))
                title = f"{name} {index + 1} of {len(parts)}"
                future: Any = run_shard.with_options(name=name).submit(
                    title, job, job.with_suffix(".out")
                )
                self._futures.append(future)
                running[future.task_run_id] = index, job
                future.add_done_callback(finished.put)
            future = finished.get()
            index, job = running.pop(future.task_run_id)
            future.result()
            results[index] = pickle.loads(job.with_suffix(".out").read_bytes())
            job.unlink()
            job.with_suffix(".out").unlink()
            watch(name, done := done + len(parts[index]), len(units))
            update_progress_artifact(bar, 100 * done / len(units))
        return [result for index in range(len(parts)) for result in results[index]]

    @contextmanager
    def watching(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        watch, shown = WATCHER.get(), 0
        # The work is an event loop, which must not wait for Prefect's API.
        with ThreadPoolExecutor(1) as aside:
            context = copy_context()
            made: Any = aside.submit(context.run, create_progress_artifact, 0, None, name)
            bar = made.result()

            def advance(done: int) -> None:
                nonlocal shown
                watch(name, done, total)
                if (percent := 20 * done // total * 5) > shown:
                    aside.submit(context.run, update_progress_artifact, bar, shown := percent)

            watch(name, 0, total)
            yield advance

    def report(self, name: str, rows: Sequence[Mapping[str, object]]) -> None:
        if rows:
            key = re.sub("[^a-z0-9]+", "-", name.lower())
            create_table_artifact([dict(row) for row in rows], key=key, description=name)

    def _await_records(self) -> None:
        """Task states reach the database as events, some time after their tasks end.

        Waiting keeps them from being lost at exit. It also keeps them from locking SQLite
        against the next subflow, which Prefect would then retry only after two seconds.
        """
        deadline = time.monotonic() + _RECORDING_LIMIT_S
        # A task that was cancelled in the queue never started, so it leaves no record.
        unrecorded = [f.task_run_id for f in self._futures if not f.wrapped_future.cancelled()]
        self._futures.clear()
        with get_client(sync_client=True) as client:
            while unrecorded and time.monotonic() < deadline:
                among = TaskRunFilter(id=TaskRunFilterId(any_=unrecorded[:_PAGE]))
                runs = client.read_task_runs(task_run_filter=among)
                ended = {run.id for run in runs if run.state and run.state.is_final()}
                unrecorded = [each for each in unrecorded if each not in ended]
                if not ended:
                    time.sleep(0.05)
