"""Releases in other people's formats."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from avforge.core.confinement import refuse_inside
from avforge.core.errors import InputError
from avforge.core.exclusion import named_videos
from avforge.core.item import SPLITS, Split
from avforge.core.registry import Registry
from avforge.core.release import Release
from avforge.tasks.formats import lines, lmms, releases, sft, voicegiraffe
from avforge.tasks.formats.format import Exported, Format, Shipment
from avforge.tasks.release.excluding import bundles_using
from avforge.tasks.release.shelf import Shelf, refusing_malformed
from avforge.tasks.scheduling import Progress, unwatched

__all__ = ["FORMATS", "Exported", "Format", "Shipment", "export"]

FORMATS: Registry[Format] = Registry(
    "format",
    "avforge.formats",
    [
        lines.FORMAT,
        lmms.FORMAT,
        releases.MEDIA_FREE,
        releases.WHOLE,
        sft.FORMAT,
        voicegiraffe.FORMAT,
    ],
)


def export(
    folder: Path,
    name: str,
    out: Path,
    split: Split | None = None,
    *,
    exclude: Collection[str] = (),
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
    refuse_inside(folder, out, "--out")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} exists, and is not an empty folder")
    splits = (split,) if split else SPLITS
    with _whole_or_nothing(out), refusing_malformed(folder):
        shelf = Shelf(folder, release)
        videos = named_videos(exclude, shelf.videos() if exclude else (), "--exclude")
        excluded = bundles_using(shelf, videos)
        return form.write(Shipment(folder, release, splits, options, progress, excluded), out)


@contextmanager
def _whole_or_nothing(out: Path) -> Iterator[None]:
    """A part of an export looks like a small one."""
    existed = out.exists()
    try:
        yield
    except BaseException:
        for entry in out.iterdir() if out.is_dir() else ():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        if out.is_dir() and not existed:
            out.rmdir()
        raise
