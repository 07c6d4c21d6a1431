"""Reads every packet of a video, because headers promise more than damaged files hold."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import av
import numpy as np
from av.audio.codeccontext import AudioCodecContext
from av.container import InputContainer
from av.sidedata.sidedata import Type as SideDataType
from av.stream import Disposition, Stream
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from avforge.core import limits
from avforge.core.clock import Seconds, Span, seconds_at
from avforge.core.errors import Outage, Reject
from avforge.core.footage import Footage, MediaRef, PictureStream, SoundStream, Streams
from avforge.renderers.keyframes import GRID_TOLERANCE, PacketLog
from avforge.renderers.process import BASE_LIMIT_S

VERSION = 4

_COMMON_RATES = (
    *map(Fraction, (30, 25, 24, 60, 50, 15)),
    *(Fraction(rate, 1001) for rate in (30_000, 24_000, 60_000)),
)
_MAX_RATE = 61
_TRUNCATION_TOLERANCE: Seconds = 0.5
_FULL_RANGE = 2
_INDEXED_FORMATS = ("mov", "matroska")


@dataclass(frozen=True, slots=True)
class MediaFile:
    path: Path
    footage: Footage


Library: TypeAlias = Mapping[MediaRef, MediaFile]
"""Where the sources that timelines name are, on this machine."""


@dataclass(slots=True)
class _Scan:
    times: list[Seconds] = field(default_factory=list)
    end: Seconds = float("-inf")
    cut_short: bool = False


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(path, timeout=BASE_LIMIT_S) as container:
            yield container
    except av.FFmpegError as error:
        if isinstance(error, OSError | MemoryError | av.ExitError) and not _damaged(path, error):
            raise Outage(f"could not read {path}: {error.strerror}") from error
        raise Reject("undecodable", f"not a readable video: {error.strerror}") from error


def _damaged(path: Path, error: av.FFmpegError) -> bool:
    """ffmpeg also reports bad bytes as I/O errors. If Python reads, a disk's errors differ."""
    if not isinstance(error, OSError):
        return False
    try:
        with path.open("rb") as file, av.open(file, "r") as container:
            for packet in container.demux():
                if isinstance(packet.stream, VideoStream) and packet.stream.codec_context:
                    packet.decode()
    except av.FFmpegError as again:
        return again.errno == error.errno
    except OSError:
        pass
    return False


def exact(ratio: av.AVRational | None) -> Fraction:
    """Zero where the file does not say."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def probe(path: Path) -> Streams:
    if path.stat().st_size == 0:
        raise Reject("empty_media", "the file has 0 bytes")
    with opened(path) as container:
        video = _picture_stream(container)
        audio = container.streams.best("audio")
        for stream in filter(None, (video, audio)):
            check_header(stream)
        log = PacketLog.of(video)
        scans = _scan(container, [video, *([audio] if audio else [])], log)
        _refuse_truncated(container, scans)
        times = np.unique(scans[video.index].times)
        if len(times) > 1:
            limits.FRAME_RATE.gate(round((len(times) - 1) / (times[-1] - times[0])), "the file")
        rate = _frame_rate(times, video)

        heard = scans[audio.index] if audio and scans[audio.index].times else None
        sound_start = max(_start(audio), min(heard.times)) if audio and heard else times[0]
        # Second zero is where a player starts, moved onto the picture's grid so that
        # conforming cannot shift the picture against the sound.
        late_frames = round((times[0] - max(0.0, min(times[0], sound_start))) * rate)
        origin = float(times[0] - seconds_at(late_frames, rate))

        limits.MEDIA_SECONDS.gate(round(max(s.end for s in scans.values()) - origin, 3), "the file")

        sound = None
        if audio and heard:
            span = Span(max(0.0, float(sound_start) - origin), heard.end - origin)
            sound = SoundStream(audio.index, span)
        frames = round((times[-1] - origin) * rate) + 1
        indexed = container.format.name.startswith(_INDEXED_FORMATS)
    picture, plain = _describe_picture(path, rate, frames)
    if indexed:
        copying = log.copying(origin, rate) if plain else None
        picture = replace(picture, keyframes=log.keyframes(origin, rate), copying=copying)
    return Streams(origin, indexed, picture, sound)


def check_header(stream: Stream) -> None:
    """Before any packet is read."""
    codec = stream.codec_context
    if isinstance(codec, VideoCodecContext):
        limits.PICTURE_SIDE.gate(max(codec.width, codec.height), "the file")
        limits.PACKETS.gate(stream.frames, "the file")
    elif isinstance(codec, AudioCodecContext):
        limits.SAMPLE_RATE.gate(codec.sample_rate, "the file")
        limits.CHANNELS.gate(codec.layout.nb_channels, "the file")


def display_matrix(frame: VideoFrame) -> tuple[int, ...]:
    """How a frame is to be turned and mirrored: x becomes ax + cy, and y becomes bx + dy."""
    stored = frame.side_data.get(SideDataType.DISPLAYMATRIX)
    return struct.unpack_from("=ii4xii", bytes(stored)) if stored else (1, 0, 0, 1)


def glance(path: Path) -> tuple[Seconds, Fraction]:
    """The length and frame rate that the header claims. Either may be a guess."""
    with opened(path) as container:
        rate = exact(_picture_stream(container).guessed_rate)
        length = (container.duration or 0) / av.time_base
    limits.MEDIA_SECONDS.gate(length, "the file")
    return length, rate if 0 < rate < _MAX_RATE else _COMMON_RATES[0]


def _picture_stream(container: InputContainer) -> VideoStream:
    for stream in container.streams.video:
        if Disposition.attached_pic not in stream.disposition:
            return stream
    raise Reject("no_picture", "the file has no video stream")


def _start(stream: Stream) -> Seconds:
    return float((stream.start_time or 0) * exact(stream.time_base))


def _scan(container: InputContainer, streams: list[Stream], log: PacketLog) -> dict[int, _Scan]:
    scans = {stream.index: _Scan() for stream in streams}
    ticks = {stream.index: float(exact(stream.time_base)) for stream in streams}
    for count, packet in enumerate(container.demux(tuple(streams))):
        if count >= limits.PACKETS.most:
            raise Reject(limits.OVER_LIMIT, f"the file {limits.PACKETS.excess()}")
        stamp = packet.pts if packet.pts is not None else packet.dts
        if stamp is None:
            continue
        scan, tick = scans[packet.stream_index], ticks[packet.stream_index]
        if packet.stream_index == streams[0].index:
            log.add(packet, stamp * tick)
        if packet.is_discard:
            continue
        scan.times.append(stamp * tick)
        scan.end = max(scan.end, (stamp + (packet.duration or 0)) * tick)
        scan.cut_short = packet.is_corrupt
    return scans


def _refuse_truncated(container: InputContainer, scans: dict[int, _Scan]) -> None:
    picture = next(iter(scans.values()))
    if not picture.times:
        raise Reject("truncated", "the file holds no frames")
    # The container's length also covers subtitles and data, so a stream's own comes first.
    promised = [
        _start(stream) + float(stream.duration * exact(stream.time_base))
        for stream in (container.streams[index] for index in scans)
        if stream.duration and stream.time_base
    ] or [(container.duration or 0) / av.time_base]
    held = max(scan.end for scan in scans.values())
    if held < max(promised) - _TRUNCATION_TOLERANCE or any(s.cut_short for s in scans.values()):
        raise Reject("truncated", f"the data stops at {held:.2f} s of {max(promised):.2f} s")


def _frame_rate(times: np.ndarray, video: VideoStream) -> Fraction:
    """The rate on whose grid the frames lie, or 30 or 60 if they lie on none."""
    if len(times) < 2:
        return _COMMON_RATES[0]
    typical = 1 / float(np.median(np.diff(times)))

    def misfit(rate: Fraction) -> float:
        return float(np.abs((slots := (times - times[0]) * float(rate)) - slots.round()).max())

    declared = [exact(rate) for rate in (video.guessed_rate, video.average_rate)]
    near = [rate for rate in (*_COMMON_RATES, *declared) if abs(rate / typical - 1) < 0.15]
    best = min(near, key=lambda rate: round(misfit(rate), 2), default=None)
    if best is None or misfit(best) > GRID_TOLERANCE:
        return Fraction(60 if typical > 36 else 30)
    return best / -(-best // _MAX_RATE)


def _describe_picture(path: Path, rate: Fraction, frames: int) -> tuple[PictureStream, bool]:
    """And whether its frames are already what a clip's must be."""
    with opened(path) as container:
        video = _picture_stream(container)
        frame = next(container.decode(video), None)
        if frame is None:
            raise Reject("undecodable", "no frame could be decoded")
        width, height = round(frame.width * (exact(video.sample_aspect_ratio) or 1)), frame.height
        limits.PICTURE_SIDE.gate(max(width, height), "the file")
        a, b, c, d = display_matrix(frame)
        if not (width and (a or c) and (b or d)):
            raise Reject("undecodable", "the picture is to be shown with no width or height")
        if round(frame.rotation) % 180 == 90:
            width, height = height, width
        codec = video.codec_context
        # H.273 reserves 0 and 3, or gives them to RGB, which the output is not. 2 is unknown.
        matrix, primaries, transfer = (
            2 if tag in (0, 3) else int(tag)
            for tag in (codec.colorspace, codec.color_primaries, codec.color_trc)
        )
        plain = (
            (frame.format.name, frame.width, frame.height) == ("yuv420p", width, height)
            and frame.color_range != _FULL_RANGE
            and not (frame.interlaced_frame or b or c or a < 0 or d < 0)
        )
        colour = matrix, primaries, transfer
        return PictureStream(video.index, rate, frames, width, height, colour), plain
