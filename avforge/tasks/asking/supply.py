"""Renders a round's inputs in waves, while the model answers about the earlier ones."""

import asyncio
from collections import deque
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from avforge.core.effects import Ask, Shown
from avforge.core.errors import AvforgeError

# Only the first wave keeps the model waiting. But each ends with some workers idle.
_WAVES = 8
_SMALLEST_WAVE = 64


@dataclass(slots=True)
class Supply:
    render: Callable[[Collection[Shown]], Mapping[Shown, Path]]
    _waves: deque[list[Shown]]
    _tried: dict[Shown, asyncio.Event]
    """The inputs of a wave share one."""
    files: dict[Shown, Path] = field(default_factory=dict)
    _loop: asyncio.AbstractEventLoop | None = None

    @classmethod
    def of(
        cls, asks: Iterable[Ask], render: Callable[[Collection[Shown]], Mapping[Shown, Path]]
    ) -> Self:
        shown = list(dict.fromkeys(ask.shown for ask in asks if ask.shown))
        size = max(_SMALLEST_WAVE, -(-len(shown) // _WAVES))
        waves = deque(shown[first : first + size] for first in range(0, len(shown), size))
        tried: dict[Shown, asyncio.Event] = {}
        for wave in waves:
            tried |= dict.fromkeys(wave, asyncio.Event())
        return cls(render, waves, tried)

    def render_next(self) -> None:
        if self._waves:
            self.files.update(self.render(self._waves[0]))
            self._release_next()

    async def rendered(self, shown: Shown) -> bool:
        await self._tried[shown].wait()
        return shown in self.files

    def feed(self, asking: Coroutine[None, None, None]) -> None:
        """Runs `asking` in a thread, and renders the rest here, where signals arrive."""
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = loop = runner.get_loop()
        task = loop.create_task(asking, context=copy_context())
        with ThreadPoolExecutor(1) as aside:
            try:
                asked = aside.submit(loop.run_until_complete, task)
                try:
                    while self._waves and not task.done():
                        self.render_next()
                except (AvforgeError, OSError):
                    # Calls about the inputs that exist would have to be paid for anyway.
                    while self._waves:
                        self._release_next()
                    asked.exception()
                    raise
                asked.result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
                # Closing runs the loop, and this thread may have one of its own.
                aside.submit(runner.close)

    def _release_next(self) -> None:
        tried = self._tried[self._waves.popleft()[0]]
        if self._loop:
            self._loop.call_soon_threadsafe(tried.set)
        else:
            tried.set()
