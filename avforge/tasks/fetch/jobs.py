"""Which videos are missing, where each belongs, and which of them cannot be fetched."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from avforge.converters import CONVERTERS, convert
from avforge.converters.media import is_video, video_id_of
from avforge.core.exclusion import names_of
from avforge.core.manifest import Manifest
from avforge.core.source import Link, Source

Status: TypeAlias = Literal["fetched", "dead", "failed"]

_LONGEST_ID_BYTES = 240


@dataclass(frozen=True, slots=True)
class Outcome:
    source_id: str
    url: str
    status: Status
    """A failed video is tried again by the next run, and a dead one is not."""
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Refusal:
    dataset: str
    videos: int
    reason: str


@dataclass(frozen=True, slots=True)
class Job:
    source: Source
    link: Link
    folder: Path

    @property
    def address(self) -> str:
        """The URL, with the window as a media fragment."""
        window = self.link.window
        return f"{self.link.url}#t={window.start},{window.end}" if window else self.link.url

    def target(self, suffix: str) -> Path:
        return self.folder / f"{self.source.video_id}{suffix}"

    def ends(self, status: Status, detail: str = "") -> Outcome:
        return Outcome(self.source.id, self.link.url, status, detail)


@dataclass(frozen=True, slots=True)
class Survey:
    present: int
    jobs: tuple[Job, ...]
    refusals: tuple[Refusal, ...]


def survey(manifest: Manifest, only: Collection[str] | None, *, where: str) -> Survey:
    present, jobs, excluded = 0, [], set(manifest.exclude)
    refused: Counter[tuple[str, str]] = Counter()
    taken: dict[Path, Job] = {}
    for index, entry in enumerate(manifest.sources):
        conversion = convert(entry, where=f"{where}: sources[{index}]")
        converter = CONVERTERS.get(entry.dataset)
        folders = converter.folders(entry)
        existing = [each for each in folders if each.is_dir() and each != entry.root]
        folder = next(iter(existing or folders), None)
        for source in conversion.sources:
            if only is not None and source.id not in only:
                continue
            if not excluded.isdisjoint(names_of(source)):
                continue
            if source.media:
                present += 1
            elif source.link is None:
                reason = conversion.bad_links.get(source.video_id, converter.why_no_link)
                refused[entry.title, reason] += 1
            elif folder is None:
                refused[entry.title, "the source has no `media` folder to download into"] += 1
            elif obstacle := _obstacle(job := Job(source, source.link, folder), taken):
                refused[entry.title, obstacle] += 1
            else:
                taken[job.target("")] = job
                jobs.append(job)
    refusals = (Refusal(dataset, count, reason) for (dataset, reason), count in refused.items())
    return Survey(present, tuple(jobs), tuple(refusals))


def _obstacle(job: Job, taken: dict[Path, Job]) -> str | None:
    video_id, window = job.source.video_id, job.link.window
    name = f"{video_id}.mp4"
    findable = is_video(name) and video_id_of(name) == video_id
    if not (findable and name.isprintable() and len(name.encode()) <= _LONGEST_ID_BYTES):
        return f"the id {video_id!r} cannot be a file's name"
    if window and not 0 <= window.start < window.end:
        return f"the window of {video_id!r} runs from {window.start:g} s to {window.end:g} s"
    if (other := taken.get(job.target(""))) and other.link != job.link:
        return f"{other.source.dataset} keeps other footage under the same names in {job.folder}"
    if os.path.lexists(job.target(".mp4")):
        # Such as a link into a store whose large files are not fetched yet.
        return f"{job.target('.mp4')} is there, but is not this video's file"
    return None
