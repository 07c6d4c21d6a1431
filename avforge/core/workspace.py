"""The folders of a workspace, and the lock that gives it to one build at a time."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from avforge.core.cache import Cache
from avforge.core.errors import BuildError


@dataclass(frozen=True, slots=True)
class Workspace:
    root: Path

    @property
    def cache(self) -> Cache:
        return Cache(self.root / "cache")

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def scratch(self) -> Path:
        """Lasts for one build. It is inside the cache, so finished files move there by rename."""
        return self.cache.folder / "scratch"

    @property
    def clips(self) -> Path:
        """All that a model server needs to read, where it shares our filesystem."""
        return self.cache.folder / "clips"

    @property
    def split_ledger(self) -> Path:
        return self.root / "state" / "splits.json"

    @property
    def media_ledger(self) -> Path:
        return self.root / "state" / "media.json"

    @property
    def verdicts(self) -> Path:
        return self.root / "state" / "verdicts"

    @property
    def blind_answers(self) -> Path:
        return self.root / "state" / "blind-answers"

    @property
    def test_viewings(self) -> Path:
        return self.root / "state" / "test-viewings"

    def human_predictions(self, version: str, reviewer: str) -> Path:
        return self.root / "human" / version / f"{reviewer}.jsonl"

    def reply(self, key: str) -> Path:
        return self.root / "state" / "replies" / key[:2] / f"{key}.json"

    def server_note(self, key: str) -> Path:
        return self.root / "state" / "servers" / f"{key}.json"

    def server_log(self, role: str) -> Path:
        return self.root / "logs" / f"{role}.log"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def staging(self) -> Path:
        return self.releases / ".staging"

    def versions(self) -> list[Path]:
        return [path for path in self.releases.glob("v*") if re.fullmatch(r"v\d{4,}", path.name)]

    def newest_release(self) -> Path | None:
        """By number, not by `latest`: a build may have died before it moved the link."""
        return max(self.versions(), key=lambda path: int(path.name[1:]), default=None)

    def next_release(self) -> Path:
        newest = self.newest_release()
        return self.releases / f"v{int(newest.name[1:]) + 1 if newest else 1:04d}"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """The kernel frees the lock when its holder dies, so a killed build blocks nobody."""
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.lock).acquire(blocking=False)
        except Timeout:
            raise BuildError(f"another build is running in {self.root}") from None
        with lock:
            self._sweep()
            self.scratch.mkdir(parents=True, exist_ok=True)
            try:
                yield
            finally:
                self._sweep()

    def _sweep(self) -> None:
        for folder in (self.scratch, self.staging):
            shutil.rmtree(folder, ignore_errors=True)
