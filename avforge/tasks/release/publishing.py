"""Writes a release beside the others, where it appears whole or not at all."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from avforge import __version__
from avforge.categories import CATEGORIES
from avforge.categories.category import Annexes
from avforge.converters import CONVERTERS
from avforge.core.files import sync
from avforge.core.grouping import Provenance
from avforge.core.hashing import digest, sha256_of
from avforge.core.item import SPLITS, Item, Rejection, Split, Tally
from avforge.core.manifest import Manifest
from avforge.core.release import INDEX, PENDING, REJECTED, SOURCES, Method, Release, items_path
from avforge.renderers import render, speech
from avforge.renderers.process import ffmpeg_version
from avforge.tasks.parquet import write_rows
from avforge.tasks.project import Project
from avforge.tasks.release import tables
from avforge.tasks.release.linking import MediaCopy, Published, link_media
from avforge.tasks.release.papers import PAPERS, write_papers
from avforge.tasks.release.shelf import Shelf
from avforge.tasks.scheduling import Scheduler


@dataclass(frozen=True, slots=True)
class Part:
    """One category of a release."""

    name: str
    method: Method
    items: Sequence[Item]
    rejections: Sequence[Rejection]
    funnel: Sequence[Tally]
    media: Mapping[str, MediaCopy]
    """By the path in the release."""
    annexes: Annexes = field(default_factory=dict)
    pending: Sequence[Item] = ()

    @property
    def held(self) -> list[Item]:
        return [*self.items, *self.pending]


@dataclass(frozen=True, slots=True)
class Contents:
    parts: Sequence[Part]
    provenance: Mapping[str, Provenance]
    rejections: Sequence[Rejection]
    """Of rows and videos."""
    funnel: Sequence[Tally]


@dataclass(frozen=True, slots=True)
class _Table:
    columns: Mapping[str, type]
    rows: Iterable[Mapping[str, Any]]
    """Made as they are written, since those of a whole release would fill the memory."""


def publish(
    contents: Contents,
    project: Project,
    scheduler: Scheduler,
    commit: Callable[[], None] = lambda: None,
) -> tuple[Path, bool]:
    """The release that holds the contents, and whether it is new.

    `commit` is called once the audit can no longer refuse the release, and before it appears.
    """
    workspace, parts = project.workspace, contents.parts
    staging, files = workspace.staging, _tables(contents)
    contents_of = {path: _write(staging / path, table) for path, table in files.items()}
    described: dict[str, Any] = {
        "manifest": _without_paths(project.manifest),
        "grouping": project.grouping,
        "audit": project.audit,
        "credits": {e.title: CONVERTERS.get(e.dataset).credit for e in project.manifest.sources},
        "methods": {part.name: part.method for part in parts},
        "counts": {part.name: count_splits(part.items) for part in parts if part.items},
        "pending": {part.name: len(part.pending) for part in parts if part.pending},
        "funnel": (*contents.funnel, *(tally for part in parts for tally in part.funnel)),
    }
    identity = digest(described, contents_of)
    newest = Published.newest(workspace)
    # A release that has lost a file, or had one written to, is replaced by a new one.
    if newest and newest.release.identity == identity and not newest.damaged():
        commit()
        _point_latest(newest.folder)
        return newest.folder, False

    folder = workspace.next_release()
    media = {path: copy for part in parts for path, copy in part.media.items()}
    link_media(media, newest, workspace, scheduler)
    release = Release(
        name=project.manifest.name,
        version=folder.name,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        identity=identity,
        tools=_tools(project.manifest),
        files={path: sha256_of(staging / path) for path in files}
        | {path: media[path].sha256 for path in sorted(media)},
        **described,
    )
    shelf = Shelf(staging, release, workspace.cache)
    write_papers(shelf, scheduler, enforce=True).write(staging / INDEX)
    for entry in (*(staging / path for path in (*files, *PAPERS)), *staging.glob("**/")):
        sync(entry)
    commit()
    staging.rename(folder)
    _point_latest(folder)
    return folder, True


def count_splits(items: Iterable[Item]) -> dict[Split, int]:
    counts = Counter(item.split for item in items)
    return {split: counts[split] for split in SPLITS if counts[split]}


def _write(file: Path, table: _Table) -> str:
    """Returns a digest of the rows. That of the file would change with pyarrow's version."""
    digests = []

    def noted(row: Mapping[str, Any]) -> Mapping[str, Any]:
        digests.append(digest(row))
        return row

    write_rows(file, table.columns, map(noted, table.rows))
    return digest(digests)


def _tables(contents: Contents) -> dict[str, _Table]:
    files = {}
    pending_columns: dict[str, type] = {}
    for part in contents.parts:
        columns = tables.item_columns(category := CATEGORIES.get(part.name))
        pending_columns |= columns if part.pending else {}
        for path, annex in part.annexes.items():
            files[path] = _Table({**tables.ANNEX_COLUMNS, **category.annexes[path]}, annex)
        # Ids are hashes, so this order tells nothing about a bundle or a label.
        items = sorted(part.items, key=lambda item: item.id)
        for split in count_splits(items):
            rows = map(tables.item_row, [item for item in items if item.split == split])
            files[items_path(part.name, split)] = _Table(columns, rows)
    if pending := sorted((i for p in contents.parts for i in p.pending), key=lambda item: item.id):
        files[PENDING] = _Table(pending_columns, map(tables.item_row, pending))
    rejections = [*contents.rejections, *(each for p in contents.parts for each in p.rejections)]
    rejections.sort(key=lambda each: (each.category or "", each.dataset, each.video_id, each.id))
    provenance = [video for _, video in sorted(contents.provenance.items())]
    return files | {
        REJECTED: _Table(tables.REJECTION_COLUMNS, tables.plain_rows(rejections)),
        SOURCES: _Table(tables.SOURCE_COLUMNS, tables.plain_rows(provenance)),
    }


def _without_paths(manifest: Manifest) -> dict[str, Any]:
    """A release is shared, and is the same wherever its inputs and servers were."""
    private: Any = {
        **dict.fromkeys(("workspace", "speech_model", "run"), True),
        "sources": {"__all__": {"root", "media", "annotations"}},
        "models": {"__all__": {"url"}},
    }
    document = manifest.model_dump(mode="json", exclude=private)
    for role, entry in manifest.models.items():
        document["models"][role]["model"] = entry.public_name
    return document


def _tools(manifest: Manifest) -> dict[str, str]:
    return {
        "avforge": __version__,
        "renderer": str(render.VERSION),
        "ffmpeg": ffmpeg_version(),
        "speech_model": _speech_model(manifest),
        **{library: version(library) for library in ("av", "librosa", "onnxruntime")},
        **{f"model:{role}": entry.public_name for role, entry in manifest.models.items()},
    }


def _speech_model(manifest: Manifest) -> str:
    if manifest.pyannote:
        name = manifest.pyannote.segmentation
        return f"{'local' if Path(name).is_absolute() else name} on pyannote.audio"
    return "local" if manifest.speech_model else speech.REPOSITORY


def _point_latest(folder: Path) -> None:
    latest = folder.with_name("latest")
    if latest.resolve() != folder.resolve():
        link = folder.with_name(".latest")
        link.unlink(missing_ok=True)
        link.symlink_to(folder.name)
        link.replace(latest)
    sync(folder.parent)
