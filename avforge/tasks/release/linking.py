"""Gives a release its media, and reads only the files that no release has checked."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from avforge.core.cache import Cache
from avforge.core.errors import BuildError
from avforge.core.files import share, sync
from avforge.core.hashing import sha256_of
from avforge.core.release import INDEX, Release
from avforge.core.workspace import Workspace
from avforge.tasks.scheduling import Scheduler

_WRITABLE = 0o222

_Stamps: TypeAlias = dict[str, str]
"""The size and time that each clip had when it was found to match its checksum, by its path."""

_CHECKED = "checked", "media"


@dataclass(frozen=True, slots=True)
class MediaCopy:
    origin: str
    """A file, which is read only if the newest release lacks it."""
    sha256: str


@dataclass(frozen=True, slots=True)
class _Job:
    path: str
    origin: str
    unchecked: str | None
    """The checksum to compare it with."""


@dataclass(frozen=True, slots=True)
class Published:
    """A release of the workspace."""

    folder: Path
    release: Release
    cache: Cache
    stamps: _Stamps

    @classmethod
    def newest(cls, workspace: Workspace) -> "Published | None":
        if not ((folder := workspace.newest_release()) and (folder / INDEX).exists()):
            return None
        stamps = workspace.cache.get(*_CHECKED, _Stamps)
        known = stamps if isinstance(stamps, dict) else {}
        return cls(folder, Release.open(folder), workspace.cache, known)

    def untouched(self, path: str) -> os.stat_result | None:
        try:
            # A Path would cost more than the call, and there are as many calls as clips.
            status = os.stat(f"{self.folder}/{path}")  # noqa: PTH116
        except FileNotFoundError:
            return None
        return status if self.stamps.get(path) == _stamp(status) else None

    def damaged(self) -> str | None:
        """The first file that is missing or changed. All but clips are small, and always read."""
        checked = {}
        for path, checksum in self.release.files.items():
            if self.untouched(path):
                continue
            if not (file := self.folder / path).is_file():
                return path
            if path.startswith("media/"):
                checked[path] = _stamp(file.stat())
            if sha256_of(file) != checksum:
                return path
        if checked:
            self.stamps.update(checked)
            self.cache.put(*_CHECKED, _Stamps, self.stamps)
        return None


def link_media(
    media: Mapping[str, MediaCopy],
    newest: Published | None,
    workspace: Workspace,
    scheduler: Scheduler,
) -> None:
    """Into the staging folder."""
    staging, jobs, stamps = workspace.staging, [], {}
    (staging / "media").mkdir(parents=True)
    for path in sorted(media):
        copy = media[path]
        held = newest and newest.release.files.get(path) == copy.sha256
        if not (newest and held and (status := newest.untouched(path))):
            jobs.append(_Job(path, copy.origin, copy.sha256))
            continue
        # Sharing made it read-only, which it does only for a hard link.
        if not status.st_mode & _WRITABLE:
            with suppress(OSError):
                os.link(f"{newest.folder}/{path}", f"{staging}/{path}")
                stamps[path] = newest.stamps[path]
                continue
        jobs.append(_Job(path, f"{newest.folder}/{path}", None))
    shared = scheduler.map("link media", partial(_share_shard, workspace), jobs)
    stamps.update(zip((job.path for job in jobs), shared, strict=True))
    workspace.cache.put(*_CHECKED, _Stamps, stamps)


def _share_shard(workspace: Workspace, jobs: list[_Job]) -> list[str]:
    stamps = []
    for job in jobs:
        share(origin := Path(job.origin), file := workspace.staging / job.path)
        sync(file)
        stamps.append(_stamp(file.stat()))
        if job.unchecked and sha256_of(file) != job.unchecked:
            if origin.is_relative_to(workspace.clips):
                origin.unlink()
            raise BuildError(f"{origin} was damaged. A full build will render it again.")
    return stamps


def _stamp(status: os.stat_result) -> str:
    """Not the change time, which every new or deleted link to the file moves."""
    return f"{status.st_size} {status.st_mtime_ns}"
