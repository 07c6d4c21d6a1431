"""Exports that are releases themselves, with their media or without."""

from collections.abc import Iterable
from pathlib import Path

from avforge.core.errors import InputError, Reject
from avforge.core.hashing import secret_seed, sha256_of
from avforge.core.release import SKETCHES
from avforge.tasks.formats.format import Exported, Format, Shipment
from avforge.tasks.parquet import write_rows
from avforge.tasks.release.deriving import Extract, derive
from avforge.tasks.release.sketching import SKETCH_COLUMNS, sketch_row
from avforge.tasks.scheduling import Threads

# Each guess at a seed can be checked against a train item's timeline, in microseconds.
_LEAST_SECRET_SEED = 10**15


def _extract(shipment: Shipment) -> Extract:
    if not shipment.options.get("withhold_test"):
        return shipment.extract(shipment.splits)
    for method in shipment.release.methods.values():
        if method.seed is not None and method.seed < _LEAST_SECRET_SEED:
            raise InputError(
                f"--withhold-test: this release was built with the seed {method.seed}, so anyone "
                "with the sources could build its test items and read their answers. Put "
                f"`seed: {secret_seed()}` in the manifest, and build every category again."
            )
    return shipment.extract([split for split in shipment.splits if split != "test"])


def _write_whole(shipment: Shipment, out: Path) -> Exported:
    if shipment.release.unrendered:
        return _write_media_free(shipment, out)
    extract = _extract(shipment)
    shipment.share(extract.clips, out)
    files = {path: shipment.release.files[path] for path in extract.clips}
    derive(extract, out, Threads(shipment.progress), files=files, unrendered={})
    return Exported(out, extract.size)


def _write_media_free(shipment: Shipment, out: Path) -> Exported:
    extract, release, scheduler = _extract(shipment), shipment.release, Threads(shipment.progress)

    def sketch(paths: Iterable[str]) -> list[dict[str, object]]:
        try:
            return [sketch_row(path, shipment.clip(path)) for path in paths]
        except Reject as reject:
            raise InputError(f"{shipment.folder} has a bad clip: {reject.detail}") from None

    if release.unrendered:
        kept = set(extract.clips)
        stored = shipment.shelf.read(SKETCHES, SKETCH_COLUMNS)
        write_rows(out / SKETCHES, SKETCH_COLUMNS, (r for r in stored if r["media"] in kept))
    else:
        write_rows(out / SKETCHES, SKETCH_COLUMNS, scheduler.map("sketch", sketch, extract.clips))
    checksums = release.unrendered | release.files
    unrendered = {path: checksums[path] for path in extract.clips}
    files = {SKETCHES: sha256_of(out / SKETCHES)}
    derive(extract, out, scheduler, files=files, unrendered=unrendered)
    return Exported(out, extract.size)


WHOLE = Format("release", _write_whole, ("withhold_test",))
MEDIA_FREE = Format("media-free", _write_media_free, ("withhold_test",))
