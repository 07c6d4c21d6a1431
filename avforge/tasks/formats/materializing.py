"""Gives a media-free release its clips again, from the user's own copies of the videos."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from avforge.categories import CATEGORIES
from avforge.categories.category import Row
from avforge.converters.media import MediaIndex
from avforge.core.cache import Cache
from avforge.core.clock import Seconds
from avforge.core.confinement import refuse_inside
from avforge.core.errors import InputError, Reject
from avforge.core.files import share
from avforge.core.footage import MediaRef, Video
from avforge.core.grouping import Grouping, Provenance
from avforge.core.item import SPLITS
from avforge.core.manifest import Manifest, SourceEntry
from avforge.core.memory import rarely_collecting
from avforge.core.release import INDEX, SKETCHES, Release
from avforge.core.source import Material, Source
from avforge.core.timeline import Piece, Timeline
from avforge.gates import check_video
from avforge.prompts import Prompts
from avforge.tasks.clips.rendering import check_bundle, clip_path, render_clips
from avforge.tasks.pipeline.intake import Intake, measured
from avforge.tasks.project import Project
from avforge.tasks.release import tables
from avforge.tasks.release.deriving import Extract, derive
from avforge.tasks.release.excluding import bundles_using
from avforge.tasks.release.shelf import Shelf, refusing_malformed
from avforge.tasks.release.sketching import SKETCH_COLUMNS, unlike_sources
from avforge.tasks.scheduling import Progress, Scheduler, Threads, unwatched

_WORK = ".materializing"
_LENGTH_TOLERANCE: Seconds = 0.5


@dataclass(frozen=True, slots=True)
class Missing:
    id: str
    origin_id: str
    reason: str
    detail: str


@dataclass(frozen=True, slots=True)
class Materialized:
    release: Path | None
    """None if no item could be made."""
    items: int
    lost_items: int
    clips: int
    identical: int
    """Clips that are the same as the original's, byte for byte."""
    missing: Sequence[Missing]


@dataclass(frozen=True, slots=True)
class _Clip:
    path: str
    timeline: Timeline
    file: Path
    sha256: str


@dataclass(slots=True)
class _Workshop:
    shelf: Shelf
    project: Project
    scheduler: Scheduler
    copies: dict[str, Video] = field(default_factory=dict)
    faults: dict[str, Reject] = field(default_factory=dict)
    """By the source's id."""

    def find(self, videos: Sequence[tuple[Provenance, Material]], folders: Sequence[Path]) -> None:
        index = MediaIndex(folders, field="--media", of="recording")
        work = partial(_find_shard, index, self.project.workspace.cache)
        for (video, _), copy in zip(videos, self.scheduler.map("probe", work, videos), strict=True):
            if isinstance(copy, Reject):
                self.faults[video.id] = copy
            else:
                self.copies[video.id] = copy

    def render(self, category: str, rows: Iterable[Row]) -> Iterable[_Clip]:
        bundles: dict[str, dict[Timeline, str]] = defaultdict(dict)
        for item in map(tables.item_of, rows):
            for suffix, timeline in item.draft.clips.items():
                if item.media[suffix]:
                    bundles[item.bundle_id][self._of_copies(timeline)] = item.media[suffix]
        # This machine may have no GPU.
        profile = self.shelf.release.methods[category].render.model_copy(update={"encoder": "x264"})
        intake, cache = Intake({}, self.copies, {}, []), self.project.workspace.cache
        clips = render_clips(bundles.values(), self.project, intake, self.scheduler, profile)
        for bundle in bundles.values():
            try:
                made = check_bundle(bundle, clips)
            except Reject as reject:
                self.faults.setdefault(next(iter(bundle)).lead.id, reject)
                continue
            for timeline, path in bundle.items():
                file = clip_path(cache, timeline, profile)
                yield _Clip(path, timeline, file, made[timeline].sha256)

    def compare(self, clips: Sequence[_Clip]) -> None:
        rows = self.shelf.read(SKETCHES, SKETCH_COLUMNS) if clips else []
        sketches = {row["media"]: row for row in rows}

        def shard(part: list[_Clip]) -> list[list[tuple[str, str]]]:
            return [list(unlike_sources(c.file, c.timeline, sketches[c.path])) for c in part]

        for found in self.scheduler.map("compare", shard, clips):
            for video, how in found:
                copy = self.copies[video].source.media
                self.faults.setdefault(video, Reject("other_content", f"{copy}: {how}"))

    def _of_copies(self, timeline: Timeline) -> Timeline:
        """Named by the copies' fingerprints, so that the cache tells one copy from another."""

        def ref(source: MediaRef) -> MediaRef:
            return self.copies[source.id].footage.ref

        def pieces(track: Iterable[Piece]) -> tuple[Piece, ...]:
            return tuple(replace(piece, source=ref(piece.source)) for piece in track)

        picture, sound = pieces(timeline.picture), pieces(timeline.sound)
        moved = Timeline(ref(timeline.lead), timeline.rate, picture, sound)
        for source, taken, _ in (*moved.placements("picture"), *moved.placements("sound")):
            if taken.end > self.copies[source.id].footage.span.end + 2 * _LENGTH_TOLERANCE:
                raise ValueError(f"a clip runs past the end of {source.id}")
        return moved


@rarely_collecting()
def materialize(
    folder: Path, media: Sequence[Path], out: Path, *, progress: Progress = unwatched
) -> Materialized:
    """Items that need a missing video are left out. Running it again adds them."""
    shelf = Shelf.open(folder)
    if not shelf.release.unrendered:
        raise InputError(f"{folder} is not a media-free release, so there is nothing to render")
    for each in media:
        if not each.is_dir():
            raise InputError(f"--media: there is no folder {each}")
    _clear(out, shelf)
    entry = SourceEntry(dataset="table")
    manifest = Manifest(name="copies", workspace=out.resolve() / _WORK, sources=(entry,))
    project = Project(folder, manifest, Grouping(), Prompts(), {}, {})
    with project.workspace.claimed(), refusing_malformed(folder):
        done = _materialize(_Workshop(shelf, project, Threads(progress)), media, out)
    if not done.missing:
        shutil.rmtree(out / _WORK)
    return done


def _materialize(workshop: _Workshop, media: Sequence[Path], out: Path) -> Materialized:
    shelf, faults, original = workshop.shelf, workshop.faults, workshop.shelf.release.unrendered
    whole, videos = Extract.of(shelf, SPLITS, {}), shelf.videos()
    materials = {
        f"{row['dataset']}/{row['video_id']}": CATEGORIES.get(row["category"]).material
        for row in whole.items
    }
    workshop.find([(video, materials.get(video.id, "video")) for video in videos], media)
    lost = bundles_using(shelf, faults.keys())
    clips: dict[str, _Clip] = {}
    for category in shelf.release.counts:
        rows = (r for r in whole.items if r["category"] == category and r["bundle_id"] not in lost)
        clips |= {clip.path: clip for clip in workshop.render(category, rows)}
    workshop.compare([clip for clip in clips.values() if clip.sha256 != original[clip.path]])

    lost = bundles_using(shelf, faults.keys())
    missing = [
        Missing(video.id, video.origin_id, fault.reason, fault.detail)
        for video in videos
        if (fault := faults.get(video.id))
    ]
    if all(row["bundle_id"] in lost for row in whole.items):
        return Materialized(None, 0, whole.size, 0, 0, missing)
    extract = Extract.of(shelf, SPLITS, dict.fromkeys(lost, "missing_media"))
    files = {path: clips[path].sha256 for path in extract.clips}
    for path in files:
        (out / path).parent.mkdir(exist_ok=True)
        share(clips[path].file, out / path)
    same = sum(files[path] == original[path] for path in files)
    changes = [f"{len(files) - same:,} clips were rendered again, to other bytes."]
    changes *= same < len(files)
    derive(extract, out, workshop.scheduler, files=files, unrendered={}, changes=changes)
    return Materialized(out, extract.size, whole.size - extract.size, len(files), same, missing)


def _clear(out: Path, shelf: Shelf) -> None:
    """Of what an earlier run wrote there, all but its cache."""
    refuse_inside(shelf.folder, out, "--out")
    if out.exists() and not (out / _WORK).is_dir() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} exists, and is not an empty folder")
    if (out / INDEX).exists():
        for path in (INDEX, *Release.open(out).files):
            (out / path).unlink(missing_ok=True)


def _find_shard(
    index: MediaIndex, cache: Cache, videos: list[tuple[Provenance, Material]]
) -> list[Video | Reject]:
    return [_best_copy(index, cache, *each) for each in videos]


def _best_copy(
    index: MediaIndex, cache: Cache, video: Provenance, material: Material
) -> Video | Reject:
    """The very file if it is there, or else one of its length."""
    names = dict.fromkeys(filter(None, (video.file, video.video_id)))
    best: Video | Reject = Reject("missing", f"no file is named {' or '.join(names)}")
    for path in (path for name in names for path in index.every(name)):
        known = video.dataset, "table", video.video_id, video.origin_id, video.license
        source = Source(*known, media=path, material=material)
        try:
            check_video(footage := measured(cache, source))
            if footage.ref.fingerprint == video.fingerprint:
                return Video(source, footage)
            if abs(footage.span.end - video.duration) > _LENGTH_TOLERANCE:
                length = f"it lasts {footage.span.end:.2f} s, and not {video.duration:.2f} s"
                raise Reject("other_length", length)
            best = best if isinstance(best, Video) else Video(source, footage)
        except Reject as reject:
            if isinstance(best, Reject):
                best = Reject(reject.reason, f"{path}: {reject.detail}")
    return best
