"""From a downloaded video to the clips that were annotated, each checked and put in its place."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from avforge.converters.media import is_media, is_video
from avforge.core.clock import Seconds, Span
from avforge.core.errors import Reject
from avforge.core.files import replacing, sync
from avforge.core.footage import Footage, MediaRef
from avforge.core.profile import Profile
from avforge.core.timeline import Piece, Timeline
from avforge.renderers.probe import MediaFile, probe
from avforge.renderers.recordings import probe_recording
from avforge.renderers.render import render
from avforge.tasks.fetch.jobs import Job, Outcome

# These clips are sources, which a build encodes a second time.
_PROFILE = Profile(max_height=4320, crf=16, audio_kbps=192)
_LENGTH_TOLERANCE: Seconds = 1.0


def deliver(video: Path, jobs: Sequence[Job]) -> Iterator[Outcome]:
    """All jobs are for this one video. Raises Reject if it is damaged."""
    for job in jobs:
        if job.source.material == "recording":
            probe_recording(video)
            _place(video, job.target(video.suffix if is_media(video.name, "recording") else ".mka"))
            yield job.ends("fetched")
    if not (jobs := [job for job in jobs if job.source.material == "video"]):
        return
    footage = Footage(MediaRef(jobs[0].source.id, "download"), probe(video))
    timelines: dict[Job, Timeline] = {}
    for job in jobs:
        if misfit := _misfit(job, footage):
            yield job.ends("dead", misfit)
        elif job.link.window:
            timelines[job] = Timeline.of(footage, [_piece(footage, job.link.window)])
        else:
            _place(video, job.target(video.suffix if is_video(video.name) else ".mp4"))
            yield job.ends("fetched")

    with TemporaryDirectory(dir=video.parent) as scratch:
        library = {footage.ref: MediaFile(video, footage)}
        clips = render(timelines.values(), library, _PROFILE, Path(scratch))
        for job, timeline in timelines.items():
            clip = clips[timeline]
            if isinstance(clip, Reject):
                yield job.ends("failed", clip.detail)
            elif (frames := probe(clip).picture.frames) != timeline.frames:
                yield job.ends("failed", f"the cut has {frames} frames, not {timeline.frames}")
            else:
                _place(clip, job.target(".mp4"))
                yield job.ends("fetched")


def _misfit(job: Job, footage: Footage) -> str | None:
    """An uploader can edit a video and keep its URL. The annotated times are then wrong."""
    length, window, annotated = footage.span.end, job.link.window, job.source.annotated_s
    if window is None:
        if annotated and abs(length - annotated) > _LENGTH_TOLERANCE:
            return f"the video lasts {length:.1f} s, but {annotated:.1f} s were annotated"
        return None
    if length < window.end - _LENGTH_TOLERANCE or window.start + 1 / footage.rate > length:
        return f"the video lasts {length:.1f} s, but its window ends at {window.end:g} s"
    return None if footage.streams.sound else "the video has no sound"


def _piece(footage: Footage, window: Span) -> Piece:
    """Sound is cut where the picture is, at the nearest frame, so that they stay in step."""
    start, end = round(window.start * footage.rate), round(window.end * footage.rate)
    return Piece(footage.ref, start, max(1, min(end, footage.streams.picture.frames) - start))


def _place(file: Path, target: Path) -> None:
    # A copy, because the workspace and the dataset may be on different disks.
    with replacing(target) as partial:
        shutil.copyfile(file, partial)
        sync(partial)
