"""The README of a release."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import punctuation

from avforge.categories import CATEGORIES
from avforge.converters import CONVERTERS
from avforge.core.grouping import Provenance
from avforge.core.item import SPLITS, Split
from avforge.core.release import PENDING
from avforge.tasks.project import Project

_ESCAPES = {ord(mark): f"\\{mark}" for mark in punctuation if mark not in ",.-"} | {
    10: " ",
    13: " ",
}


def write_card(
    path: Path,
    project: Project,
    counts: Mapping[str, Mapping[Split, int]],
    pending: Mapping[str, int],
    videos: Iterable[Provenance],
) -> None:
    used = Counter((video.dataset, video.license) for video in videos)
    credit = {e.title: CONVERTERS.get(e.dataset).credit for e in project.manifest.sources}
    sizes = [(name, *(row.get(split, 0) for split in SPLITS)) for name, row in counts.items()]
    sources = [(name, count, terms, credit[name]) for (name, terms), count in sorted(used.items())]
    held = [CATEGORIES.get(name) for name in {**counts, **pending}]
    notes = [
        f"\nA model is also given the `options` of {category.name}, lettered from A.\n"
        for category in held
        if "options" in category.columns
    ]
    if annexes := [f"`{t}`" for each in held for t in each.annexes if (path.parent / t).exists()]:
        notes.append(f"\n{', '.join(annexes)} describe the media, and can tell the answers.\n")
    if pending:
        notes.append(f"\n{sum(pending.values()):,} items in `{PENDING}` wait for approval.\n")
    path.write_text(
        f"""\
# {project.manifest.name.translate(_ESCAPES)}

A benchmark of temporal reasoning over video and audio, built by avforge.

{_table(("category", *SPLITS), sizes)}

Items are in `data/<category>/<split>.parquet`. Give a model the file in `media`, the `question`
and the `response_format`, and nothing else: other columns can tell the answer. `answer` is JSON,
with times in seconds of the clip. `avforge verify` checks this folder.
{"".join(notes)}
## Sources

A clip is bound by the terms of every video that it draws on, which its `license` column lists.

{_table(("source", "videos", "licence", "credit"), sources)}
""",
        encoding="utf-8",
    )


def _table(header: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(
        f"| {' | '.join(str(cell).translate(_ESCAPES) for cell in line)} |" for line in lines
    )
