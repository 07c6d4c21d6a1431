"""What a build needs from whatever runs it, and the plainest thing that can."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias, TypeVar

from avforge.core.endpoint import ModelEntry, Role
from avforge.core.workspace import Workspace

T = TypeVar("T")
R = TypeVar("R")

Progress: TypeAlias = Callable[[str, int, int], None]
"""Takes the name of some work, how much of it is done, and how much there is."""

Advance: TypeAlias = Callable[[int], None]
"""Takes how much of some work is done."""

Weight: TypeAlias = Callable[[T], float] | None
"""Tells how long a unit takes, next to the others. With none, all take the same."""

_MOST_SHARDS = 256
_SHARD_SIZE = 64


class Scheduler(Protocol):
    def stage(self, name: str, work: Callable[[], R]) -> R: ...

    def map(
        self,
        name: str,
        work: Callable[[list[T]], list[R]],
        units: Sequence[T],
        weight: Weight[T] = None,
    ) -> list[R]:
        """One result for each unit, in order. `work` takes a shard, maybe on another machine."""

    def serving(
        self, role: Role, entry: ModelEntry, workspace: Workspace
    ) -> AbstractContextManager[ModelEntry]:
        """Starts vLLM on the GPUs at hand, and gives the entry with its replicas' addresses."""

    def watching(self, name: str, total: int) -> AbstractContextManager[Advance]:
        """Shows work that runs in this process. What is over at its first report is not shown."""

    def report(self, name: str, rows: Sequence[Mapping[str, object]]) -> None: ...


def usable_cores() -> int:
    """A batch system may give a job only some of a node's cores."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def shards(units: Sequence[T], workers: int, weight: Weight[T] = None) -> list[slice]:
    """Runs of about equal weight: enough to keep every worker busy, and few enough to track.

    The heaviest come first, so that no long one is left to run alone at the end.
    """
    count = max(4 * workers, min(_MOST_SHARDS, len(units) // _SHARD_SIZE))
    weights = [weight(unit) for unit in units] if weight else [1.0] * len(units)
    share, first, held = sum(weights) / count, 0, 0.0
    found = []
    for index, each in enumerate(weights):
        if held and held + each / 2 > share:
            found.append((held, slice(first, index)))
            first, held = index, 0.0
        held += each
    if units:
        found.append((held, slice(first, len(units))))
    return [part for _, part in sorted(found, key=lambda pair: -pair[0])]


@contextmanager
def serving_here(role: Role, entry: ModelEntry, workspace: Workspace) -> Iterator[ModelEntry]:
    from avforge.models.serving import serving

    with serving(role, entry, clips=workspace.clips, log=workspace.server_log(role)) as server:
        yield entry.model_copy(update={"url": (server.url,)})


@contextmanager
def shown_if_unfinished(bar: AbstractContextManager[Advance], total: int) -> Iterator[Advance]:
    """A bar that is full when it appears says nothing, and costs calls to Prefect."""
    with ExitStack() as stack:
        shown: Advance | None = None

        def advance(done: int) -> None:
            nonlocal shown
            if shown is None and done < total:
                shown = stack.enter_context(bar)
            if shown:
                shown(done)

        yield advance


def unwatched(name: str, done: int, total: int) -> None:
    """Progress that nobody looks at."""


@dataclass(frozen=True, slots=True)
class Threads:
    progress: Progress = unwatched
    workers: int = field(default_factory=usable_cores)

    def stage(self, name: str, work: Callable[[], R]) -> R:
        return work()

    def map(
        self,
        name: str,
        work: Callable[[list[T]], list[R]],
        units: Sequence[T],
        weight: Weight[T] = None,
    ) -> list[R]:
        parts = shards(units, self.workers, weight)
        results: dict[int, list[R]] = {}
        if units:
            self.progress(name, done := 0, len(units))
        with ThreadPoolExecutor(self.workers) as pool:
            found = pool.map(work, (list(units[part]) for part in parts))
            for part, shard in zip(parts, found, strict=True):
                results[part.start] = shard
                self.progress(name, done := done + len(shard), len(units))
        return [result for first in sorted(results) for result in results[first]]

    serving = staticmethod(serving_here)

    def watching(self, name: str, total: int) -> AbstractContextManager[Advance]:
        return shown_if_unfinished(self._bar(name, total), total)

    @contextmanager
    def _bar(self, name: str, total: int) -> Iterator[Advance]:
        self.progress(name, 0, total)
        yield lambda done: self.progress(name, done, total)

    def report(self, name: str, rows: Sequence[Mapping[str, object]]) -> None:
        """There is no page to show it on."""
