"""What a build needs from whatever runs it, and the plainest thing that can."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias, TypeVar

T = TypeVar("T")
R = TypeVar("R")

Progress: TypeAlias = Callable[[str, int, int], None]
"""Takes the name of some work, how much of it is done, and how much there is."""

_MOST_SHARDS = 256
_SHARD_SIZE = 64


class Scheduler(Protocol):
    def stage(self, name: str, work: Callable[[], R]) -> R: ...

    def map(self, name: str, work: Callable[[list[T]], list[R]], units: Sequence[T]) -> list[R]:
        """One result for each unit, in order. `work` takes a shard, maybe in another process."""

    def watching(self, name: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        """Shows work that runs in this process. The function takes how much is done."""

    def report(self, name: str, rows: Sequence[Mapping[str, object]]) -> None: ...


def usable_cores() -> int:
    """A batch system may give a job only some of a node's cores."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def shards(units: Sequence[T], workers: int) -> list[list[T]]:
    """Enough to keep every worker busy, and few enough for a scheduler to track."""
    count = max(4 * workers, min(_MOST_SHARDS, len(units) // _SHARD_SIZE))
    size = max(1, -(-len(units) // count))
    return [list(units[first : first + size]) for first in range(0, len(units), size)]


def unwatched(name: str, done: int, total: int) -> None:
    """Progress that nobody looks at."""


@dataclass(frozen=True, slots=True)
class Threads:
    progress: Progress = unwatched
    workers: int = field(default_factory=usable_cores)

    def stage(self, name: str, work: Callable[[], R]) -> R:
        return work()

    def map(self, name: str, work: Callable[[list[T]], list[R]], units: Sequence[T]) -> list[R]:
        results: list[R] = []
        if units:
            self.progress(name, 0, len(units))
        with ThreadPoolExecutor(self.workers) as pool:
            for shard in pool.map(work, shards(units, self.workers)):
                results += shard
                self.progress(name, len(results), len(units))
        return results

    @contextmanager
    def watching(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        self.progress(name, 0, total)
        yield lambda done: self.progress(name, done, total)

    def report(self, name: str, rows: Sequence[Mapping[str, object]]) -> None:
        """There is no page to show it on."""
