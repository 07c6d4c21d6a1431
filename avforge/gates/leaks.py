"""Material that occurs in more than one split."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from avforge.core.grouping import Grouping, Provenance
from avforge.core.item import Item, Split


def leaks(items: Iterable[Item], videos: Mapping[str, Provenance], grouping: Grouping) -> list[str]:
    """`videos` describes every source that a timeline names, by its id."""
    splits: dict[str, set[Split]] = defaultdict(set)
    used: set[tuple[str, Split]] = set()
    for item in items:
        splits[f"group:{item.group_id}"].add(item.split)
        sources = item.draft.sources if grouping.borrow_within_split else {item.draft.timeline.lead}
        used.update((source.id, item.split) for source in sources)
    for source_id, split in used:
        video = videos[source_id]
        for name in (f"group:{video.group_id}", *grouping.names(video)):
            splits[name].add(split)
    return sorted(
        f"{name} is in {' and '.join(sorted(found))}"
        for name, found in splits.items()
        if len(found) > 1
    )
