"""Releases in other people's formats."""

from pathlib import Path

from avforge.core.errors import InputError
from avforge.core.item import SPLITS, Split
from avforge.core.registry import Registry
from avforge.core.release import Release
from avforge.tasks.formats import sft, voicegiraffe
from avforge.tasks.formats.format import Exported, Format, Shipment
from avforge.tasks.scheduling import Progress, unwatched

__all__ = ["FORMATS", "Exported", "Format", "Shipment", "export"]

FORMATS: Registry[Format] = Registry("format", "avforge.formats", [sft.FORMAT, voicegiraffe.FORMAT])


def export(
    folder: Path,
    name: str,
    out: Path,
    split: Split | None = None,
    *,
    progress: Progress = unwatched,
    **options: object,
) -> Exported:
    """Into a new or empty folder. Pending items are never exported."""
    form = FORMATS.get(name, where="--format")
    options = {key: value for key, value in options.items() if value is not None}
    if foreign := sorted(options.keys() - form.options):
        raise InputError(f"--{foreign[0].replace('_', '-')} is no option of --format {name}")
    # `latest` may move while this runs.
    release, folder = Release.open(folder), folder.resolve()
    if out.resolve().is_relative_to(folder):
        raise InputError(f"--out: {out} is inside the release, which must not change")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} exists, and is not an empty folder")
    splits = (split,) if split else SPLITS
    return form.write(Shipment(folder, release, splits, options, progress), out)
