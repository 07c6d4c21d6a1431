"""When a class occurs in a video, given rows that may overlap and may each cover one sense."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from avforge.core.clock import Span, merged
from avforge.core.errors import Reject
from avforge.core.labels import canonical
from avforge.core.source import Event, Modality, Source


@dataclass(frozen=True, slots=True)
class Occurrences:
    label: str
    modality: Modality
    spans: tuple[Span, ...]
    """In order, and apart."""

    @property
    def key(self) -> tuple[str, str]:
        return canonical(self.label), self.modality


def occurrences(source: Source) -> Iterator[Occurrences]:
    """One for each class and modality that the source has a row for."""
    classes: dict[str, list[Event]] = defaultdict(list)
    for event in source.events:
        classes[canonical(event.label)].append(event)
    for events in classes.values():
        heard = merged(event.span for event in events if event.modality != "visual")
        seen = merged(event.span for event in events if event.modality != "audio")
        for modality in dict.fromkeys(event.modality for event in events):
            spans = seen if modality == "visual" else heard
            if modality == "both" and heard != seen:
                spans = [
                    one.within(other) for one in heard for other in seen if one.overlaps(other)
                ]
            yield Occurrences(events[0].label, modality, tuple(spans))


def refuse_doubt(source: Source, during: Span, *, kind: str, label: str | None = None) -> None:
    """A row that could not be read may be the very event that the question is about."""
    for lost in source.unplaced:
        same_class = label is None or not lost.label or canonical(lost.label) == canonical(label)
        if lost.kind == kind and same_class and (lost.near is None or lost.near.overlaps(during)):
            raise Reject("unreadable_neighbour", f"a rejected row of {lost.label!r} may lie here")
