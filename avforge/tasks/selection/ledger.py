"""Which split each group is in, kept from one build to the next."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from pathlib import Path

from avforge.core.item import Split
from avforge.core.state import Assignment, SplitLedger


class Places:
    """One build's view of the ledger, by group."""

    def __init__(self, path: Path, groups: Mapping[str, Set[str]]) -> None:
        self._path = path
        self._groups = groups
        self._stored = SplitLedger.read(path).assignments if path.exists() else {}
        self._draw = 1 + max((each.draw for each in self._stored.values()), default=0)
        self._known: dict[str, Assignment] = {}
        for group, names in groups.items():
            if found := [self._stored[name] for name in names if name in self._stored]:
                self._known[group] = _reconciled(found)

    def split_of(self, group: str) -> Split | None:
        known = self._known.get(group)
        return known.split if known else None

    def draw_of(self, group: str) -> int:
        return self._known[group].draw

    def is_released(self, group: str) -> bool:
        return self._known[group].released

    def put(self, group: str, split: Split) -> None:
        self._known[group] = Assignment(split, self._draw)

    def save(self, released: Iterable[str]) -> None:
        """Names that this build did not meet are kept, in case their videos come back."""
        for group in released:
            self._known[group] = replace(self._known[group], released=True)
        named = {
            name: known for group, known in self._known.items() for name in self._groups[group]
        }
        if (assignments := self._stored | named) != self._stored:
            SplitLedger(assignments=dict(sorted(assignments.items()))).write(self._path)


def _reconciled(found: list[Assignment]) -> Assignment:
    """Groups that were released in different splits, and turn out to be one, go to train."""
    binding = [each for each in found if each.released] or found
    first = min(binding, key=lambda each: (each.draw, each.split))
    if any(each.split != first.split for each in binding):
        return replace(first, split="train")
    return first
