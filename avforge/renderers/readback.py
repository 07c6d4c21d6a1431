"""Reads a rendered clip and reports what it really holds."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from av.audio.stream import AudioStream
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from avforge.core.errors import Reject
from avforge.core.hashing import sha256_of
from avforge.core.measurements import ClipFacts
from avforge.renderers import h264
from avforge.renderers.probe import exact, opened

# A keyframe, and frames that lean on it.
_PACKETS_AT_SEAM = 3


@dataclass(slots=True)
class _Picture:
    stream: VideoStream
    deep: bool
    stored: list[int] = field(default_factory=list)
    """The time of each packet that is not hidden."""
    fed: list[int] = field(default_factory=list)
    decoded: list[int] = field(default_factory=list)
    formats: set[tuple[object, ...]] = field(default_factory=set)
    packets: int = 0
    rotation: int = 0
    _set_id: int | None = None
    _left_to_decode: int = 0

    def read(self, packet: Packet[VideoStream]) -> None:
        self.packets += 1
        if not self.deep and packet.is_keyframe:
            set_id, self._set_id = self._set_id, h264.set_id_of(bytes(packet))
            if set_id != self._set_id:
                self._left_to_decode = _PACKETS_AT_SEAM
        if not packet.is_discard:
            self.stored.append(packet.pts or 0)
        if self.deep or self._left_to_decode > 0:
            self._left_to_decode -= 1
            self.fed += [] if packet.is_discard else [packet.pts or 0]
            self.see(packet.decode())

    def see(self, frames: Iterable[VideoFrame]) -> None:
        for frame in frames:
            if frame.is_corrupt:
                raise Reject("undecodable", f"the frame at {frame.time:.2f} s is damaged")
            self.decoded.append(frame.pts or 0)
            self.rotation = self.rotation or round(frame.rotation)
            shape = frame.width, frame.height, frame.format.name
            self.formats.add((*shape, frame.color_range, frame.colorspace))

    def shown(self) -> list[int]:
        if self.deep:
            return self.decoded
        if self.decoded != sorted(self.fed):
            raise Reject("undecodable", "frames at a seam are lost or out of order when decoded")
        return sorted(self.stored)


@dataclass(slots=True)
class _Sound:
    deep: bool
    first: int | None = None
    end: int = 0

    def read(self, packet: Packet[AudioStream]) -> None:
        if self.deep or self.first is None:
            for frame in packet.decode():
                if self.first is None:
                    self.first = self.end = round((frame.time or 0) * frame.sample_rate)
                self.end += frame.samples
        else:
            self.end += packet.duration or 0


def read_back(path: Path, *, deep: bool = True) -> ClipFacts:
    """Reads every packet. Unless `deep`, it decodes only where another encoder's frames begin."""
    with opened(path) as container:
        if not container.streams.video or not container.streams.audio:
            raise Reject("undecodable", "the clip lacks a picture or a sound track")
        video, audio = container.streams.video[0], container.streams.audio[0]
        decoder = video.codec_context
        decoder.thread_count, decoder.options = 1, {"err_detect": "explode"}
        deep = deep or not h264.sets_of(decoder.extradata or b"")
        picture, sound = _Picture(video, deep), _Sound(deep)
        readers = {
            video.index: (picture.read, picture_digest := hashlib.sha256()),
            audio.index: (sound.read, sound_digest := hashlib.sha256()),
        }
        for packet in container.demux(video, audio):
            if packet.size:
                read, digest = readers[packet.stream_index]
                digest.update(packet)
                read(packet)  # type: ignore[operator]
        picture.see(decoder.decode(None))
        if len(picture.formats) > 1:
            raise Reject("wrong_format", "the picture's size or colours change")

        rate, shown = exact(video.average_rate), picture.shown()
        step = 1 / (exact(video.time_base) * rate) if rate else Fraction(0)
        tagged = (container.metadata, *(stream.metadata for stream in container.streams))
        return ClipFacts(
            sha256=sha256_of(path),
            size=path.stat().st_size,
            codecs=tuple(
                stream.codec_context.name if stream.codec_context else str(stream.type)
                for stream in container.streams
            ),
            width=decoder.width,
            height=decoder.height,
            rotation=picture.rotation,
            rate=rate,
            # The demuxer leaves out packets that lie far outside an edit list.
            packets=max(picture.packets, video.frames),
            frames=len(shown),
            off_grid_frames=sum(
                time * step.denominator != index * step.numerator
                for index, time in enumerate(shown)
            ),
            sample_rate=audio.codec_context.sample_rate,
            first_sample=sound.first or 0,
            samples=sound.end - (sound.first or 0),
            tags=tuple(sorted({name for metadata in tagged for name in metadata})),
            picture_digest=picture_digest.hexdigest()[:24],
            sound_digest=sound_digest.hexdigest()[:24],
        )
