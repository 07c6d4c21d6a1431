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
    for timeline in dict.fromkeys(timelines):
        clip = folder / f"{digest(timeline)}.mp4"
        try:
            _run(commands.mux(tracks.picture(timeline), tracks.sound(timeline), clip), timeline)
            clips[timeline] = clip
        except Reject as reject:
            clips[timeline] = reject
    return clips


class _Tracks:
    def __init__(self, library: Library, profile: Profile, folder: Path) -> None:
        self._library = library
        self._profile = profile
        self._folder = folder
        self._encoded: set[Path] = set()
        self._decoded: dict[MediaRef, NDArray[np.int16]] = {}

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
            _run(arguments, timeline, skipped)
            self._encoded.add(track)
        return track

    def sound(self, timeline: Timeline) -> Path:
        track = self._folder / f"{digest(timeline.sound)}.sound"
        if track not in self._encoded:
            # Joining encoded pieces would add each one's priming as real delay.
            joined = track.with_suffix(".pcm")
            with joined.open("wb") as file:
                for piece in timeline.sound:
                    file.write(excerpt(self._pcm(piece.source), piece.start, piece.length).data)
            _run(commands.encode_sound(joined, self._profile, track), timeline)
            joined.unlink()
            self._encoded.add(track)
        return track

    def _pcm(self, source: MediaRef) -> NDArray[np.int16]:
        if source not in self._decoded:
            out = self._folder / f"{digest(source)}.pcm"
            file = self._library[source]
            self._decoded[source] = decode_pcm(file, rate=SAMPLE_RATE, channels=2, out=out)
        return self._decoded[source]


def _run(arguments: list[str], timeline: Timeline, skipped_s: float = 0.0) -> None:
    about = ", ".join(sorted(source.id for source in timeline.sources))
    run_ffmpeg(arguments, about=about, media_s=timeline.duration + skipped_s)
