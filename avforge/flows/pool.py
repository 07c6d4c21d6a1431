"""Where shards and model servers run, and the pool that is this machine."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Collection
from concurrent.futures import BrokenExecutor, wait
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import psutil
from prefect.futures import PrefectWrappedFuture
from prefect.task_runners import ProcessPoolTaskRunner, TaskRunner, ThreadPoolTaskRunner

from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import BuildError, Outage
from avforge.core.workspace import Workspace
from avforge.tasks.scheduling import serving_here

Started: TypeAlias = PrefectWrappedFuture[None, Any]


class Lost(Outage):
    """A shard's process or machine has died. Another may take the shard."""


class Pool(Protocol):
    def runner(self) -> TaskRunner[Any]: ...

    def slots(self) -> int:
        """How many shards can run at once, as of now."""

    def start(self, submit: Callable[[], Started], running: Collection[Started]) -> Started | None:
        """None if there is no room."""

    def finish(self, shard: Started) -> None:
        """Raises what ended it."""

    def halt(self, running: Collection[Started]) -> None: ...

    def serving(
        self, role: Role, entry: ModelEntry, workspace: Workspace
    ) -> AbstractContextManager[ModelEntry]: ...


def _descendants() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


@dataclass(frozen=True, slots=True)
class LocalPool:
    workers: int
    processes: bool
    _others: set[psutil.Process] = field(default_factory=_descendants)
    """Those of the program that runs the build."""

    def runner(self) -> TaskRunner[Any]:
        if self.processes:
            return ProcessPoolTaskRunner(max_workers=self.workers, initializer=_end_with_parent)
        return ThreadPoolTaskRunner(max_workers=self.workers)

    def slots(self) -> int:
        return self.workers

    def start(self, submit: Callable[[], Started], running: Collection[Started]) -> Started | None:
        # One waits in line, so that no worker waits for us.
        return submit() if len(running) <= self.workers else None

    def finish(self, shard: Started) -> None:
        try:
            shard.result()
        except BrokenExecutor:
            raise BuildError("a worker process was killed, perhaps for lack of memory") from None

    def halt(self, running: Collection[Started]) -> None:
        """A thread that waits for ffmpeg sees no interrupt until ffmpeg has ended."""
        while wait([shard.wrapped_future for shard in running], timeout=0.05).not_done:
            for process in _descendants() - self._others:
                with suppress(psutil.NoSuchProcess, ProcessLookupError):
                    # Servers have sessions of their own, and are stopped by their owners.
                    ours = os.getsid(process.pid) == os.getsid(0)
                    if ours and "resource_tracker" not in " ".join(process.cmdline()):
                        process.kill()

    serving = staticmethod(serving_here)


def _end_with_parent() -> None:
    """A worker would otherwise wait for ever for a build that was killed."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        for process in _descendants():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
