"""One pass over a user's folder, which stays out of trees of extracted frames."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from avforge.converters.media import is_video, not_sources, video_id_of

_DOCUMENTS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xls", ".ods", ".parquet")
_STILLS = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".npy", ".npz", ".pkl", ".pt", ".wav")
_SOFTWARE = ("node_modules", "site-packages", "__pycache__", "__MACOSX")
_STILLS_IN_A_ROW = 1000
_STILL_FOLDERS_IN_A_ROW = 30


@dataclass(slots=True)
class Listing:
    documents: list[Path] = field(default_factory=list)
    videos: dict[Path, list[str]] = field(default_factory=dict)
    """The ids directly in each folder."""
    unread: dict[Path, str] = field(default_factory=dict)
    """Folders that were given up, with the reason."""

    def under(self, top: Path) -> list[str]:
        return [v for folder, ids in self.videos.items() if folder.is_relative_to(top) for v in ids]


def list_folder(top: Path, *, skipping: Collection[str]) -> Listing:
    listing = Listing()
    _visit(top, listing, {*skipping, *_SOFTWARE}, set())
    return listing


def _visit(folder: Path, listing: Listing, skipping: set[str], visited: set[Path]) -> bool:
    """Whether the folder holds stills, and nothing that is of use."""
    if (real := folder.resolve()) in visited:
        return False
    visited.add(real)
    entries: dict[str, bool] = {}
    stills = 0
    try:
        with os.scandir(folder) as scan:
            for entry in scan:
                if not entry.name.lower().endswith(_STILLS):
                    entries[entry.name] = entry.is_dir()
                elif (stills := stills + 1) >= _STILLS_IN_A_ROW and not entries:
                    return True
    except OSError as error:
        listing.unread[folder] = f"it cannot be listed: {error.strerror}"
        return False

    names = sorted(entries.keys() - not_sources(folder, entries) - skipping)
    files = [name for name in names if not entries[name]]
    documents = [folder / name for name in files if name.lower().endswith(_DOCUMENTS)]
    listing.documents += documents
    if videos := [video_id_of(name) for name in files if is_video(name)]:
        listing.videos[folder] = videos

    folders = [folder / name for name in names if entries[name]]
    only_stills = True
    for count, below in enumerate(folders):
        if only_stills and count == _STILL_FOLDERS_IN_A_ROW:
            listing.unread[folder] = f"its first {count} folders hold only stills or features"
            break
        only_stills &= _visit(below, listing, skipping, visited)
    return only_stills and bool(stills or folders) and not (documents or videos)
