"""Removes from the cache the clips that no release holds."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from avforge.core.errors import Reject
from avforge.core.measurements import ClipFacts
from avforge.core.packs import packs_in
from avforge.core.release import Release
from avforge.core.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Trimmed:
    removed: int
    kept: int
    freed_bytes: int
    dry_run: bool


def trim(workspace: Workspace, *, dry_run: bool = False) -> Trimmed:
    """Measurements stay: they are small, and every build reads those of all its videos."""
    if not workspace.clips.is_dir():
        return Trimmed(0, 0, 0, dry_run)
    removed = kept = freed = 0
    with workspace.claimed():
        released = {
            checksum
            for folder in workspace.versions()
            for checksum in Release.open(folder).files.values()
        }
        entries: dict[str, list[Path]] = defaultdict(list)
        for path in workspace.clips.glob("*/*"):
            entries[path.stem].append(path)
        for key, paths in entries.items():
            facts = workspace.cache.get("clips", key, ClipFacts)
            if isinstance(facts, Reject):
                continue  # Forgetting it would only have the next build fail in the same way.
            if facts and facts.sha256 in released:
                kept += 1
                continue
            removed += 1
            for path in paths:
                status = path.stat()
                freed += status.st_size if status.st_nlink == 1 else 0
                if not dry_run:
                    path.unlink()
        if removed and not dry_run:
            for pack in packs_in(workspace.clips):
                pack.unlink()
    return Trimmed(removed, kept, freed, dry_run)
