"""Writes packets of picture and of sound as an MP4 that says nothing about how it was made."""

import heapq
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeAlias

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext
from av.codec.context import Flags
from av.container import OutputContainer
from av.stream import Stream
from numpy.typing import NDArray

from avforge.core.clock import SAMPLE_RATE
from avforge.core.errors import Reject
from avforge.core.profile import Profile
from avforge.renderers import h264
from avforge.renderers.canvas import Canvas

Sample: TypeAlias = tuple[int, bool, bytes]
"""A frame's place in the clip, whether it is a keyframe, and its data."""

AAC_OPTIONS = {"aac_coder": "fast", "aac_pns": "0", "aac_is": "0", "aac_tns": "0"}
"""`pns` and `is` would swap real sound for a lookalike. `tns` takes a tenth of the time."""

# Lengths are stored in the movie's time scale, and its default of 1,000 would round the sound's.
_MP4 = {"movflags": "+faststart", "movie_timescale": str(SAMPLE_RATE), "fflags": "+bitexact"}
_SAMPLE = Fraction(1, SAMPLE_RATE)
_CHUNK = 1 << 18


@dataclass(frozen=True, slots=True)
class PictureTrack:
    canvas: Canvas
    rate: Fraction
    sets: Sequence[h264.Unit]
    reorder: int
    """The most places by which a frame is stored later than it is shown."""
    samples: Iterable[Sample]
    """In decoding order."""


SoundTrack: TypeAlias = Sequence[tuple[int, int, bytes]]
"""The first sample of each packet, its length and its data."""


def encode_sound(pieces: Iterable[NDArray[np.int16]], profile: Profile) -> SoundTrack:
    """In one go: joining encoded pieces would add each one's priming as real delay."""
    codec: AudioCodecContext = av.CodecContext.create("aac", "w")
    _set_up_aac(codec, profile)
    packets, position = [], 0
    for piece in pieces:
        for start in range(0, len(piece), _CHUNK):
            planes = np.divide(piece[start : start + _CHUNK].T, 32768, dtype=np.float32, order="C")
            frame = av.AudioFrame.from_ndarray(planes, "fltp", "stereo")
            frame.sample_rate, frame.time_base, frame.pts = SAMPLE_RATE, _SAMPLE, position
            position += frame.samples
            packets += codec.encode(frame)
    packets += codec.encode(None)
    return [(each.pts or 0, each.duration or 0, bytes(each)) for each in packets]


def write_clip(out: Path, picture: PictureTrack, sound: SoundTrack, profile: Profile) -> None:
    try:
        _mux(out, picture, sound, profile)
    except av.FFmpegError as error:
        if isinstance(error, OSError | MemoryError):
            raise
        raise Reject("undecodable", f"the packets make no MP4: {error.strerror}") from error


def _mux(out: Path, picture: PictureTrack, sound: SoundTrack, profile: Profile) -> None:
    tick = 1 / picture.rate
    with av.open(f"file:{out}", "w", format="mp4", container_options=_MP4) as container:
        video, audio = _add_streams(container, picture, profile)

        def pictures() -> Iterator[tuple[float, av.Packet[Any]]]:
            seconds = float(tick)
            for stored, (shown, key, data) in enumerate(picture.samples, -picture.reorder):
                yield stored * seconds, _packet(data, video, tick, shown, stored, 1, key)

        sounds = (
            (start / SAMPLE_RATE, _packet(data, audio, _SAMPLE, start, start, length, True))
            for start, length, data in sound
        )
        for _, packet in heapq.merge(pictures(), sounds, key=itemgetter(0)):
            container.mux_one(packet)


def _add_streams(
    container: OutputContainer, picture: PictureTrack, profile: Profile
) -> tuple[Stream, Stream]:
    # PyAV lets a stream have parameter sets of our choice only if it is made from a template.
    with av.open(io.BytesIO(), "w", format="null") as nowhere:
        template = nowhere.add_stream("libx264", picture.rate, {"preset": "ultrafast"})
        template.codec_context.thread_count = 1
        video = container.add_stream_from_template(template)
    described, canvas = video.codec_context, picture.canvas
    described.width, described.height = canvas.width, canvas.height
    described.extradata = h264.record_of(picture.sets, picture.rate, canvas.colour)
    video.time_base = Fraction(1, picture.rate.numerator)
    audio = container.add_stream("aac", SAMPLE_RATE)
    _set_up_aac(audio.codec_context, profile)
    return video, audio


def _set_up_aac(codec: AudioCodecContext, profile: Profile) -> None:
    codec.sample_rate, codec.layout, codec.format = SAMPLE_RATE, "stereo", "fltp"
    codec.time_base, codec.bit_rate = _SAMPLE, 1000 * profile.audio_kbps
    codec.flags |= Flags.bitexact
    codec.options = {**AAC_OPTIONS}


def _packet(
    data: bytes, stream: Stream, tick: Fraction, pts: int, dts: int, length: int, key: bool
) -> av.Packet[Any]:
    packet = av.Packet(data)
    packet.stream, packet.time_base, packet.is_keyframe = stream, tick, key
    packet.pts, packet.dts, packet.duration = pts, dts, length
    return packet
