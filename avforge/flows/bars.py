"""Progress bars, in the terminal and in the Prefect UI."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from queue import SimpleQueue
from typing import Any

import httpx
from prefect.artifacts import create_progress_artifact, update_progress_artifact

from avforge.tasks.scheduling import Progress, unwatched

WATCHER: ContextVar[Progress] = ContextVar("watcher", default=unwatched)
"""A flow's parameters must be JSON, so a terminal's progress bar gets in this way."""

_POSTING_LIMIT_S = 20.0


@contextmanager
def bar(name: str, total: int) -> Iterator[Callable[[int], None]]:
    """The function takes how much is done. It never waits for Prefect, which may be down."""
    watch, shown = WATCHER.get(), 0
    percents: SimpleQueue[int | None] = SimpleQueue()

    def post() -> None:
        with suppress(httpx.HTTPError):
            artifact: Any = create_progress_artifact(0, description=name)
            while percent := percents.get():
                update_progress_artifact(artifact, percent)

    def advance(done: int) -> None:
        nonlocal shown
        watch(name, done, total)
        if (percent := 20 * done // total * 5) > shown:
            percents.put(shown := percent)

    poster = threading.Thread(target=copy_context().run, args=[post], daemon=True)
    poster.start()
    watch(name, 0, total)
    try:
        yield advance
    finally:
        percents.put(None)
    poster.join(_POSTING_LIMIT_S)
