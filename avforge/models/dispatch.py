"""Keeps every replica of a role busy until its asks are answered, or no replica is left."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from avforge.core.effects import Ask, Shown
from avforge.core.errors import AvforgeError, Outage
from avforge.core.hashing import digest
from avforge.core.state import Reply
from avforge.models.client import Replica

# An hour of sound is 150 MB in a request, and a worker holds a few copies of it.
_LONG_S, _LONG_AT_ONCE = 600, 4
# A request that a fourth replica fails on is the likely cause, and would take the rest too.
_MOST_LOSSES = 3


async def dispatch(
    replicas: Sequence[Replica],
    asks: Sequence[Ask],
    files: Mapping[Shown, Path],
    keep: Callable[[Ask, Reply], Awaitable[None]],
    rendered: Callable[[Shown], Awaitable[bool]] | None = None,
) -> dict[str, Outage]:
    """Returns how replicas failed, by address. The others have answered in their place.

    After any other failure nothing new is sent, but replies on their way are still kept.
    While `files` is still being filled, `rendered` waits for an input and says if it could be made.
    """
    lost: dict[str, Outage] = {}
    losses: Counter[str] = Counter()
    faults: list[Exception] = []
    room = asyncio.Semaphore(_LONG_AT_ONCE)

    async def send(replica: Replica, ask: Ask) -> bool:
        """False if it is left for another replica."""
        async with room if ask.shown and ask.shown.duration > _LONG_S else nullcontext():
            if faults or replica.url in lost:
                return False
            try:
                reply = await replica.reply(ask, files[ask.shown] if ask.shown else None)
            except Outage as outage:
                lost.setdefault(replica.url, outage)
                losses[ask.key] += 1
                if losses[ask.key] > _MOST_LOSSES:
                    raise Outage(
                        f"one request has failed on {losses[ask.key]} replicas. Last, {outage}"
                    ) from None
                return False
            await keep(ask, reply)
        return True

    async def work(replica: Replica, queue: deque[Ask]) -> None:
        while queue and not faults and replica.url not in lost:
            ask = queue.popleft()
            if ask.shown and rendered and not await rendered(ask.shown):
                continue
            try:
                if not await send(replica, ask):
                    queue.appendleft(ask)
            except (AvforgeError, OSError) as fault:
                faults.append(fault)

    while asks:
        if not (living := [replica for replica in replicas if replica.url not in lost]):
            raise none_left(list(lost.values()))
        queues = _dealt(asks, len(living))
        async with asyncio.TaskGroup() as group:
            for replica, queue in zip(living, queues, strict=True):
                # Spare workers encode the next requests and store the last replies meanwhile.
                for _ in range(replica.entry.concurrency * 3 // 2):
                    group.create_task(work(replica, queue))
        if faults:
            raise faults[0]
        asks = [ask for queue in queues for ask in queue]
    return lost


def none_left(outages: Sequence[Outage]) -> Outage:
    if len(outages) == 1:
        return outages[0]
    return Outage("no replica is left:" + "".join(f"\n  {each}" for each in outages))


def _dealt(asks: Sequence[Ask], replicas: int) -> list[deque[Ask]]:
    by_input: dict[object, list[Ask]] = defaultdict(list)
    for ask in asks:
        by_input[ask.shown or ask.key].append(ask)
    queues: list[deque[Ask]] = [deque() for _ in range(replicas)]
    for name, alike in by_input.items():
        # In every round a clip goes to the replica that has it in its cache.
        queues[int(digest(name), 16) % replicas] += alike
    return queues
