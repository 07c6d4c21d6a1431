"""A release made from another: with fewer items, without its media, or with its media again."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from avforge.categories import CATEGORIES
from avforge.categories.category import Row
from avforge.core.errors import InputError
from avforge.core.hashing import digest, sha256_of
from avforge.core.item import SPLITS, Rejection, Split, Tally
from avforge.core.release import INDEX, PENDING, REJECTED, SOURCES, TRAITS, Release, items_path
from avforge.tasks.parquet import write_rows
from avforge.tasks.release import tables
from avforge.tasks.release.about import write_about
from avforge.tasks.release.auditing import TRAIT_COLUMNS
from avforge.tasks.release.excluding import sources_of
from avforge.tasks.release.shelf import Shelf
from avforge.tasks.scheduling import Scheduler

_WHO = "bundle_id", "category", "dataset", "video_id"


@dataclass(frozen=True, slots=True)
class Extract:
    """Whole bundles of a release, in some of its splits."""

    shelf: Shelf
    splits: Sequence[Split]
    rows: Mapping[tuple[str, Split], Sequence[Row]]
    dropped: Sequence[Rejection]

    @classmethod
    def of(cls, shelf: Shelf, splits: Sequence[Split], reasons: Mapping[str, str]) -> "Extract":
        """`reasons` says why to drop a bundle, by its id."""
        rows, dropped = {}, {}
        for name, counts in shelf.release.counts.items():
            columns = tables.item_columns(CATEGORIES.get(name, where=str(shelf.folder)))
            for split in (each for each in counts if each in splits):
                table = shelf.read(items_path(name, split), columns)
                if kept := [row for row in table if row["bundle_id"] not in reasons]:
                    rows[name, split] = kept
                for row in (row for row in table if row["bundle_id"] in reasons):
                    dropped[row["bundle_id"]] = _rejection(row, reasons[row["bundle_id"]])
        if not rows:
            raise InputError(f"{shelf.folder} has no items left in {' or '.join(splits)}")
        return cls(shelf, splits, rows, list(dropped.values()))

    @property
    def items(self) -> Iterator[Row]:
        return (row for table in self.rows.values() for row in table)

    @property
    def size(self) -> int:
        return sum(map(len, self.rows.values()))

    @property
    def clips(self) -> list[str]:
        """An imported question may have none."""
        cells = (cell for row in self.items for cell in row.items())
        return sorted({path for key, path in cells if key.startswith("media") and path})

    @property
    def hides(self) -> bool:
        """A split that has no items may yet have pending and rejected ones."""
        return any(split not in self.splits for split in SPLITS)

    @property
    def withheld(self) -> list[Split]:
        held = {split for counts in self.shelf.release.counts.values() for split in counts}
        return [split for split in SPLITS if split in held and split not in self.splits]


def derive(
    extract: Extract,
    out: Path,
    scheduler: Scheduler,
    *,
    files: Mapping[str, str],
    unrendered: Mapping[str, str],
    changes: Sequence[str] = (),
) -> Release:
    """Writes all but `files`, which are in `out` already. `release.json` comes last."""
    release, dropped = extract.shelf.release, extract.dropped
    rejections, funnel = _accounts(extract)
    written = {}
    for path, columns, rows in (
        *_tables(extract),
        (REJECTED, tables.REJECTION_COLUMNS, rejections),
    ):
        write_rows(out / path, columns, rows)
        written[path] = sha256_of(out / path)
    counts: dict[str, dict[Split, int]] = {}
    for (name, split), table in extract.rows.items():
        counts.setdefault(name, {})[split] = len(table)
    update: dict[str, Any] = {
        "counts": counts,
        "pending": {},
        "funnel": funnel,
        "files": written | dict(files),
        "unrendered": dict(unrendered),
        "changes": (*release.changes, *_changes(extract), *changes),
    }
    if dropped:
        # Scores on what is left are not scores on the whole.
        update["identity"] = digest(release.identity, sorted(each.id for each in dropped))
    if extract.hides:
        # With the seed and the sources, anyone could build the withheld items.
        update["manifest"] = {k: v for k, v in release.manifest.items() if k != "seed"}
        update["methods"] = {n: replace(m, seed=None) for n, m in release.methods.items()}
    derived = write_about(Shelf(out, release.model_copy(update=update)), scheduler, enforce=False)
    derived.write(out / INDEX)
    return derived


def _rejection(row: Row, reason: str) -> Rejection:
    bundle, category, dataset, video = (row[key] for key in _WHO)
    return Rejection(bundle, category, dataset, video, "render", reason, "after the build")


def _tables(extract: Extract) -> Iterator[tuple[str, Mapping[str, type], Sequence[Row]]]:
    shelf, clips = extract.shelf, set(extract.clips)
    for (name, split), rows in extract.rows.items():
        yield items_path(name, split), tables.item_columns(CATEGORIES.get(name)), rows
    for name in dict.fromkeys(name for name, _ in extract.rows):
        for path, own in CATEGORIES.get(name).annexes.items():
            if path in shelf.release.files:
                columns = {**tables.ANNEX_COLUMNS, **own}
                yield path, columns, [r for r in shelf.read(path, columns) if r["media"] in clips]
    used = {video for row in extract.items for video in sources_of(row)}
    videos = shelf.read(SOURCES, tables.SOURCE_COLUMNS)
    yield SOURCES, tables.SOURCE_COLUMNS, [video for video in videos if video["id"] in used]
    if TRAITS in shelf.release.files:
        # The audit takes those that it needs from here, and writes the file again.
        yield TRAITS, TRAIT_COLUMNS, shelf.read(TRAITS, TRAIT_COLUMNS)


def _accounts(extract: Extract) -> tuple[Sequence[Row], tuple[Tally, ...]]:
    """None where a split is withheld, since they name its videos and its spare items."""
    shelf = extract.shelf
    if extract.hides or not shelf.release.funnel:
        return [], ()
    pending = shelf.read(PENDING, _WHO) if shelf.release.pending else []
    waiting = {row["bundle_id"]: _rejection(row, "pending") for row in pending}
    added = [*extract.dropped, *waiting.values()]
    lost = Counter((each.category, each.dataset, each.stage) for each in added)
    funnel = tuple(
        replace(tally, kept=tally.kept - count, rejected=tally.rejected + count)
        for tally in shelf.release.funnel
        for count in [lost[tally.category, tally.dataset, tally.stage]]
    )
    return [*shelf.read(REJECTED, tables.REJECTION_COLUMNS), *tables.plain_rows(added)], funnel


def _changes(extract: Extract) -> Iterator[str]:
    if extract.withheld:
        yield f"The items of {' and '.join(extract.withheld)} are withheld."
    if extract.dropped:
        counts = extract.shelf.release.counts.values()
        whole = sum(each.get(split, 0) for each in counts for split in extract.splits)
        reasons = ", ".join(sorted({each.reason.replace("_", " ") for each in extract.dropped}))
        yield (
            f"{whole - extract.size:,} of {whole:,} items were removed ({reasons}), so scores "
            "do not compare with those on the whole release."
        )
