"""The one renderer: timelines to H.264 and AAC in MP4."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from avforge.core.clock import SAMPLE_RATE
from avforge.core.errors import Reject
from avforge.core.footage import MediaRef
from avforge.core.hashing import digest
from avforge.core.profile import Profile
from avforge.core.timeline import Timeline
from avforge.renderers import commands
from avforge.renderers.pcm import decode_pcm, excerpt
from avforge.renderers.probe import Library
from avforge.renderers.process import run_ffmpeg

VERSION = 1
"""Raise it when the same timeline and profile would give other pixels or samples."""


def render(
    timelines: Iterable[Timeline], library: Library, profile: Profile, folder: Path
) -> dict[Timeline, Path | Reject]:
    """Render into an empty folder. Damaged media fails only the timelines that reach it.

    Give it all of a source's timelines at once: each source's sound is decoded once, and each
    distinct track is encoded once and copied into every clip that has it.
    """
    tracks = _Tracks(library, profile, folder)
    clips: dict[Timeline, Path | Reject] = {}
    parts: dict[Path, tuple[Path, Path]] = {}
    for timeline in dict.fromkeys(timelines):
        clip = folder / f"{digest(timeline)}.mp4"
        try:
            parts[clip] = tracks.picture(timeline), tracks.sound(timeline)
            clips[timeline] = clip
        except Reject as reject:
            clips[timeline] = reject
    if parts:
        about, seconds = _named(clips), sum(timeline.duration for timeline in clips)
        run_ffmpeg(commands.encode_sounds(tracks.joined, profile), about=about, media_s=seconds)
        run_ffmpeg(commands.mux(parts), about=about, media_s=seconds)
    return clips


class _Tracks:
    def __init__(self, library: Library, profile: Profile, folder: Path) -> None:
        self._library = library
        self._profile = profile
        self._folder = folder
        self._encoded: set[Path] = set()
        self._decoded: dict[MediaRef, NDArray[np.int16]] = {}
        self.joined: dict[Path, Path] = {}
        """The samples of each sound track, which is yet to be encoded."""

    def picture(self, timeline: Timeline) -> Path:
        track = self._folder / f"{digest(timeline.lead, timeline.rate, timeline.picture)}.picture"
        if track not in self._encoded:
            # A file with no index is decoded from its start.
            skipped = sum(
                piece.span(timeline.rate).start
                for piece in timeline.picture
                if not self._library[piece.source].footage.streams.indexed
            )
            arguments = commands.encode_picture(timeline, self._library, self._profile, track)
            run_ffmpeg(arguments, about=_named([timeline]), media_s=timeline.duration + skipped)
            self._encoded.add(track)
        return track

    def sound(self, timeline: Timeline) -> Path:
        track = self._folder / f"{digest(timeline.sound)}.sound"
        if track not in self.joined:
            # Joining encoded pieces would add each one's priming as real delay.
            samples = track.with_suffix(".pcm")
            with samples.open("wb") as file:
                for piece in timeline.sound:
                    file.write(excerpt(self._pcm(piece.source), piece.start, piece.length).data)
            self.joined[track] = samples
        return track

    def _pcm(self, source: MediaRef) -> NDArray[np.int16]:
        if source not in self._decoded:
            out = self._folder / f"{digest(source)}.pcm"
            file = self._library[source]
            self._decoded[source] = decode_pcm(file, rate=SAMPLE_RATE, channels=2, out=out)
        return self._decoded[source]


def _named(timelines: Iterable[Timeline]) -> str:
    return ", ".join(sorted({source.id for timeline in timelines for source in timeline.sources}))
