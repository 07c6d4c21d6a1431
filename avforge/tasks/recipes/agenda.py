"""What happens in a video, and which happenings are neighbours."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from avforge.categories.conditioned import Relation, relation_of
from avforge.core.clock import Seconds, Span
from avforge.core.labels import canonical, describes, phrases
from avforge.core.source import Source
from avforge.tasks.recipes.occurrences import Sense, occurrences
from avforge.tasks.recipes.steps import action_of

# A gap of exactly `reach_s` is within reach, whatever the floats make of it.
SLACK: Seconds = 1e-6


@dataclass(frozen=True, slots=True)
class Happening:
    """One occurrence of an event, or one step."""

    label: str
    phrase: str
    meaning: str
    """Equal for one class or action, however it is worded."""
    sense: Sense
    span: Span

    def is_a(self, other: "Happening") -> bool:
        """Whether the other's phrase describes this one too."""
        return self.meaning == other.meaning or describes(other.phrase, self.phrase)


class Agenda:
    """A video's events or its steps, found by time without a look at all of them."""

    def __init__(self, happenings: Iterable[Happening]) -> None:
        self.all = sorted(happenings, key=lambda each: (each.span.start, each.span.end))
        self._starts = [each.span.start for each in self.all]
        self._ended = list(accumulate((each.span.end for each in self.all), max))

    def near(self, span: Span, reach: Seconds) -> list[Happening]:
        start, end = span.start - reach - SLACK, span.end + reach + SLACK
        found = self.all[bisect_left(self._ended, start) : bisect_right(self._starts, end)]
        return [each for each in found if each.span.end >= start]

    def neighbours(
        self, anchor: Happening, relations: Collection[Relation], reach: Seconds
    ) -> list[tuple[Relation, Happening]]:
        """The nearest in each relation, for each sense that a question can ask about."""
        nearest: dict[tuple[Relation, Sense], Happening] = {}
        for other in self.near(anchor.span, reach):
            relation = relation_of(other.span, anchor.span)
            if relation is None or relation not in relations:
                continue
            best = nearest.setdefault((relation, other.sense), other)
            if relation == "before" and other.span.end > best.span.end:
                nearest[relation, other.sense] = other
        return [(relation, target) for (relation, _), target in nearest.items()]


@dataclass(frozen=True, slots=True)
class Pairing:
    anchor: Happening
    relation: Relation
    target: Happening
    agenda: Agenda = field(compare=False, repr=False)
    window: bool = False
    """The target is a stretch beside the anchor, and not something annotated."""


def agendas(source: Source, *, least: int) -> Iterator[Agenda]:
    """Events pair with events, and steps with steps. An agenda has `least` entries or more."""
    if len(source.events) >= least:
        yield Agenda(
            Happening(event.label, event.phrase, canonical(event.label), event.modality, span)
            for event in occurrences(source)
            for span in event.spans
        )
    if len(source.steps) >= least:
        said = phrases((step.label for step in source.steps), source.converter)
        yield Agenda(
            Happening(step.label, said[step.label], action_of(step), "step", step.span)
            for step in source.steps
        )
