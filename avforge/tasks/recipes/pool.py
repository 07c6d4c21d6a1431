"""Stretches of video that clips borrow, as filler or as donors."""

import heapq
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import TypeAlias

from avforge.core.clock import Span
from avforge.core.footage import Video
from avforge.core.hashing import digest
from avforge.core.labels import kin_of
from avforge.core.measurements import UNMEASURED, Series

# Enough to find what fits, and a bound on the cost where nothing does.
_LONGEST_WALK = 256
# A weight and not a rule, so that a lone lender does not fill every clip that is encoded like it.
_ALIKE_WEIGHT = 64
_CIRCUMFERENCE = 1 << 96
_first = itemgetter(0)


@dataclass(frozen=True, slots=True)
class Stock:
    video: Video
    span: Span
    spectrum: Series = UNMEASURED


_Ring: TypeAlias = list[tuple[int, Stock]]


class Pool:
    """A hash ring. Adding a video changes only the picks that land on it.

    Rendezvous hashing has that property too, but scores every video for every pick.
    """

    def __init__(self, stock: Iterable[Stock]) -> None:
        self._ring = sorted(((_place(each.video.source.id), each) for each in stock), key=_first)
        sources = (each.video.source for _, each in self._ring)
        self._kin = {source.id: kin_of(source.labels) for source in sources}
        self._by_encoding: dict[object, _Ring] = defaultdict(list)
        for place, each in self._ring:
            if encoding := each.video.footage.streams.picture.encoding:
                self._by_encoding[encoding].append((place, each))

    def offer(self, borrower: Video, key: object, *, unlike: Iterable[str]) -> Iterator[Stock]:
        """Stock of other groups, with no class related to `unlike`, in an order set by the key.

        What was encoded as the borrower was comes sooner: it is copied, and no scaling marks it.
        """
        start, unwanted = _place(key), kin_of(frozenset(unlike))
        walk = _around(self._ring, start, weight=1)
        if alike := self._by_encoding.get(borrower.footage.streams.picture.encoding):
            walk = heapq.merge(_around(alike, start, weight=_ALIKE_WEIGHT), walk, key=_first)
        seen = set()
        for _, stock in islice(walk, _LONGEST_WALK):
            if (source := stock.video.source).id in seen:
                continue
            seen.add(source.id)
            if stock.video.group != borrower.group and unwanted.isdisjoint(self._kin[source.id]):
                yield stock


def _place(key: object) -> int:
    return int(digest(key), 16)


def _around(ring: _Ring, start: int, *, weight: int) -> Iterator[tuple[int, Stock]]:
    """Once round from `start`, with each distance divided by the weight."""
    first = bisect(ring, start, key=_first)
    for step in range(len(ring)):
        place, stock = ring[(first + step) % len(ring)]
        yield (place - start) % _CIRCUMFERENCE // weight, stock
