"""Which items show or play any part of a source video."""

from collections.abc import Set

import orjson

from avforge.categories import CATEGORIES
from avforge.categories.category import Row
from avforge.tasks.release.shelf import Shelf


def sources_of(row: Row) -> set[str]:
    """The ids of the videos in any of an item's clips."""
    timelines = (orjson.loads(text) for key, text in row.items() if key.startswith("timeline"))
    return {
        source["id"]
        for each in timelines
        for source in (each["lead"], *(p["source"] for p in (*each["picture"], *each["sound"])))
    }


def bundles_using(shelf: Shelf, videos: Set[str]) -> set[str]:
    found = set()
    for name in shelf.release.counts if videos else ():
        clips = ["timeline", *(f"timeline_{each}" for each in CATEGORIES.get(name).extra_clips)]
        for row in shelf.items(name, ["bundle_id", *clips]):
            if not videos.isdisjoint(sources_of(row)):
                found.add(row["bundle_id"])
    return found
