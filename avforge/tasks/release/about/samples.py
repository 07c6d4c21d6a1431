"""A few items of each category, as the report shows them."""

import base64
from collections.abc import Iterator
from functools import partial
from typing import Any

from markupsafe import Markup

from avforge.categories import CATEGORIES, Category
from avforge.categories.category import Row
from avforge.core.item import SPLITS
from avforge.core.release import items_path
from avforge.pages.layout import joined, tag
from avforge.renderers.sketches import stills
from avforge.tasks.release.shelf import Shelf

_VERSION = 1
_ITEMS = 2
_STILLS = 4


def samples(shelf: Shelf, name: str) -> Markup:
    """From train where there is any, since the report shows the answers."""
    drawn = partial(_drawn, shelf, CATEGORIES.get(name))
    # Only this module's own output is ever under this key.
    return Markup(shelf.remember("samples", name, _VERSION, str, drawn))


def _drawn(shelf: Shelf, category: Category[Any]) -> str:
    split = next(each for each in SPLITS if each in shelf.release.counts[category.name])
    columns = "id", "dataset", "question", "answer", "media", "duration", *category.columns
    return str(
        joined(
            tag(
                "figure",
                tag("div", *_stills(shelf, category, row), class_="stills"),
                tag("figcaption", category.posed(row)),
                tag("code", row["answer"]),
                tag("small", f"{row['dataset']}, {split}, {row['duration']:.1f} s, {row['id']}"),
                class_="sample",
            )
            for row in shelf.read(items_path(category.name, split), columns)[:_ITEMS]
        )
    )


def _stills(shelf: Shelf, category: Category[Any], row: Row) -> Iterator[Markup]:
    """Spread over the clip, but the nearest to the answer is moved onto it."""
    if row["media"] not in shelf.release.files or not row["media"].endswith(".mp4"):
        return
    times = [row["duration"] * (number + 0.5) / _STILLS for number in range(_STILLS)]
    answer = category.decode(row["answer"])
    marked = [(span.start + span.end) / 2 for span in category.evidence(answer, row)[:1]]
    for time in marked:
        times[min(_STILLS - 1, int(_STILLS * time / row["duration"]))] = time
    for time, jpeg in zip(times, stills(shelf.clip(row["media"]), times), strict=True):
        source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        image = Markup('<img src="{}" alt="The clip at {:.1f} s">').format(source, time)
        yield tag("span", image, f"{time:.1f} s", class_="marked" if time in marked else "")
