"""What changed from one release to another."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from difflib import unified_diff
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from pydantic_core import to_json, to_jsonable_python

from avforge.categories import CATEGORIES
from avforge.categories.category import Row
from avforge.core.item import SPLITS
from avforge.core.release import PENDING, REJECTED, SOURCES, Release, items_path
from avforge.review.catalog import Catalog

Kind: TypeAlias = Literal[
    "added",
    "refilled",
    "removed",
    "relabelled",
    "reworded",
    "rerendered",
    "admitted",
    "withheld",
    "moved",
    "amended",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
_NAMES = "id", "category", "split", "bundle_id", "dataset", "video_id", "pending"


@dataclass(frozen=True, slots=True)
class Change:
    id: str
    category: str
    split: str
    video: str
    detail: str


@dataclass(frozen=True, slots=True)
class Edit:
    name: str
    old: object
    new: object


@dataclass(frozen=True, slots=True)
class Diff:
    old: str
    new: str
    items: Mapping[Kind, Sequence[Change]]
    """An item is under every kind that is true of it."""
    moved_groups: Sequence[Edit]
    """Videos whose items were in one split, and are now in another."""
    settings: Sequence[Edit]
    prompts: Mapping[str, str]
    """A unified diff, by the template's name."""

    @property
    def empty(self) -> bool:
        return not any((*self.items.values(), self.moved_groups, self.settings, self.prompts))

    def as_dict(self) -> dict[str, object]:
        whole = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"old": self.old, "new": self.new, **whole.pop("items"), **whole}

    def counts(self) -> list[dict[str, object]]:
        """A row for each category, and a column for each kind of change that occurs."""
        found = {
            kind: Counter(c.category for c in each) for kind, each in self.items.items() if each
        }
        names = dict.fromkeys(name for each in found.values() for name in each)
        return [{"category": n} | {kind: each[n] for kind, each in found.items()} for n in names]

    def tables(self, most: int) -> dict[str, list[dict[str, object]]]:
        """For the Prefect UI, with at most so many items of each kind."""
        items = [
            {"change": kind, **to_jsonable_python(change)}
            for kind, changes in self.items.items()
            for change in changes[:most]
        ]
        edits = (*self.settings, *self.moved_groups[:most])
        settings = [{"name": e.name, "old": spelled(e.old), "new": spelled(e.new)} for e in edits]
        prompts = [
            {"name": f"prompts.{name}", "old": "", "new": "changed"} for name in self.prompts
        ]
        return {"diff": self.counts(), "diff items": items, "diff settings": [*settings, *prompts]}


def spelled(value: object) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def diff(old_folder: Path, new_folder: Path) -> Diff:
    old, new = Catalog(old_folder), Catalog(new_folder)
    items: dict[Kind, list[Change]] = {kind: [] for kind in KINDS}
    gone: list[Row] = []
    come: list[Row] = []

    def compare(before: Mapping[str, Row], after: Mapping[str, Row]) -> None:
        gone.extend(_named(row) for name, row in before.items() if name not in after)
        come.extend(_named(row) for name, row in after.items() if name not in before)
        for name, row in after.items():
            if name in before and before[name] != row:
                for kind, detail in _differences(before[name], row):
                    items[kind].append(_change(row, detail))

    # One category at a time, since the rows of two large releases would fill the memory.
    for category in dict.fromkeys([*new.release.methods, *old.release.methods]):
        compare(_rows(old, new, category), _rows(new, old, category))
    for kind, row, detail in (*_removals(gone, new), *_additions(come, gone, old)):
        items[kind].append(_change(row, detail))
    return Diff(
        old.release.version,
        new.release.version,
        items,
        _moved(old, new) if any(items.values()) else [],
        list(_settings(old.release, new.release)),
        dict(_prompts(old.release, new.release)),
    )


def _rows(catalog: Catalog, other: Catalog, category: str) -> dict[str, Row]:
    """A table with the same checksum holds the same items, so most are never read."""
    own, others = catalog.release.files, other.release.files
    tables = {PENDING, *(items_path(category, split) for split in SPLITS)}
    paths = (path for path in catalog.paths if path in tables and own.get(path) != others.get(path))
    rows = (row for path in paths for row in catalog.listing(path))
    return {row["id"]: row for row in rows if row["category"] == category}


def _named(row: Row) -> Row:
    return {key: row[key] for key in _NAMES}


def _change(row: Row, detail: str) -> Change:
    video = f"{row['dataset']}/{row['video_id']}"
    return Change(row["id"], row["category"], row["split"], video, detail)


def _rejections(catalog: Catalog, rows: Sequence[Row]) -> Mapping[str, Row]:
    if not (bundles := {row["bundle_id"] for row in rows}):
        return {}
    listed = catalog.listing(REJECTED, ["id", "stage", "reason", "detail"])
    return {row["id"]: row for row in listed if row["id"] in bundles}


def _removals(gone: Sequence[Row], new: Catalog) -> Iterator[tuple[Kind, Row, str]]:
    rejections = _rejections(new, gone)
    for row in gone:
        why = rejections.get(row["bundle_id"])
        yield "removed", row, f"{why['reason']}: {why['detail']}" if why else "no longer proposed"


def _additions(
    come: Sequence[Row], gone: Sequence[Row], old: Catalog
) -> Iterator[tuple[Kind, Row, str]]:
    """A refill is a candidate that had been left out for want of room, and took a freed place."""
    rejections = _rejections(old, come)
    freed = Counter((row["category"], row["split"]) for row in gone)
    for row in sorted(come, key=lambda row: row["bundle_id"]):
        why, place = rejections.get(row["bundle_id"]), (row["category"], row["split"])
        refills = why is not None and why["stage"] == "select" and freed[place] > 0
        freed[place] -= refills
        notes = [f"was {why['reason']}" if why else "newly proposed", "pending" * row["pending"]]
        yield "refilled" if refills else "added", row, ", ".join(filter(None, notes))


def _differences(old: Row, new: Row) -> Iterator[tuple[Kind, str]]:
    changed = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    category = CATEGORIES.get(new["category"])
    kinds: list[tuple[Kind, str]] = []
    if "answer" in changed:
        kinds.append(("relabelled", f"{old['answer']} -> {new['answer']} ({new['answer_origin']})"))
    if (was := category.posed(old)) != (now := category.posed(new)):
        kinds.append(("reworded", f"{was!r} -> {now!r}"))
    if any(key.startswith("timeline") for key in changed):
        kinds.append(("rerendered", f"another cut: {old['duration']:g} -> {new['duration']:g} s"))
    elif any(key.startswith("media") for key in changed):
        kinds.append(("rerendered", "the same cut"))
    if "pending" in changed:
        kinds.append(("withheld", "waits for approval") if new["pending"] else ("admitted", ""))
    if "split" in changed:
        kinds.append(("moved", f"{old['split']} -> {new['split']}"))
    if changed and not kinds:
        kinds.append(("amended", ", ".join(sorted(changed))))
    yield from kinds


def _moved(old: Catalog, new: Catalog) -> list[Edit]:
    """By video, since groups that turn out to be one get a new id."""
    before, after = _splits(old), _splits(new)
    return [
        Edit(video, " and ".join(sorted(before[video])), " and ".join(sorted(splits)))
        for video, splits in sorted(after.items())
        if before.get(video, splits) != splits
    ]


def _splits(catalog: Catalog) -> dict[str, set[str]]:
    groups: dict[str, set[str]] = defaultdict(set)
    for path in catalog.paths:
        table = catalog.read(path, ["group_id", "split"]).to_pydict()
        for group, split in zip(table["group_id"], table["split"], strict=True):
            groups[group].add(split)
    videos = catalog.read(SOURCES, ["id", "group_id"]).to_pydict()
    pairs = zip(videos["id"], videos["group_id"], strict=True)
    return {video: groups[group] for video, group in pairs if group in groups}


def _settings(old: Release, new: Release) -> Iterator[Edit]:
    shared = [name for name in new.methods if name in old.methods]
    before, after = (dict(_flattened(_described(each, shared))) for each in (old, new))
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield Edit(name, before.get(name), after.get(name))


def _described(release: Release, categories: Sequence[str]) -> dict[str, Any]:
    """Settings as each category was really made, which after `--only` the manifest is not."""
    methods: dict[str, Any] = to_jsonable_python(
        {name: release.methods[name] for name in categories}
    )
    for method in methods.values():
        del method["prompts"], method["models"]
        method |= method.pop("settings")
    manifest = {key: value for key, value in release.manifest.items() if key != "settings"}
    sources = {each.get("name") or each["dataset"]: each for each in manifest.get("sources", ())}
    common = {"groups": release.grouping.model_dump(), "audit": release.audit.model_dump()}
    return manifest | common | {"sources": sources, "tools": release.tools} | methods


def _flattened(values: Mapping[str, Any], at: str = "") -> Iterator[tuple[str, object]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{at}{key}.")
        else:
            yield f"{at}{key}", value


def _prompts(old: Release, new: Release) -> Iterator[tuple[str, str]]:
    for category in (name for name in new.methods if name in old.methods):
        before, after = old.methods[category].prompts, new.methods[category].prompts
        for name in sorted(before.keys() | after.keys()):
            was, now = (each.get(name, "").splitlines() for each in (before, after))
            if lines := list(unified_diff(was, now, lineterm="", n=1))[2:]:
                yield name, "\n".join(lines)
