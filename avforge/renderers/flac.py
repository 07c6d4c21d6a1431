"""Timelines without a picture, as 16 kHz mono FLAC, and the excerpts that models are sent."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import soundfile

from avforge.core.clock import SAMPLE_RATE, Span
from avforge.core.errors import Reject
from avforge.core.hashing import digest, sha256_of
from avforge.core.measurements import ClipFacts
from avforge.core.timeline import RECORDING_RATE, Timeline
from avforge.renderers.probe import Library
from avforge.renderers.recordings import Decoded

VERSION = 1

_BLOCK = 60 * RECORDING_RATE
_STRIDE = SAMPLE_RATE // RECORDING_RATE


def render_flac(timeline: Timeline, library: Library, folder: Path) -> Path:
    sounds = {
        ref: Decoded.of(library[ref], folder / f"{digest(ref)}.pcm") for ref in timeline.sources
    }
    out = folder / f"{digest(timeline)}.flac"
    with soundfile.SoundFile(out, "w", RECORDING_RATE, 1, "PCM_16") as flac:
        for piece in timeline.sound:
            with sounds[piece.source].opened() as sound:
                _copy(sound, flac, piece.start // _STRIDE, piece.length // _STRIDE)
    return out


def write_excerpt(flac: Path, spans: Iterable[Span], out: Path) -> None:
    """The spans of a rendered recording, end to end, as a WAV file."""
    with (
        soundfile.SoundFile(flac) as sound,
        soundfile.SoundFile(out, "w", sound.samplerate, 1, "PCM_16", format="WAV") as wav,
    ):
        for span in spans:
            start, end = (round(time * sound.samplerate) for time in (span.start, span.end))
            _copy(sound, wav, start, end - start)


def read_flac(path: Path) -> ClipFacts:
    """Decodes all of it."""
    try:
        with soundfile.SoundFile(path) as sound:
            samples = sum(map(len, sound.blocks(_BLOCK, dtype="int16")))
            codecs = (sound.format.lower(),) * sound.channels
            rate, tags = sound.samplerate, tuple(sorted(sound.copy_metadata()))
    except soundfile.LibsndfileError as error:
        raise Reject("undecodable", f"not a readable recording: {error.error_string}") from None
    checksum = sha256_of(path)
    return ClipFacts(
        sha256=checksum,
        size=path.stat().st_size,
        codecs=codecs,
        width=0,
        height=0,
        rotation=0,
        rate=Fraction(0),
        packets=0,
        frames=0,
        off_grid_frames=0,
        sample_rate=rate,
        first_sample=0,
        samples=samples,
        tags=tags,
        picture_digest="",
        sound_digest=checksum[:24],
    )


def _copy(source: soundfile.SoundFile, out: soundfile.SoundFile, start: int, length: int) -> None:
    source.seek(start)
    for block in source.blocks(_BLOCK, frames=length, dtype="int16"):
        out.write(block)
