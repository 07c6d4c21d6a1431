"""When a class occurs in a video, given rows that may overlap and may each cover one sense."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from avforge.core.clock import Span, merged
from avforge.core.errors import Reject
from avforge.core.labels import canonical, describes, phrases, stems
from avforge.core.source import Event, Modality, Source, Step
from avforge.tasks.recipes.steps import action_of

Sense: TypeAlias = Modality | Literal["step"]


@dataclass(frozen=True, slots=True)
class Occurrences:
    label: str
    phrase: str
    """The label as a question shows it."""
    modality: Sense
    spans: tuple[Span, ...]
    """In order, and apart."""

    @property
    def key(self) -> tuple[str, str]:
        return canonical(self.label), self.modality

    @property
    def kind(self) -> Literal["event", "step"]:
        return "step" if self.modality == "step" else "event"


def occurrences(source: Source) -> Iterator[Occurrences]:
    """One for each class and modality that the source has a row for."""
    classes: dict[str, list[Event]] = defaultdict(list)
    for event in source.events:
        classes[canonical(event.label)].append(event)
    said = phrases((events[0].label for events in classes.values()), source.converter)
    for events in classes.values():
        label = events[0].label
        heard = merged(event.span for event in events if event.modality != "visual")
        seen = merged(event.span for event in events if event.modality != "audio")
        for modality in dict.fromkeys(event.modality for event in events):
            spans = seen if modality == "visual" else heard
            if modality == "both" and heard != seen:
                spans = [
                    one.within(other) for one in heard for other in seen if one.overlaps(other)
                ]
            yield Occurrences(label, said[label], modality, tuple(spans))


def step_occurrences(source: Source) -> Iterator[Occurrences]:
    """One for each action, under its first wording."""
    actions: dict[str, list[Step]] = defaultdict(list)
    meanings: dict[str, str] = {}
    for step in source.steps:
        # Steps that read alike are one to whoever is asked, whatever their dataset says.
        actions[meanings.setdefault(canonical(step.label), action_of(step))].append(step)
    said = phrases((steps[0].label for steps in actions.values()), source.converter)
    for steps in actions.values():
        label, spans = steps[0].label, merged(step.span for step in steps)
        yield Occurrences(label, said[label], "step", tuple(spans))


def share_a_sense(one: Sense, other: Sense) -> bool:
    return {one, other} != {"audio", "visual"}


def with_kinds(found: Iterable[Occurrences]) -> Iterator[tuple[Occurrences, list[Occurrences]]]:
    """Each class, with the others that its phrase describes too: `music` has `piano music`."""
    every, by_stem = list(found), defaultdict(list)
    for each in every:
        for stem in set(stems(each.phrase)):
            by_stem[stem].append(each)
    for each in every:
        near = min((by_stem[stem] for stem in stems(each.phrase)), key=len, default=[])
        others = (o for o in near if o.label != each.label and describes(each.phrase, o.phrase))
        yield each, [other for other in others if share_a_sense(each.modality, other.modality)]


def refuse_doubt(source: Source, during: Span, *, kind: str, label: str | None = None) -> None:
    """A row that could not be read may be the very event that the question is about."""
    for lost in source.unplaced:
        same_class = label is None or not lost.label or canonical(lost.label) == canonical(label)
        if lost.kind == kind and same_class and (lost.near is None or lost.near.overlaps(during)):
            raise Reject("unreadable_neighbour", f"a rejected row of {lost.label!r} may lie here")
