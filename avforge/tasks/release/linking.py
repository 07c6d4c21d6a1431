"""Gives a release its media, and reads only the files that no release has checked."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from avforge.core.errors import BuildError
from avforge.core.files import share, sync
from avforge.core.hashing import sha256_of
from avforge.core.release import INDEX, Release
from avforge.core.workspace import Workspace
from avforge.tasks.scheduling import Scheduler

_WRITABLE = 0o222


@dataclass(frozen=True, slots=True)
class MediaCopy:
    origin: Callable[[], Path]
    """Called only for what the newest release lacks."""
    sha256: str


@dataclass(frozen=True, slots=True)
class _Job:
    path: str
    origin: Path
    unchecked: str | None
    """The checksum to compare it with."""


@dataclass(frozen=True, slots=True)
class Published:
    """A release of the workspace. A file that is older than its index has been checked."""

    folder: Path
    release: Release
    at_ns: int

    @classmethod
    def newest(cls, workspace: Workspace) -> "Published | None":
        if (folder := workspace.newest_release()) and (folder / INDEX).exists():
            return cls(folder, Release.open(folder), (folder / INDEX).stat().st_mtime_ns)
        return None

    def untouched(self, path: str) -> os.stat_result | None:
        try:
            # A Path would cost more than the call, and there are as many calls as clips.
            status = os.stat(f"{self.folder}/{path}")  # noqa: PTH116
        except FileNotFoundError:
            return None
        return status if status.st_mtime_ns < self.at_ns else None

    def damaged(self) -> str | None:
        """The first file that is missing or changed. Tables are small, so they are always read."""
        for path, checksum in self.release.files.items():
            if path.endswith(".parquet") or not self.untouched(path):
                file = self.folder / path
                if not file.is_file() or sha256_of(file) != checksum:
                    return path
        return None


def link_media(
    media: Mapping[str, MediaCopy],
    newest: Published | None,
    workspace: Workspace,
    scheduler: Scheduler,
) -> None:
    """Into the staging folder."""
    staging, jobs = workspace.staging, []
    (staging / "media").mkdir(parents=True)
    for path, copy in sorted(media.items()):
        held = newest and newest.release.files.get(path) == copy.sha256
        if not (newest and held and (status := newest.untouched(path))):
            jobs.append(_Job(path, copy.origin(), copy.sha256))
            continue
        # Sharing made it read-only, which it does only for a hard link.
        if not status.st_mode & _WRITABLE:
            with suppress(OSError):
                os.link(f"{newest.folder}/{path}", f"{staging}/{path}")
                continue
        jobs.append(_Job(path, newest.folder / path, None))
    scheduler.map("link media", partial(_share_shard, workspace), jobs)


def _share_shard(workspace: Workspace, jobs: list[_Job]) -> list[None]:
    for job in jobs:
        share(job.origin, file := workspace.staging / job.path)
        if job.unchecked and sha256_of(file) != job.unchecked:
            if job.origin.is_relative_to(workspace.clips):
                job.origin.unlink()
            raise BuildError(f"{job.origin} was damaged. A full build will render it again.")
        sync(file)
    return [None] * len(jobs)
