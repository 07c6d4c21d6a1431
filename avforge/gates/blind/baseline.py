"""What a blind baseline is, and what it may know of an item."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import orjson

from avforge.categories.category import Category, Row
from avforge.core.clock import Seconds, Span

Traits: TypeAlias = Mapping[str, Sequence[float]]
"""Numbers that describe a clip's `file`, `sound` and `picture`, and say of nothing when it is."""


@dataclass(frozen=True)
class Case:
    """An item. A baseline reads the answer only of those that it is fitted on."""

    category: Category[Any]
    row: Row
    traits: Traits | None = None

    @property
    def group(self) -> str:
        return str(self.row["group_id"])

    @property
    def duration(self) -> Seconds:
        return float(self.row["duration"])

    @cached_property
    def answer(self) -> Any:
        return self.category.decode(self.row["answer"])

    @cached_property
    def words(self) -> str:
        """The answer without its times."""
        return self.category.encode(self.category.retimed(self.answer, lambda _: 0.0))

    @cached_property
    def cues(self) -> Sequence[object]:
        return self.category.cues(self.row)

    @cached_property
    def shots(self) -> list[tuple[Span, bool]]:
        """Each piece of picture on the clip's clock, and whether it is of the annotated video."""
        timeline = orjson.loads(self.row["timeline"])
        pieces = timeline["picture"]
        frames, end, shots = sum(piece["length"] for piece in pieces), 0.0, []
        for piece in pieces:
            start, end = end, end + self.duration * piece["length"] / frames
            shots.append((Span(start, end), piece["source"]["id"] == timeline["lead"]["id"]))
        return shots or [(Span(0.0, self.duration), True)]

    @cached_property
    def scene(self) -> Span:
        own = [span for span, annotated in self.shots if annotated] or [Span(0.0, self.duration)]
        return Span(own[0].start, own[-1].end)


Guess: TypeAlias = Callable[[Sequence[Case], Sequence[Case]], Sequence[Any]]
"""Takes the cases to fit on and those to answer. Returns an answer for each of the latter."""


@dataclass(frozen=True, slots=True)
class Baseline:
    name: str
    guess: Guess
    metrics: Sequence[str]
    applies: Callable[[Case], bool] = lambda case: True
    most_known: int | None = None
    """Where more cases to fit on would cost time, and teach it nothing."""


def commonest(cases: Sequence[Case]) -> Case:
    """The first whose words are those of the most answers."""
    [(words, _)] = Counter(case.words for case in cases).most_common(1)
    return next(case for case in cases if case.words == words)
