"""Stretches of video that clips borrow, as filler or as donors."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from avforge.core.clock import Span
from avforge.core.footage import Video
from avforge.core.hashing import digest
from avforge.core.labels import related
from avforge.core.measurements import UNMEASURED, Series

# Enough to find what fits, and a bound on the cost where nothing does.
_LONGEST_WALK = 256


@dataclass(frozen=True, slots=True)
class Stock:
    video: Video
    span: Span
    spectrum: Series = UNMEASURED


class Pool:
    """A hash ring. Adding a video changes only the picks that land on it.

    Rendezvous hashing has that property too, but scores every video for every pick.
    """

    def __init__(self, stock: Iterable[Stock]) -> None:
        by_place = {digest(each.video.source.id): each for each in stock}
        self._places = sorted(by_place)
        self._ring = [(by_place[at], by_place[at].video.source.labels) for at in self._places]

    def offer(self, borrower: Video, key: object, *, unlike: Iterable[str]) -> Iterator[Stock]:
        """Stock of other groups, with no class related to `unlike`, in an order set by the key."""
        first = bisect(self._places, digest(key))
        for step in range(min(len(self._ring), _LONGEST_WALK)):
            stock, labels = self._ring[(first + step) % len(self._ring)]
            if stock.video.group != borrower.group and not any(
                related(held, unwanted) for held in labels for unwanted in unlike
            ):
                yield stock
