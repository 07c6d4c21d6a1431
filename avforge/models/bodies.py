"""Hangs up on a server whose response has no end in sight."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

import httpx2

from avforge.core.limits import RESPONSE_BYTES

# Compressed bytes could not be counted as they arrive.
PLAIN = {"Accept-Encoding": "identity"}


class TooLong(Exception):
    pass


async def bound(response: httpx2.Response) -> None:
    """A response hook, which runs before the body is read."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Counted(response.stream)


@dataclass(frozen=True)
class _Counted(httpx2.AsyncByteStream):
    body: httpx2.AsyncByteStream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self.body:
            if (size := size + len(chunk)) > RESPONSE_BYTES.most:
                raise TooLong
            yield chunk

    async def aclose(self) -> None:
        await self.body.aclose()
