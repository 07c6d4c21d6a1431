"""Runs the blind baselines on a release's own files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from avforge.categories import CATEGORIES, Category
from avforge.categories.category import Row
from avforge.core.audit import Audit, AuditSettings, Finding
from avforge.core.errors import InputError, Reject, suggest
from avforge.core.grouping import Grouping
from avforge.core.hashing import digest
from avforge.core.item import SPLITS, Split
from avforge.core.memory import rarely_collecting
from avforge.core.release import SOURCES, TRAITS
from avforge.gates.blind.baseline import Case
from avforge.gates.blind.crossings import Uses, crossings, uses_of
from avforge.gates.blind.judging import judged
from avforge.gates.blind.trials import try_baselines
from avforge.renderers import traits as clip_traits
from avforge.tasks.parquet import read_rows
from avforge.tasks.release.shelf import Shelf, refusing_malformed
from avforge.tasks.scheduling import Progress, Scheduler, Threads, unwatched

VERSION = 1
"""Raise it when the same items would give other findings."""

TRAIT_COLUMNS: Mapping[str, type] = {"key": str, "traits": str}
HELD_OUT: tuple[Split, ...] = ("validation", "test")

_COLUMNS = "id", "split", "group_id", "bundle_id", "origin_id", "question", "answer", "duration"
# Clips are decoded for the classifiers. These many tell 0.60 from their ceiling of 0.55.
_MOST_MEASURED_SCORED, _MOST_MEASURED_TRAIN = 1_200, 400

_Traits = dict[str, list[float]]


@dataclass(frozen=True, slots=True)
class _Trial:
    """One category's part in an audit."""

    findings: tuple[Finding, ...]
    uses: Uses
    untested: str
    traits: dict[str, _Traits]


@rarely_collecting()
def audit(path: Path, split: Split | None = None, *, progress: Progress = unwatched) -> Audit:
    """Of a release, or of the file that `plan --out` wrote. With none held out, train is scored."""
    with refusing_malformed(path):
        if path.is_file() and path.suffix == ".parquet":
            return _audit_plan(path, split)
        shelf = Shelf.open(path)
        present = {each for counts in shelf.release.counts.values() for each in counts}
        return audit_shelf(shelf, _scored(present, split, path), Threads(progress))[0]


def audit_shelf(
    shelf: Shelf, splits: Sequence[Split], scheduler: Scheduler
) -> tuple[Audit, dict[str, _Traits]]:
    """Also returns what was measured of the clips, which spares a later audit the decoding."""
    release, trials = shelf.release, {}
    for name in release.counts:
        trial = partial(_try_shelved, shelf, CATEGORIES.get(name), splits, scheduler)
        inputs = VERSION, splits, release.audit
        trials[name] = shelf.remember("audit", name, inputs, _Trial, trial)
    groups = {row["id"]: row["group_id"] for row in shelf.read(SOURCES, ["id", "group_id"])}
    traits = {key: each for trial in trials.values() for key, each in trial.traits.items()}
    return _conclude(trials, splits, groups, release.grouping, release.audit), traits


def _scored(present: set[Split], split: Split | None, path: Path) -> list[Split]:
    if split and split not in present:
        raise InputError(f"{path} has no {split} items. {suggest(split, present)}")
    return [split] if split else [each for each in HELD_OUT if each in present] or ["train"]


def _audit_plan(file: Path, split: Split | None) -> Audit:
    rows, settings = read_rows(file), AuditSettings()
    splits, trials = _scored({row["split"] for row in rows} & {*SPLITS}, split, file), {}
    for name in dict.fromkeys(row["category"] for row in rows):
        own = [row for row in rows if row["category"] == name]
        trials[name] = _try(CATEGORIES.get(name, where=str(file)), own, splits, settings, {}, {})
    groups = {f"{row['dataset']}/{row['video_id']}": row["group_id"] for row in rows}
    return _conclude(trials, splits, groups, Grouping(), settings)


def _conclude(
    trials: Mapping[str, _Trial],
    splits: Sequence[Split],
    groups: Mapping[str, str],
    grouping: Grouping,
    settings: AuditSettings,
) -> Audit:
    findings = tuple(judged([each for t in trials.values() for each in t.findings], settings))
    leaks = tuple(crossings([trial.uses for trial in trials.values()], groups, grouping))
    return Audit(
        passed=all(leak.allowed for leak in leaks)
        and all(each.standing != "shortcut" for each in findings),
        settings=settings,
        splits=tuple(splits),
        findings=findings,
        leaks=leaks,
        untested={name: trial.untested for name, trial in trials.items() if trial.untested},
    )


def _try_shelved(
    shelf: Shelf, category: Category[Any], splits: Sequence[Split], scheduler: Scheduler
) -> _Trial:
    rows = shelf.items(category.name, [*_COLUMNS, "media", "timeline", *category.columns])
    keys: dict[str, str] = {}
    traits: dict[str, _Traits] = {}
    if category.needs_timing:
        paths = _sample(rows, splits)
        keys, traits = _measure(shelf, paths, scheduler) if paths else ({}, {})
    return _try(category, rows, splits, shelf.release.audit, keys, traits)


def _try(
    category: Category[Any],
    rows: Sequence[Row],
    splits: Sequence[Split],
    settings: AuditSettings,
    keys: Mapping[str, str],
    traits: dict[str, _Traits],
) -> _Trial:
    # Ids are hashes, so any first rows are a fair sample.
    ordered = sorted(rows, key=lambda row: row["id"])
    cases = [Case(category, row, traits.get(keys.get(row.get("media", ""), ""))) for row in ordered]
    scored = [case for case in cases if case.row["split"] in splits]
    train = [case for case in cases if case.row["split"] == "train"]
    findings = tuple(try_baselines(category, train, scored, settings)) if scored else ()
    untested = ""
    if not scored:
        untested = f"none of the items is in {' or '.join(splits)}"
    elif not (category.labels or category.timed or category.worded):
        untested = "the category says of no metric that it could be guessed"
    elif not findings:
        untested = "the items are of one group, and there is no other to fit on"
    elif category.needs_timing and not traits:
        untested = "the classifiers need the clips"
    return _Trial(findings, uses_of(rows), untested, traits)


def _sample(rows: Sequence[Row], splits: Sequence[Split]) -> list[str]:
    """The clips of whole bundles, each bundle's together."""

    def first(wanted: Sequence[Split], most: int) -> list[Row]:
        held = sorted((r for r in rows if r["split"] in wanted), key=lambda r: r["bundle_id"])
        bundles = {row["bundle_id"] for row in held[:most]}
        return [row for row in held if row["bundle_id"] in bundles]

    scored = first(splits, _MOST_MEASURED_SCORED)
    train = first(["train"], min(_MOST_MEASURED_TRAIN, 2 * len(scored)))
    return list(dict.fromkeys(row["media"] for row in (*scored, *train)))


def _measure(
    shelf: Shelf, paths: Sequence[str], scheduler: Scheduler
) -> tuple[dict[str, str], dict[str, _Traits]]:
    """Each clip's key, and the traits under it: from the release, the cache or the clip."""
    checksums = shelf.release.unrendered | shelf.release.files
    keys = {path: digest(checksums.get(path), clip_traits.VERSION) for path in paths}
    rows = shelf.read(TRAITS, TRAIT_COLUMNS) if TRAITS in shelf.release.files else []
    stored = {row["key"]: row["traits"] for row in rows}
    traits = {key: orjson.loads(stored[key]) for key in keys.values() if key in stored}
    for key in set(keys.values()) - traits.keys():
        if shelf.cache and isinstance(known := shelf.cache.get("traits", key, _Traits), dict):
            traits[key] = known
    lacking = [p for p in paths if keys[p] not in traits and p not in shelf.release.unrendered]
    files = [shelf.clip(path) for path in lacking]
    for path, found in zip(lacking, scheduler.map("audit", _measure_shard, files), strict=True):
        traits[keys[path]] = found
        if shelf.cache:
            shelf.cache.put("traits", keys[path], _Traits, found)
    return keys, dict(sorted(traits.items()))


def _measure_shard(files: list[Path]) -> list[_Traits]:
    try:
        return list(clip_traits.traits_of(files))
    except Reject as reject:
        raise InputError(f"a clip cannot be measured: {reject.detail}") from None
