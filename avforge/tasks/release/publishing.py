"""Writes a release beside the others, where it appears whole or not at all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from avforge import __version__
from avforge.categories import CATEGORIES
from avforge.converters import CONVERTERS
from avforge.core.files import sync
from avforge.core.grouping import Provenance
from avforge.core.hashing import digest, sha256_of
from avforge.core.item import Rejection, Tally
from avforge.core.manifest import Manifest
from avforge.core.release import INDEX, PENDING, REJECTED, SOURCES, Release
from avforge.renderers import render, speech
from avforge.renderers.process import ffmpeg_version
from avforge.tasks.project import Project
from avforge.tasks.release import tables
from avforge.tasks.release.about import ABOUT, write_about
from avforge.tasks.release.filing import Filed, write_items, write_table
from avforge.tasks.release.linking import Published, link_media
from avforge.tasks.release.shelf import Shelf
from avforge.tasks.scheduling import Scheduler


@dataclass(frozen=True, slots=True)
class Contents:
    parts: Sequence[Filed]
    provenance: Mapping[str, Provenance]
    rejections: Sequence[Rejection]
    """Of rows and videos."""
    funnel: Sequence[Tally]


def publish(
    contents: Contents,
    project: Project,
    scheduler: Scheduler,
    commit: Callable[[], None] = lambda: None,
) -> tuple[Path, bool]:
    """The release that holds the contents, and whether it is new.

    `commit` is called once the audit can no longer refuse the release, and before it appears.
    """
    workspace, staging, parts = project.workspace, project.workspace.staging, contents.parts
    files = {path: rows for part in parts for path, rows in part.tables.items()}
    files |= _write_shared_tables(contents, staging)
    described: dict[str, Any] = {
        "manifest": _without_paths(project.manifest),
        "grouping": project.grouping,
        "audit": project.audit,
        "credits": {e.title: CONVERTERS.get(e.dataset).credit for e in project.manifest.sources},
        "methods": {part.name: part.method for part in parts},
        "counts": {part.name: part.counts for part in parts if part.counts},
        "pending": {part.name: len(part.pending) for part in parts if part.pending},
        "funnel": (*contents.funnel, *(tally for part in parts for tally in part.funnel)),
    }
    identity = digest(described, files)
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
    write_about(shelf, scheduler, enforce=True).write(staging / INDEX)
    for entry in (*(staging / path for path in (*files, *ABOUT)), *staging.glob("**/")):
        sync(entry)
    commit()
    staging.rename(folder)
    _point_latest(folder)
    return folder, True


def _write_shared_tables(contents: Contents, staging: Path) -> dict[str, str]:
    written, parts = {}, contents.parts
    if pending := [item for part in parts for item in part.pending]:
        columns: dict[str, type] = {}
        for part in parts:
            columns |= tables.item_columns(CATEGORIES.get(part.name)) if part.pending else {}
        written[PENDING] = write_items(staging / PENDING, columns, pending)
    rejections = [*contents.rejections, *(each for part in parts for each in part.rejections)]
    rejections.sort(key=lambda each: (each.category or "", each.dataset, each.video_id, each.id))
    provenance = [video for _, video in sorted(contents.provenance.items())]
    for path, columns, rows in (
        (REJECTED, tables.REJECTION_COLUMNS, tables.plain_rows(rejections)),
        (SOURCES, tables.SOURCE_COLUMNS, tables.plain_rows(provenance)),
    ):
        written[path] = write_table(staging / path, columns, rows)
    return written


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
