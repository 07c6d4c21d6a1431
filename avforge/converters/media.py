"""The videos under a source's folders, by id."""

import filecmp
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from avforge.converters.errors import FieldError
from avforge.core.source import Material
from avforge.core.workspace import Workspace

VIDEO_EXTENSIONS = frozenset(
    {"3gp", "avi", "flv", "m2ts", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "mxf"}
    | {"ogv", "ts", "webm", "wmv"}
)
_MEDIA_EXTENSIONS = (
    VIDEO_EXTENSIONS
    | {"aac", "ac3", "aif", "aifc", "aiff", "amr", "ape", "asf", "au", "caf", "dsf", "dts", "eac3"}
    | {"flac", "gsm", "m4a", "m4b", "mka", "mp2", "mp3", "mpc", "oga", "ogg", "opus", "ra", "rm"}
    | {"rmvb", "sph", "spx", "tta", "vob", "w64", "wav", "weba", "wma", "wv"}
)


def video_id_of(name: str) -> str:
    """Drop folders and a media extension. Any other dot, as in `clip_40.000`, is in the id."""
    last = unicodedata.normalize("NFC", name).replace("\\", "/").rpartition("/")[2]
    stem, _, extension = last.rpartition(".")
    return stem if stem and extension.lower() in _MEDIA_EXTENSIONS else last


def is_video(name: str) -> bool:
    return is_media(name, "video")


def is_media(name: str, of: Material) -> bool:
    extensions = VIDEO_EXTENSIONS if of == "video" else _MEDIA_EXTENSIONS
    stem, _, extension = name.rpartition(".")
    # The download scripts of LLP and UnAV-100 leave the uncut video behind when interrupted.
    uncut = stem.endswith("_full_video")
    return bool(stem) and extension.lower() in extensions and not (uncut or stem[0] == ".")


def not_sources(folder: Path, names: Collection[str]) -> set[str]:
    """Those of a folder's entries that never hold source videos."""
    skipped = {"lost+found", *(name for name in names if name.startswith("."))}
    if ".lock" in names:
        # A workspace among the videos: its clips must not come back as sources.
        skipped |= {Workspace(folder).cache.folder.name, Workspace(folder).releases.name}
    return skipped


class MediaIndex:
    def __init__(
        self,
        folders: Iterable[Path],
        *,
        field: str,
        skipping: Collection[str] = (),
        of: Material = "video",
    ) -> None:
        self._field = field
        self._files: dict[str, list[tuple[Path, str]]] = defaultdict(list)
        visited: set[Path] = set()
        try:
            for folder in folders:
                for name in _videos(folder, "", visited, skipping, of):
                    self._files[video_id_of(name)].append((folder, name))
        except OSError as error:
            raise FieldError(field, f"cannot list {error.filename}: {error.strerror}") from None

    @property
    def ids(self) -> Collection[str]:
        return self._files.keys()

    def listed(self) -> Iterator[str]:
        """For a folder whose every file is a source, and so gives its name to a release."""
        for video_id, [(top, name), *_] in self._files.items():
            try:
                video_id.encode()
            except UnicodeEncodeError:
                problem = f"the name of {bytes(top / name)!r} is not UTF-8. Rename the file."
                raise FieldError(self._field, problem) from None
            yield video_id

    def every(self, video_id: str) -> list[Path]:
        files = self._files.get(unicodedata.normalize("NFC", video_id), [])
        return [top / file for top, file in files if (top / file).is_file()]

    def find(self, video_id: str, names: Collection[str] = ()) -> Path | None:
        """The one file of a video. `names`, with folders or extensions, choose among several."""
        if names:
            fitting = {
                path
                for name in names
                for path in _fitting(name, self._files.get(video_id_of(name), []))
            }
        elif files := self._files.get(video_id):
            fitting = {top / file for top, file in files}
        else:
            return None
        # A link may dangle, as it does in a dataset whose large files are not fetched yet.
        found = sorted(filter(Path.is_file, fitting))
        for other in found[1:]:
            if not _same(found[0], other):
                raise FieldError(
                    self._field,
                    f"two different files fit the video {video_id!r}: {found[0]} and {other}. "
                    "Rename or remove one, or point `media` at a folder with only one.",
                )
        return found[0] if found else None


def _videos(
    top: Path, below: str, visited: set[Path], skipping: Collection[str], of: Material
) -> Iterator[str]:
    """Names relative to `top`. A folder that links lead to twice is listed once."""
    folder = top / below
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    entries = {entry.name: entry for entry in os.scandir(folder)}
    for name in sorted(entries.keys() - not_sources(folder, entries)):
        if entries[name].is_dir():
            if name not in skipping:
                yield from _videos(top, f"{below}{name}/", visited, skipping, of)
        elif is_media(name, of):
            yield below + name


def _fitting(name: str, files: list[tuple[Path, str]]) -> list[Path]:
    """Folders must agree as far as both go. An extension only breaks a tie."""
    *folders, last = _parts(name)
    placed = [
        (top, file)
        for top, file in files
        if all(a == b for a, b in zip(folders[::-1], _parts(file)[-2::-1], strict=False))
    ]
    exact = [(top, file) for top, file in placed if _parts(file)[-1] == last]
    return [top / file for top, file in exact or placed]


def _parts(name: str) -> list[str]:
    # macOS stores accents decomposed, and Windows writes backslashes.
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return [part for part in parts[:-1] if part not in ("", ".", "..")] + parts[-1:]


def _same(one: Path, other: Path) -> bool:
    return one.samefile(other) or filecmp.cmp(one, other, shallow=False)
