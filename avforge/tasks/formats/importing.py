"""A published benchmark as a release, so that it can be audited and scored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from avforge.categories.long_audio import LONG_AUDIO, encode_spans
from avforge.converters import convert
from avforge.core.audit import AuditSettings
from avforge.core.errors import InputError, Reject
from avforge.core.footage import Footage, MediaRef, Streams, Video
from avforge.core.grouping import Grouping, Provenance
from avforge.core.hashing import digest
from avforge.core.item import Draft, Item
from avforge.core.manifest import Manifest, SourceEntry, Splits
from avforge.core.release import Method, Release
from avforge.core.source import Source
from avforge.core.timeline import Timeline
from avforge.prompts import Prompts
from avforge.tasks.clips.rendering import locate_clip, render_clips
from avforge.tasks.formats import voicegiraffe
from avforge.tasks.formats.voicegiraffe import Published
from avforge.tasks.pipeline.funnel import category_funnel
from avforge.tasks.pipeline.intake import Intake, measured, take_in
from avforge.tasks.project import Project
from avforge.tasks.release.filing import Part, file_part
from avforge.tasks.release.linking import MediaCopy
from avforge.tasks.release.publishing import Contents, publish
from avforge.tasks.scheduling import Progress, Scheduler, Threads, unwatched

_NAME = "voicegiraffe"


@dataclass(frozen=True, slots=True)
class Imported:
    release: Path
    items: int
    recordings: int
    missing_media: Sequence[str]
    """Their questions are kept. They can be scored, but no model can be asked them."""


def import_benchmark(
    file: Path, workspace: Path, media: Path | None = None, progress: Progress = unwatched
) -> Imported:
    """Every question is kept as it is, in `test`. `media` is by default `audio` beside the file."""
    questions, beside = voicegiraffe.read(file), file.parent / "audio"
    if media is None and beside.is_dir() and any(beside.iterdir()):
        media = beside
    if media and not media.is_dir():
        raise InputError(f"--media: there is no folder {media}")
    entry = SourceEntry(dataset="recordings", name=_NAME, media=media)
    manifest = Manifest(
        name=_NAME, workspace=workspace.resolve(), splits=Splits(test=1.0), sources=(entry,)
    )
    # Its shortcuts are its authors' to mend, and are only reported.
    project = Project(file, manifest, Grouping(), Prompts(), {}, {}, AuditSettings(enforce=False))
    scheduler = Threads(progress)
    if (newest := project.workspace.newest_release()) and not _is_import(Release.open(newest)):
        raise InputError(f"--out: {workspace} holds the releases of a build. Name another folder.")

    names = sorted({question.recording for question in questions})
    with project.workspace.claimed():
        intake = _recordings(names, project, scheduler)
        copies = _copies(intake, project, scheduler)
        paths = {name: f"media/{copy.sha256[:24]}.flac" for name, copy in copies.items()}
        videos = {video.source.video_id: video for video in intake.videos.values()}
        absent = [name for name in names if name not in videos]
        videos |= {v.source.video_id: v for v in Grouping().grouped([*map(_absent, absent)])[0]}
        part = Part(
            LONG_AUDIO.name,
            Method(manifest.seed, {"refuse_giveaways": False, "imported": True}, manifest.render),
            list(_items(questions, videos, paths)),
            [],
            list(category_funnel(LONG_AUDIO.name, {_NAME: len(questions)}, [])),
            {paths[name]: copy for name, copy in copies.items()},
        )
        provenance = {video.source.id: Provenance.of(video) for video in videos.values()}
        filed = file_part(part, project.workspace.staging)
        release, _ = publish(Contents([filed], provenance, [], []), project, scheduler)
    return Imported(release, len(questions), len(names), absent)


def _is_import(release: Release) -> bool:
    return all(method.settings.get("imported") for method in release.methods.values())


def _recordings(names: Sequence[str], project: Project, scheduler: Scheduler) -> Intake:
    [entry], conversions = project.manifest.sources, {}
    if entry.media:
        found = convert(entry, where="import")
        asked = tuple(each for each in found.sources if each.video_id in names and each.media)
        if not asked:
            raise InputError(
                f"--media: {entry.media} has none of the recordings, such as {names[0]}"
            )
        conversions[_NAME] = replace(found, sources=asked, rejections=())
    intake = take_in(project, conversions, measured, scheduler)
    for fault in intake.rejections:
        raise InputError(f"--media: {fault.video_id}: {fault.reason}: {fault.detail}")
    return intake


def _copies(intake: Intake, project: Project, scheduler: Scheduler) -> dict[str, MediaCopy]:
    wholes = {video.source.video_id: _whole(video) for video in intake.videos.values()}
    clips = render_clips([(each,) for each in wholes.values()], project, intake, scheduler)
    copies = {}
    for name, whole in wholes.items():
        if isinstance(facts := clips[whole], Reject):
            raise InputError(f"--media: {name}: {facts.reason}: {facts.detail}")
        path = locate_clip(project.workspace.cache, whole, project.manifest.render)
        copies[name] = MediaCopy(path, facts.sha256)
    return copies


def _absent(name: str) -> Video:
    source = Source(_NAME, "recordings", name, name, "unspecified", material="recording")
    return Video(source, Footage(MediaRef(source.id, ""), Streams.of_sound(0.0)))


def _whole(video: Video) -> Timeline:
    return Timeline.of_sound(video.footage.ref, video.footage.span.end)


def _items(
    questions: Sequence[Published], videos: dict[str, Video], paths: dict[str, str]
) -> Iterator[Item]:
    repeats: Counter[str] = Counter()
    for each in questions:
        video = videos[each.recording]
        repeats[content := digest(each.recording, each.question, each.options)] += 1
        name = each.id or digest(content, repeats[content])
        columns = {key: getattr(each, key) for key in ("task", "aspect", "language", "domain")}
        columns |= {"options": list(each.options), "evidence": encode_spans([])}
        yield Item(
            id=name,
            category=LONG_AUDIO.name,
            split="test",
            group_id=video.group,
            bundle_id=name,
            dataset=_NAME,
            video_id=each.recording,
            origin_id=video.source.origin_id,
            license=video.source.license,
            draft=Draft(each.question, each.answer, "upstream", _whole(video), columns),
            trail=(),
            media={"": paths[each.recording]} if each.recording in paths else {},
        )
