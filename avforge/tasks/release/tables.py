"""Items, rejections and sources as the rows of a release, and back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from avforge.categories import CATEGORIES, Category
from avforge.categories.category import Annexes, Row
from avforge.core.grouping import Provenance
from avforge.core.item import Draft, Item, Label, Rejection
from avforge.core.release import PENDING, REJECTED, SOURCES, Release, items_path
from avforge.core.timeline import Timeline
from avforge.tasks.parquet import read_rows

_TIMELINE = TypeAdapter(Timeline)
_LABELS = TypeAdapter(tuple[Label, ...])
_NAMES = ("id", "category", "split", "group_id", "bundle_id", "dataset", "video_id", "origin_id")

REJECTION_COLUMNS: dict[str, type] = {field.name: str for field in fields(Rejection)} | {
    "trail": list
}
ANNEX_COLUMNS: dict[str, type] = dict.fromkeys(("dataset", "video_id", "media"), str)
SOURCE_COLUMNS: dict[str, type] = {field.name: str for field in fields(Provenance)} | {
    "duration": float
}


def item_columns(category: Category[Any]) -> dict[str, type]:
    suffixes = ["", *(f"_{name}" for name in category.extra_clips)]
    return {
        **dict.fromkeys((*_NAMES, "question", "response_format", "answer"), str),
        **{f"media{suffix}": str for suffix in suffixes},
        "duration": float,
        **category.columns,
        "answer_origin": str,
        "upstream": str,
        "license": str,
        **{f"timeline{suffix}": str for suffix in suffixes},
        "trail": list,
    }


def item_row(item: Item) -> dict[str, Any]:
    category, draft = CATEGORIES.get(item.category), item.draft
    row = {name: getattr(item, name) for name in _NAMES}
    row.update(
        draft.columns,
        question=draft.question,
        response_format=category.response_format,
        answer=category.encode(draft.answer),
        duration=round(draft.timeline.duration, 3),
        answer_origin=draft.answer_origin,
        upstream=_LABELS.dump_json(draft.upstream).decode() if draft.upstream else None,
        license=item.license,
        trail=list(item.trail),
    )
    for suffix, timeline in draft.clips.items():
        row[f"media{suffix}"] = item.media.get(suffix)
        row[f"timeline{suffix}"] = _TIMELINE.dump_json(timeline).decode()
    return row


def item_of(row: Mapping[str, Any]) -> Item:
    category = CATEGORIES.get(row["category"])
    draft = Draft(
        question=row["question"],
        answer=category.decode(row["answer"]),
        answer_origin=row["answer_origin"],
        timeline=_TIMELINE.validate_json(row["timeline"]),
        columns={name: row[name] for name in category.columns},
        extra_clips={
            name: _TIMELINE.validate_json(row[f"timeline_{name}"]) for name in category.extra_clips
        },
        upstream=_LABELS.validate_json(row.get("upstream") or "[]"),
    )
    return Item(
        **{name: row[name] for name in _NAMES},
        license=row["license"],
        draft=draft,
        trail=tuple(row["trail"]),
        media={suffix: row[f"media{suffix}"] for suffix in draft.clips},
    )


def plain_rows(records: Iterable[Rejection] | Iterable[Provenance]) -> Iterator[dict[str, Any]]:
    return ({name: getattr(each, name) for name in each.__dataclass_fields__} for each in records)


def read_items(folder: Path, release: Release, category: str) -> list[Item]:
    paths = [folder / items_path(category, split) for split in release.counts[category]]
    return [item_of(row) for path in paths for row in read_rows(path)]


def read_pending(folder: Path, release: Release) -> list[Item]:
    return [item_of(row) for row in read_rows(folder / PENDING)] if release.pending else []


def annex_rows(by_source: Mapping[str, Annexes], items: Iterable[Item]) -> Annexes:
    """Of the sources that have items, each source's rows together."""
    leads = {item.draft.timeline.lead.id: item for item in items}
    tables: dict[str, list[Row]] = {}
    for source_id in sorted(by_source.keys() & leads.keys()):
        item = leads[source_id]
        names = {"dataset": item.dataset, "video_id": item.video_id, "media": item.media[""]}
        for path, rows in by_source[source_id].items():
            tables.setdefault(path, []).extend({**names, **row} for row in rows)
    return tables


def read_annexes(folder: Path, release: Release, category: str) -> Annexes:
    paths = CATEGORIES.get(category).annexes
    return {path: read_rows(folder / path) for path in paths if path in release.files}


def read_rejections(folder: Path) -> list[Rejection]:
    rows = read_rows(folder / REJECTED)
    return [Rejection(trail=tuple(row.pop("trail")), **row) for row in rows]


def read_provenance(folder: Path) -> dict[str, Provenance]:
    return {row["id"]: Provenance(**row) for row in read_rows(folder / SOURCES)}
