"""Keeps every replica of a role busy until its asks are answered, or one of them fails."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from avforge.core.effects import Ask, Shown
from avforge.core.errors import AvforgeError
from avforge.core.hashing import digest
from avforge.core.state import Reply
from avforge.models.client import Replica

# An hour of sound is 150 MB in a request, and a worker holds a few copies of it.
_LONG_S, _LONG_AT_ONCE = 600, 4


async def dispatch(
    replicas: Sequence[Replica],
    asks: Sequence[Ask],
    files: Mapping[Shown, Path],
    keep: Callable[[Ask, Reply], Awaitable[None]],
    rendered: Callable[[Shown], Awaitable[bool]] | None = None,
) -> None:
    """After a failure nothing new is sent, but replies that are on their way are still kept.

    While `files` is still being filled, `rendered` waits for an input and says if it could be made.
    """
    by_input: dict[object, list[Ask]] = defaultdict(list)
    for ask in asks:
        by_input[ask.shown or ask.key].append(ask)
    queues: list[deque[Ask]] = [deque() for _ in replicas]
    for name, alike in by_input.items():
        # In every round a clip goes to the replica that has it in its cache.
        queues[int(digest(name), 16) % len(replicas)] += alike
    faults: list[Exception] = []
    room = asyncio.Semaphore(_LONG_AT_ONCE)

    async def work(replica: Replica, queue: deque[Ask]) -> None:
        while queue and not faults:
            ask = queue.popleft()
            if ask.shown and rendered and not await rendered(ask.shown):
                continue
            media = files[ask.shown] if ask.shown else None
            async with room if ask.shown and ask.shown.duration > _LONG_S else nullcontext():
                try:
                    if not faults:
                        await keep(ask, await replica.reply(ask, media))
                except (AvforgeError, OSError) as fault:
                    faults.append(fault)

    async with asyncio.TaskGroup() as group:
        for replica, queue in zip(replicas, queues, strict=True):
            # Spare workers encode the next requests and store the last replies meanwhile.
            for _ in range(replica.entry.concurrency * 3 // 2):
                group.create_task(work(replica, queue))
    if faults:
        raise faults[0]
