"""Runs coroutines for callers that may have an event loop of their own, as a notebook has."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")


def completed(work: Coroutine[None, None, T]) -> T:
    """In the caller's thread if it can be, since that is where Ctrl-C arrives."""
    if not _in_loop():
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as aside:
        return aside.submit(copy_context().run, asyncio.run, work).result()


def _in_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
