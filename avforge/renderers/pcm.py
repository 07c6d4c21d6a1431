"""A source's sound as samples on the source's own clock."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from avforge.core.clock import SAMPLE_RATE, Seconds
from avforge.core.errors import Reject
from avforge.core.files import replacing
from avforge.core.timeline import Piece
from avforge.renderers import commands
from avforge.renderers.probe import MediaFile
from avforge.renderers.process import run_ffmpeg

_SHORTFALL_TOLERANCE: Seconds = 0.25
_STEREO_BYTES = 4


def decode_pcm(file: MediaFile, *, rate: int, channels: int, out: Path) -> NDArray[np.int16]:
    """The whole track, mapped from `out` so that an hour of it takes no memory.

    Seeking would be quicker for one short piece, but it is not exact to the sample in every
    container, and a source's clips all share this one pass.
    """
    sound, name = file.footage.streams.sound, file.footage.ref.id
    if sound is None:
        return np.zeros((0, channels), np.int16)
    arguments = commands.decode_sound(file, sound.index, rate, channels, out)
    run_ffmpeg(arguments, about=name, media_s=sound.span.end)
    samples = out.stat().st_size // (2 * channels)
    if samples == 0 or samples / rate < sound.span.end - _SHORTFALL_TOLERANCE:
        raise Reject(
            "truncated",
            f"the sound of {name} decodes to {samples / rate:.2f} s of {sound.span.end:.2f} s",
        )
    return np.memmap(out, np.int16, "r", shape=(samples, channels))


def keep_pcm(file: MediaFile, path: Path) -> None:
    """Decode the track in stereo, unless some job has left it there."""
    if file.footage.streams.sound and not path.exists():
        with replacing(path) as partial:
            decode_pcm(file, rate=SAMPLE_RATE, channels=2, out=partial)


def kept_excerpt(file: MediaFile, piece: Piece, path: Path) -> NDArray[np.int16]:
    held = np.zeros(0, np.int16)
    if file.footage.streams.sound:
        keep_pcm(file, path)
        # Not mapped: on a network filesystem, another node's replacing it would kill this process.
        with path.open("rb") as samples:
            samples.seek(_STEREO_BYTES * piece.start)
            held = np.frombuffer(samples.read(_STEREO_BYTES * piece.length), np.int16)
    return excerpt(held.reshape(-1, 2), 0, piece.length)


def excerpt(pcm: NDArray[np.int16], start: int, length: int) -> NDArray[np.int16]:
    """Exactly `length` samples. Past the end of the track there is silence."""
    held = pcm[start : start + length]
    return np.pad(held, ((0, length - len(held)), (0, 0)))
