"""A long recording's sound: found in any container, decoded once, and read in blocks."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import soundfile
from av.container import InputContainer
from av.stream import Stream
from numpy.typing import NDArray

from avforge.core.clock import Seconds
from avforge.core.errors import Reject
from avforge.core.footage import Streams
from avforge.core.limits import MEDIA_SECONDS
from avforge.renderers.pcm import decode_pcm
from avforge.renderers.probe import MediaFile, check_header, exact, opened
from avforge.renderers.signals import ANALYSIS_RATE

VERSION = 2

_TRUNCATION_TOLERANCE: Seconds = 1.0
_PADDING: Seconds = 0.05
_TAGS_BYTES = 1_000_000
# The lengths of other formats are guessed from their size, or left blank by a recorder.
_COUNTING_FORMATS = ("mov", "flac")


def probe_recording(path: Path) -> Streams:
    """The length is that of the packets, whatever the header says. Any picture is ignored."""
    if path.stat().st_size == 0:
        raise Reject("empty_media", "the file has 0 bytes")
    with opened(path) as container:
        if (audio := container.streams.best("audio")) is None:
            raise Reject("no_sound", "the file has no sound track")
        check_header(audio)
        first, end, unread = None, 0, path.stat().st_size
        for packet in container.demux(audio):
            unread -= packet.size
            if packet.pts is not None:
                first = packet.pts if first is None else first
                end = max(end, packet.pts + (packet.duration or 0))
        if first is None:
            raise Reject("truncated", "the file holds no sound")
        # ffmpeg stops where a WAV header says, and that number wraps round at 4 GB.
        if container.format.name == "wav" and not container.streams.video and unread > _TAGS_BYTES:
            raise Reject(
                "wrong_header",
                f"its header leaves out {unread / 1e6:,.0f} MB. Mend it with "
                "`ffmpeg -ignore_length 1 -i FILE mended.flac`",
            )
        tick = exact(audio.time_base)
        # Packets before the stream's start hold the encoder's priming.
        origin = max(first, audio.start_time or 0) * tick
        length, stated = end * tick - origin, (audio.duration or 0) * tick
        # The last packet may be padded, which only the header tells.
        held = int(1000 * (stated if 0 < length - stated < _PADDING else length)) / 1000
        MEDIA_SECONDS.gate(held, "the file")
        promised = _promised(container, audio)
        if held <= 0 or held < promised - _TRUNCATION_TOLERANCE:
            raise Reject("truncated", f"the data stops at {held:.2f} s of {promised:.2f} s")
        return Streams.of_sound(held, audio.index, float(origin))


def claimed_length(path: Path) -> Seconds:
    """What the header says, which may be a guess."""
    with opened(path) as container:
        length = round((container.duration or 0) / av.time_base, 3)
    MEDIA_SECONDS.gate(length, "the file")
    return length


def _promised(container: InputContainer, audio: Stream) -> Seconds:
    """The length in the header, where a muxer counted it. Otherwise zero."""
    name = container.format.name
    # Only the header that counts an MP3's frames gives it a start time.
    if name.startswith(_COUNTING_FORMATS) or (name == "mp3" and audio.start_time):
        return float((audio.duration or 0) * exact(audio.time_base))
    if name.startswith("matroska") and len(container.streams) == 1:
        return ((container.duration or 0) - max(0, container.start_time or 0)) / av.time_base
    return 0.0


@dataclass(frozen=True, slots=True)
class Decoded:
    """16 kHz mono samples on disk."""

    path: Path
    samples: int

    @classmethod
    def of(cls, file: MediaFile, out: Path) -> "Decoded":
        decode_pcm(file, rate=ANALYSIS_RATE, channels=1, out=out)
        # A codec's padding makes the two differ by some milliseconds. Times are those of the probe.
        samples = round(file.footage.span.end * ANALYSIS_RATE)
        os.truncate(out, 2 * samples)
        return cls(out, samples)

    @property
    def duration(self) -> Seconds:
        return round(self.samples / ANALYSIS_RATE, 3)

    def blocks(self, size: int, overlap: int = 0) -> Iterator[NDArray[np.float32]]:
        """The last may be short."""
        with self.opened() as sound:
            yield from sound.blocks(size, overlap, dtype="float32")

    def opened(self) -> soundfile.SoundFile:
        return soundfile.SoundFile(self.path, "r", ANALYSIS_RATE, 1, "PCM_16", "LITTLE", "RAW")
