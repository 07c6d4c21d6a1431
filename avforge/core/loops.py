"""Runs coroutines for callers that may have an event loop of their own, as a notebook has."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")


def completed(work: Coroutine[None, None, T]) -> T:
    """In the caller's thread if it can be, since that is where Ctrl-C arrives."""
    results: list[T] = []

    # A task's result is given to `repr` when asyncio restores Ctrl-C, which can take minutes.
    async def kept() -> None:
        results.append(await work)

    if _in_loop():
        with ThreadPoolExecutor(1) as aside:
            aside.submit(copy_context().run, asyncio.run, kept()).result()
    else:
        asyncio.run(kept())
    return results[0]


def _in_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
