"""Writes that other processes see whole or not at all."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FICLONE = 0x40049409  # linux/fs.h
_READ_ONLY = 0o555


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name beside `path`, which takes its place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Put a file's bytes, or a folder's names, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_durably(path: Path, content: bytes) -> None:
    """For the user's data, which must outlast a power cut."""
    with replacing(path) as partial:
        partial.write_bytes(content)
        sync(partial)
    sync(path.parent)


def share(origin: Path, target: Path) -> None:
    """Give a file a second name: as a reflink, else as a read-only hard link, else as a copy."""
    with suppress(OSError), origin.open("rb") as source, target.open("xb") as clone:
        fcntl.ioctl(clone, _FICLONE, source.fileno())
        return
    target.unlink(missing_ok=True)
    try:
        # A write through either name would change both.
        origin.chmod(origin.stat().st_mode & _READ_ONLY)
        target.hardlink_to(origin)
    except OSError:
        shutil.copyfile(origin, target)
