"""Finds out which sources have usable media, and groups them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path

from avforge.converters import Conversion
from avforge.core.cache import Cache
from avforge.core.clock import Seconds
from avforge.core.errors import BuildError, Reject
from avforge.core.exclusion import named_videos
from avforge.core.footage import Footage, MediaRef, Streams, Video
from avforge.core.hashing import digest, sha256_of
from avforge.core.item import Rejection, Tally
from avforge.core.packs import Uncached
from avforge.core.source import Material, Source
from avforge.core.state import MediaLedger
from avforge.gates import check_video
from avforge.renderers import probe, recordings
from avforge.renderers.probe import Library, MediaFile
from avforge.tasks.pipeline.funnel import reasons_of
from avforge.tasks.pipeline.recalling import recall
from avforge.tasks.project import Project
from avforge.tasks.scheduling import Scheduler

_EXCLUDED = "excluded"
_ASSUMED_LENGTH: Seconds = 60.0
_ASSUMED_TAIL: Seconds = 2.0
_ASSUMED_RECORDING: Seconds = 3600.0
_PROBES: Mapping[Material, tuple[Callable[[Path], Streams], object]] = {
    "video": (probe.probe, probe.VERSION),
    "recording": (recordings.probe_recording, ("recording", recordings.VERSION)),
}

Reader = Callable[[Cache, Source], Footage]


@dataclass(frozen=True, slots=True)
class Intake:
    conversions: Mapping[str, Conversion]
    videos: Mapping[str, Video]
    """By the source's id."""
    groups: Mapping[str, set[str]]
    """Every name of each group."""
    rejections: Sequence[Rejection]

    @property
    def funnel(self) -> list[Tally]:
        rejected = Counter((each.dataset, each.stage) for each in self.rejections)
        read = Counter(video.source.dataset for video in self.videos.values())
        return [
            tally
            for name, each in self.conversions.items()
            for tally in (
                Tally(None, name, "convert", each.rows, each.kept, rejected[name, "convert"]),
                Tally(None, name, "probe", len(each.sources), read[name], rejected[name, "probe"]),
            )
        ]

    def library(self, refs: Iterable[MediaRef]) -> Library:
        return {ref: media_file(self.videos[ref.id]) for ref in refs}


def media_file(video: Video) -> MediaFile:
    assert video.source.media, "only a dry run has videos without media"
    return MediaFile(video.source.media, video.footage)


def take_in(
    project: Project, conversions: Mapping[str, Conversion], read: Reader, scheduler: Scheduler
) -> Intake:
    sources = [source for conversion in conversions.values() for source in conversion.sources]
    barred = named_videos(project.manifest.exclude, sources, f"{project.file}: exclude")
    allowed = [source for source in sources if source.id not in barred]
    work, refusal = partial(_read_shard, read), Reject(_EXCLUDED, "the manifest excludes it")
    found = iter(recall("probe", work, allowed, project.workspace.cache, scheduler))
    results = [refusal if source.id in barred else next(found) for source in sources]
    rejections = [each for conversion in conversions.values() for each in conversion.rejections]
    readable = []
    for source, result in zip(sources, results, strict=True):
        if isinstance(result, Reject):
            names = digest("probe", source.id), None, source.dataset, source.video_id
            rejections.append(Rejection(*names, "probe", result.reason, result.detail))
        else:
            readable.append(Video(source, result))
    videos, groups = project.grouping.grouped(_with_all_labels(readable))
    return Intake(conversions, {video.source.id: video for video in videos}, groups, rejections)


def _with_all_labels(videos: Sequence[Video]) -> list[Video]:
    """Sources may annotate one file. What one takes for event-free can hold another's events."""
    copies: dict[str, list[Source]] = defaultdict(list)
    for video in videos:
        copies[video.footage.ref.fingerprint or video.source.id].append(video.source)
    tags: dict[str, tuple[str, ...]] = {}
    for sources in (each for each in copies.values() if len(each) > 1):
        known = tuple(sorted({label for source in sources for label in source.labels}))
        tags |= {source.id: known for source in sources}
    return [
        replace(video, source=replace(video.source, tags=tags[video.source.id]))
        if video.source.id in tags
        else video
        for video in videos
    ]


def measured(cache: Cache, source: Source) -> Footage:
    if (path := source.media) is None:
        raise Reject("missing_media", "no file has this video's name")
    fingerprint = cache.remember("fingerprint", _stamp(path), str, lambda: sha256_of(path)[:32])
    read, _ = _PROBES[source.material]
    streams = cache.remember("probe", probe_key(source, fingerprint), Streams, lambda: read(path))
    return Footage(MediaRef(source.id, fingerprint), streams)


def probe_key(source: Source, fingerprint: str) -> str:
    """It stands for the file's streams, and is far shorter."""
    return digest(fingerprint, _PROBES[source.material][1])


def assumed(cache: Cache, source: Source) -> Footage:
    """For a dry run: what a build measured, or else a guess that reads no more than a header."""
    path = source.media
    if path and isinstance(cache.get("fingerprint", _stamp(path), str), str):
        return measured(cache, source)
    if source.material == "recording":
        claimed = recordings.claimed_length(path) if path else 0
        return Footage(MediaRef(source.id, ""), Streams.of_sound(claimed or _ASSUMED_RECORDING))
    length, rate = source.annotated_s, Fraction(30)
    if path and not length:
        length, rate = probe.glance(path)
    ends = [event.span.end for event in source.events] + [step.span.end for step in source.steps]
    length = length or (max(ends) + _ASSUMED_TAIL if ends else _ASSUMED_LENGTH)
    return Footage(MediaRef(source.id, ""), Streams.nominal(length, rate))


def refuse_unread(intake: Intake) -> None:
    read = {video.source.dataset for video in intake.videos.values()}
    for dataset in intake.conversions:
        if dataset not in read:
            faults = [r for r in intake.rejections if r.dataset == dataset and r.stage == "probe"]
            raise BuildError(
                f"the source {dataset} yields nothing: none of its videos can be used "
                f"({reasons_of(faults)}). Check its `root` and `media`."
            )


def remember_readable(project: Project, intake: Intake, *, accept_lost: bool) -> None:
    """An unmounted disk must not pass for a smaller dataset."""
    path = project.workspace.media_ledger
    before = MediaLedger.read(path).readable if path.exists() else ()
    unread = {
        f"{r.dataset}/{r.video_id}": r.reason for r in intake.rejections if r.stage == "probe"
    }
    folders = {name for name, conversion in intake.conversions.items() if conversion.from_folder}
    lost = [
        f"{source_id} ({unread.get(source_id, 'missing_media')})"
        for source_id in before
        if source_id not in intake.videos
        and unread.get(source_id) != _EXCLUDED
        and (source_id in unread or source_id.partition("/")[0] in folders)
    ]
    if lost and not accept_lost:
        raise BuildError(
            f"{len(lost):,} of the videos that the last build read cannot be read now: "
            f"{', '.join(lost[:5])}{', ...' if lost[5:] else ''}. Restore them, or confirm that "
            "they are gone with --accept-lost-media."
        )
    if (readable := tuple(sorted(intake.videos))) != before:
        MediaLedger(readable=readable).write(path)


def _read_shard(
    read: Reader, cache: Cache, sources: Sequence[Source]
) -> list[Footage | Reject | Uncached]:
    results: list[Footage | Reject | Uncached] = []
    for source in sources:
        try:
            check_video(footage := read(cache, source))
            results.append(footage)
        except (Reject, Uncached) as fault:
            results.append(fault.with_traceback(None))
    return results


def _stamp(path: Path) -> str:
    """The change time catches a file that was replaced with its modification time kept."""
    status = path.stat()
    return digest(bytes(path).hex(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
