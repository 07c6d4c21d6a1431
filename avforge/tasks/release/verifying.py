"""Checks a release again, from nothing but its own folder."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from avforge.categories import CATEGORIES
from avforge.core.confinement import is_disguised
from avforge.core.errors import Reject
from avforge.core.hashing import sha256_of
from avforge.core.item import Item, Rejection
from avforge.core.measurements import ClipFacts
from avforge.core.release import INDEX, PENDING, Release, items_path
from avforge.gates import check_bundle, check_clips, leaks
from avforge.gates.leaks import Footprint
from avforge.renderers.flac import read_flac
from avforge.renderers.readback import read_back
from avforge.tasks.parquet import read_rows
from avforge.tasks.release import tables
from avforge.tasks.scheduling import Progress, Threads, unwatched


@dataclass(frozen=True, slots=True)
class Verification:
    release: Path
    ok: bool
    items: int
    clips: int
    problems: Sequence[str]


def verify(folder: Path, *, deep: bool = False, progress: Progress = unwatched) -> Verification:
    """Unless `deep`, a video is decoded only around its seams."""
    # `latest` may move while this runs.
    release, folder = Release.open(folder), folder.resolve()
    listed = list(release.files.items())
    read = Threads(progress).map("verify", partial(_read_shard, folder, deep), listed)
    files = dict(zip(release.files, read, strict=True))
    problems = [
        f"{path}: {each.detail}" for path, each in files.items() if isinstance(each, Reject)
    ]
    problems += _strays(folder, release)
    clips = {path: facts for path, facts in files.items() if isinstance(facts, ClipFacts)}
    items: list[Item] = []
    if not any(isinstance(files[path], Reject) for path in files if path.endswith(".parquet")):
        try:
            problems += _check_rows(folder, release, items)
            problems += _check_bundles(release, items, clips)
            problems += _check_annexes(folder, release, items)
            problems += _check_funnel(release, items, tables.read_rejections(folder))
            problems += leaks(
                [Footprint.of(items)], tables.read_provenance(folder), release.grouping
            )
        except (KeyError, TypeError, ValueError, FileNotFoundError) as error:
            problems.append(f"the tables do not fit the release format: {error!r}")
    return Verification(folder, not problems, len(items), len(clips), problems)


def _read_shard(
    folder: Path, deep: bool, listed: list[tuple[str, str]]
) -> list[ClipFacts | Reject | None]:
    return [_read(folder, path, checksum, deep=deep) for path, checksum in listed]


def _read(folder: Path, path: str, checksum: str, *, deep: bool) -> ClipFacts | Reject | None:
    file = folder / path
    if not file.is_file():
        return Reject("missing", "the file is missing")
    if sha256_of(file) != checksum:
        return Reject("changed", "the file does not match its checksum")
    if file.suffix in (".mp4", ".flac") and is_disguised(file):
        return Reject("undecodable", "the file is not what its name says")
    try:
        if file.suffix == ".mp4":
            return read_back(file, deep=deep)
        return read_flac(file) if file.suffix == ".flac" else None
    except Reject as reject:
        return reject


def _strays(folder: Path, release: Release) -> Iterator[str]:
    """Hidden files are let be: file managers and version control leave them everywhere."""
    for file in sorted(folder.rglob("*")):
        path = file.relative_to(folder)
        hidden = any(part.startswith(".") for part in path.parts)
        if not (hidden or file.is_dir() or path.as_posix() in release.files or path == Path(INDEX)):
            yield f"{path}: the file is not listed in {INDEX}"


def _check_rows(folder: Path, release: Release, items: list[Item]) -> Iterator[str]:
    """Adds the items to `items`."""
    for category, counts in release.counts.items():
        for split, count in counts.items():
            rows = read_rows(folder / (path := items_path(category, split)))
            if len(rows) != count:
                yield f"{path}: it has {len(rows)} items, and {INDEX} says {count}"
            for row in rows:
                items.append(item := tables.item_of(row))
                if (item.category, item.split) != (category, split):
                    yield f"{path}: {item.id} belongs to {item.category}, {item.split}"
                if row["duration"] != round(item.draft.timeline.duration, 3):
                    yield f"{path}: the duration of {item.id} is not that of its timeline"
    items += (pending := tables.read_pending(folder, release))
    if dict(Counter(item.category for item in pending)) != release.pending:
        yield f"{PENDING}: it has {len(pending)} items, and {INDEX} says {release.pending}"
    repeated = (name for name, count in Counter(item.id for item in items).items() if count > 1)
    yield from (f"two items have the id {name}" for name in repeated)


def _check_bundles(
    release: Release, items: Sequence[Item], clips: Mapping[str, ClipFacts]
) -> Iterator[str]:
    bundles: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        bundles[item.bundle_id].append(item)
    listed = release.files.keys() | release.unrendered.keys()
    for name, bundle in bundles.items():
        category = bundle[0].category
        shown = [(clip, i.media[suffix]) for i in bundle for suffix, clip in i.draft.clips.items()]
        # An imported question may come without its recording.
        shown = [(clip, path) for clip, path in shown if clip.sound]
        try:
            if unlisted := [path for _, path in shown if path not in listed]:
                raise Reject("missing_media", f"{unlisted[0]} is not listed in {INDEX}")
            giveaways = release.methods[category].settings["refuse_giveaways"]
            check_bundle(CATEGORIES.get(category), [i.draft for i in bundle], giveaways=giveaways)
            check_clips({timeline: clips[path] for timeline, path in shown if path in clips})
        except Reject as reject:
            yield f"{category} bundle {name}: {reject.reason}: {reject.detail}"


def _check_annexes(folder: Path, release: Release, items: Sequence[Item]) -> Iterator[str]:
    for name in release.methods:
        if annexes := tables.read_annexes(folder, release, name):
            lengths = {i.media[""]: i.draft.timeline.duration for i in items if i.category == name}
            yield from CATEGORIES.get(name).check_annexes(annexes, lengths)


def _check_funnel(
    release: Release, items: Sequence[Item], rejections: Sequence[Rejection]
) -> Iterator[str]:
    rejected = Counter((each.category, each.dataset, each.stage) for each in rejections)
    bundles = {(item.category, item.dataset, item.bundle_id) for item in items}
    released = Counter((category, dataset) for category, dataset, _ in bundles)
    for tally in release.funnel:
        listed = rejected[tally.category, tally.dataset, tally.stage]
        kept = tally.kept
        if tally.category and tally.stage == "render":
            kept = released[tally.category, tally.dataset]
        if (tally.entered, tally.kept) != (kept + listed, kept):
            yield (
                f"{tally.dataset} at {tally.stage} of {tally.category or 'sources'}: "
                f"{tally.entered} went in, but {kept} were kept and {listed} rejected"
            )
