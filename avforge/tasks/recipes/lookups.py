"""What a table of other groups' answers would say to each question."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple


class Entry(NamedTuple):
    group: str
    keys: Sequence[Hashable]
    """What the question tells, the most telling first."""
    answer: str


def looked_up(entries: Sequence[Entry]) -> Iterator[str | None]:
    """The commonest answer under each entry's first key that another group has too.

    A tie goes to the entry's own answer, since some table would break it that way.
    """
    answers: dict[Hashable, Counter[str]] = defaultdict(Counter)
    own: dict[tuple[str, Hashable], Counter[str]] = defaultdict(Counter)
    for group, keys, answer in entries:
        for key in keys:
            answers[key][answer] += 1
            own[group, key][answer] += 1
    for group, keys, answer in entries:
        others = next(filter(None, (answers[key] - own[group, key] for key in keys)), None)
        yield max([answer, *others], key=others.__getitem__) if others else None
