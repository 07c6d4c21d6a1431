"""A release may come from anyone. Nothing in it may lead a command out of its folder."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from avforge.core.errors import InputError

_NAME = r"[^./\\\x00-\x1f][^/\\\x00-\x1f]*"
_ONE_NAME, _PATH = re.compile(_NAME), re.compile(rf"{_NAME}(/{_NAME})*")
_MAGIC = {".mp4": (4, b"ftyp"), ".flac": (0, b"fLaC")}


def confine(folder: Path, names: Iterable[str], paths: Iterable[str]) -> None:
    """`names` become parts of paths. With these checked, each path is a plain file or is absent."""
    for pattern, texts in ((_ONE_NAME, names), (_PATH, paths)):
        for text in texts:
            if not pattern.fullmatch(text):
                raise InputError(f"{folder} names {text!r}, which is not one of its files")


def refuse_links(folder: Path) -> None:
    """Hidden entries are let be, since no path of a release can name one."""
    top, waiting = folder.resolve(), [folder]
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.is_file(follow_symlinks=False):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry.path))
                elif not (entry.is_symlink() and _stays_inside(Path(entry.path), top)):
                    raise InputError(
                        f"{entry.path!r} is a link out of the release, or no plain file. If you "
                        "trust it, as in a Hugging Face cache, copy the folder with `cp -rL`."
                    )


def _stays_inside(link: Path, top: Path) -> bool:
    """git-annex keeps files in a hidden folder, and links to them."""
    target = Path(os.path.realpath(link))
    return target.is_relative_to(top) and (target.is_file() or not target.exists())


def is_disguised(file: Path) -> bool:
    """ffmpeg goes by content, so a playlist under a clip's name would have it read other files."""
    if file.suffix not in _MAGIC:
        return True
    offset, magic = _MAGIC[file.suffix]
    with file.open("rb") as content:
        return content.read(offset + len(magic))[offset:] != magic


def refuse_inside(release: Path, path: Path, option: str) -> None:
    if path.resolve().is_relative_to(release.resolve()):
        raise InputError(f"{option}: {path} is inside the release, which must not change")
