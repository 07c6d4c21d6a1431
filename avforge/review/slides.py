"""What the page shows of one item. A blind reviewer's browser is sent only the `Task`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from avforge.categories import CATEGORIES
from avforge.categories.category import Landmark, Row
from avforge.core.clock import Seconds, Span
from avforge.core.item import Item
from avforge.core.timeline import Timeline
from avforge.review.catalog import Catalog
from avforge.review.shapes import Shape, shape_of
from avforge.review.trail import Cut, Trail, cuts_of, item_trail
from avforge.tasks.release.tables import item_of
from avforge.tasks.verdicts import Verdicts


@dataclass(frozen=True, slots=True)
class Clip:
    path: str
    duration: Seconds
    fps: float | None
    """None without a picture."""


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    category: str
    question: str
    clip: Clip
    shape: Shape
    mentions: Sequence[Landmark]


@dataclass(frozen=True, slots=True)
class Reference:
    answer: object
    given_s: Seconds
    """How much of the clip a model is given."""
    landmarks: Sequence[Landmark]
    edits: Sequence[Landmark]
    labels: Sequence[Landmark]
    captions: Sequence[Landmark]
    cuts: Sequence[Cut]
    trail: Trail


def task_of(row: Row, *, blind: bool) -> Task:
    item, category = item_of(row), CATEGORIES.get(row["category"])
    timeline = item.draft.clips[suffix := _suffix(item, blind=blind)]
    fps = float(timeline.rate) if timeline.picture else None
    clip = Clip(item.media[suffix], round(timeline.duration, 3), fps)
    shape, mentions = shape_of(category, row), category.mentions(row)
    return Task(item.id, item.category, item.draft.question, clip, shape, mentions)


def reference_of(catalog: Catalog, row: Row, verdicts: Verdicts) -> Reference:
    item, category = item_of(row), CATEGORIES.get(row["category"])
    timeline = item.draft.clips[_suffix(item, blind=False)]
    landmarks = category.landmarks(row)
    captions = [
        caption
        for caption in category.captions(catalog.annexes(row))
        if any(caption.start < mark.end and mark.start < caption.end for mark in landmarks)
    ]
    return Reference(
        json.loads(row["answer"]),
        row["duration"],
        landmarks,
        list(_edits(timeline)),
        list(_labels(item, timeline)),
        sorted(captions, key=lambda caption: caption.start),
        cuts_of(timeline),
        item_trail(catalog, row, verdicts),
    )


def _suffix(item: Item, *, blind: bool) -> str:
    name = CATEGORIES.get(item.category).review_clip
    return f"_{name}" if name and not blind else ""


def _edits(timeline: Timeline) -> Iterator[Landmark]:
    for mismatch in timeline.mismatches():
        text = "sound of another video"
        if (delay := mismatch.audio_delay_s) is not None:
            text = f"sound {abs(delay):.2f} s {'late' if delay > 0 else 'early'}"
        yield Landmark(mismatch.span.start, mismatch.span.end, text)


def _labels(item: Item, timeline: Timeline) -> Iterator[Landmark]:
    """The source's own annotations, on the clip's clock."""
    for label in item.draft.upstream:
        if label.start is None or label.end is None:
            continue
        for ref, taken, placed in timeline.placements("sound"):
            held = Span(label.start, label.end).within(taken)
            if ref == timeline.lead and held.length > 0:
                shift = placed.start - taken.start
                yield Landmark(held.start + shift, held.end + shift, label.label)
