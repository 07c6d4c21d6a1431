"""Releases in other people's formats."""

from dataclasses import dataclass
from pathlib import Path

from avforge.core.errors import InputError
from avforge.core.item import SPLITS, Split
from avforge.core.registry import Registry
from avforge.core.release import Release
from avforge.tasks.formats import voicegiraffe
from avforge.tasks.formats.format import Format, Shipment

__all__ = ["FORMATS", "Exported", "Format", "Shipment", "export"]

FORMATS: Registry[Format] = Registry("format", "avforge.formats", [voicegiraffe.FORMAT])


@dataclass(frozen=True, slots=True)
class Exported:
    out: Path
    items: int


def export(folder: Path, name: str, out: Path, split: Split | None = None) -> Exported:
    """Into a new or empty folder. Pending items are never exported."""
    form = FORMATS.get(name, where="--format")
    # `latest` may move while this runs.
    release, folder = Release.open(folder), folder.resolve()
    if out.resolve().is_relative_to(folder):
        raise InputError(f"--out: {out} is inside the release, which must not change")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} exists, and is not an empty folder")
    return Exported(out, form.write(Shipment(folder, release, (split,) if split else SPLITS), out))
