"""The one renderer: timelines to H.264 and AAC in MP4."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from avforge.core.errors import BuildError, InputError, Reject
from avforge.core.footage import MediaRef
from avforge.core.hashing import digest
from avforge.core.measurements import ClipFacts
from avforge.core.profile import InputProfile, Profile
from avforge.core.timeline import Piece, Timeline
from avforge.gates import check_clips
from avforge.renderers import commands
from avforge.renderers.cutting import Encoded
from avforge.renderers.encoding import Runs
from avforge.renderers.muxing import PictureTrack, SoundTrack, encode_sound, write_clip
from avforge.renderers.pcm import keep_pcm, kept_excerpt
from avforge.renderers.pictures import Pictures, picture_key
from avforge.renderers.probe import Library, MediaFile
from avforge.renderers.process import run_ffmpeg
from avforge.renderers.readback import read_back

VERSION = 5
"""Raise it when the same timeline and profile would give other pixels or samples."""


@dataclass(frozen=True, slots=True)
class Rendered:
    path: Path
    facts: ClipFacts


def render(
    timelines: Iterable[Timeline], library: Library, profile: Profile, folder: Path
) -> dict[Timeline, Path | Reject]:
    """Render into an empty folder. Damaged media fails only the timelines that reach it.

    Give it all of a source's timelines at once, since they share work. A clip's bytes are the
    same whatever else is rendered with it.
    """
    clips = render_and_read(timelines, library, profile, folder, shared=folder)
    return {t: clip if isinstance(clip, Reject) else clip.path for t, clip in clips.items()}


def render_and_read(
    timelines: Iterable[Timeline], library: Library, profile: Profile, folder: Path, *, shared: Path
) -> dict[Timeline, Rendered | Reject]:
    """As `render`. Encoded runs and borrowed sound are left in `shared`, for other calls."""
    if profile.encoder == "nvenc":
        _require_nvenc()
    by_picture: dict[str, list[Timeline]] = defaultdict(list)
    for timeline in dict.fromkeys(timelines):
        by_picture[picture_key(timeline)].append(timeline)
    pictures = Pictures(library, profile, folder, Runs(library, profile, shared))
    pictures.prepare(alike[0] for alike in by_picture.values())
    writer = _Writer(library, profile, folder, shared)
    clips: dict[Timeline, Rendered | Reject] = {}
    for alike in by_picture.values():
        audible = []
        for timeline in alike:
            try:
                writer.sound(timeline)
                audible.append(timeline)
            except Reject as reject:
                clips[timeline] = reject
        try:
            clips |= _with_one_picture(audible, pictures, writer) if audible else {}
        except Reject as reject:
            clips |= dict.fromkeys(audible, reject)
    return clips


def prepare_loan(
    lender: MediaFile, stretches: Iterable[Encoded], profile: Profile, *, shared: Path
) -> None:
    """Leave in `shared` what clips borrow from a video, so that no two jobs encode it."""
    Runs({lender.footage.ref: lender}, profile, shared).prepare(stretches)
    # The clips that reach the damage will meet it again.
    with suppress(Reject):
        keep_pcm(lender, _pcm_path(shared, lender.footage.ref))


@dataclass(frozen=True, slots=True)
class _Writer:
    library: Library
    profile: Profile
    folder: Path
    shared: Path
    _sounds: dict[tuple[Piece, ...], SoundTrack] = field(default_factory=dict)

    def write(self, timeline: Timeline, picture: Callable[[Timeline], PictureTrack]) -> Rendered:
        path = self.folder / f"{digest(timeline)}.mp4"
        write_clip(path, picture(timeline), self.sound(timeline), self.profile)
        return Rendered(path, read_back(path, deep=False))

    def sound(self, timeline: Timeline) -> SoundTrack:
        if timeline.sound not in self._sounds:
            pieces = (self._samples(piece, timeline.lead) for piece in timeline.sound)
            self._sounds[timeline.sound] = encode_sound(pieces, self.profile)
        return self._sounds[timeline.sound]

    def _samples(self, piece: Piece, lead: MediaRef) -> NDArray[np.int16]:
        path = _pcm_path(self.shared, piece.source)
        # Keeping every source's samples to the end of a build would take 0.7 GB an hour.
        if piece.source == lead and not path.exists():
            path = _pcm_path(self.folder, piece.source)
        return kept_excerpt(self.library[piece.source], piece, path)


def _pcm_path(folder: Path, source: MediaRef) -> Path:
    return folder / f"{digest(source)}.pcm"


def _with_one_picture(
    timelines: Sequence[Timeline], pictures: Pictures, writer: _Writer
) -> dict[Timeline, Rendered]:
    """They take the same path, so that the track is the same in all of them."""
    failure = None
    try:
        if pictures.plan(timelines[0]):
            clips = {each: writer.write(each, pictures.spliced) for each in timelines}
            if not isinstance(writer.profile, InputProfile):
                check_clips({timeline: clip.facts for timeline, clip in clips.items()})
            return clips
    except Reject as reject:
        failure = reject.detail
    clips = {each: writer.write(each, pictures.whole) for each in timelines}
    return {
        timeline: replace(clip, facts=replace(clip.facts, splice_failure=failure))
        for timeline, clip in clips.items()
    }


@cache
def _require_nvenc() -> None:
    """ffmpeg lists the encoder wherever it was built in, so only a trial tells."""
    try:
        run_ffmpeg(commands.try_nvenc(), about="a trial frame", media_s=0)
    except (BuildError, Reject) as error:
        raise InputError(
            "`encoder: nvenc` needs an NVIDIA GPU with a video encoder (the A100 and H100 have "
            f"none), its driver, and an ffmpeg built with it. Set `encoder: x264`. {error}"
        ) from error
