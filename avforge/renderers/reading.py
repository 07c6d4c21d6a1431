"""A source's picture, as packets to copy or as frames to encode."""

import math
from bisect import bisect_right
from collections.abc import Container, Iterator
from fractions import Fraction
from itertools import chain

import av
from av.container import InputContainer
from av.filter import Graph
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from avforge.core.clock import Seconds, frames_ceil, seconds_at
from avforge.core.errors import Reject
from avforge.renderers import h264
from avforge.renderers.canvas import Canvas, Filter
from avforge.renderers.probe import MediaFile, display_matrix, exact

# The last frame of a file has no successor to tell how long it lasts.
_HELD_AT_END = 2
# A frame is shown at the tick nearest to it, which can be half a tick before its time.
_EARLY = 0.49
_STEPS_BACK: tuple[Seconds, ...] = (0, 0.5, 4, 32)


class Reel:
    """One open source, whose frames are counted at `rate`."""

    def __init__(self, container: InputContainer, file: MediaFile, rate: Fraction) -> None:
        self.footage, self.rate = file.footage, rate
        self._container = container
        stream = container.streams[file.footage.streams.picture.index]
        assert isinstance(stream, VideoStream)
        self.stream = stream
        self._tick = exact(stream.time_base)
        self._micros_per_tick = float(self._tick * 1_000_000)
        self._origin_micros = round(file.footage.streams.origin * 1e6)
        self._frames_per_micro = rate.numerator, rate.denominator * 1_000_000

    def number_at(self, stamp: int | None) -> int:
        """Rounded as ffmpeg's `fps` filter does it, so that a clip encoded whole is the same."""
        if stamp is None:
            raise Reject("undecodable", f"a frame of {self.footage.ref.id} has no time")
        micros = math.floor(stamp * self._micros_per_tick + 0.5) - self._origin_micros
        frames, per_micros = self._frames_per_micro
        return (2 * micros * frames + per_micros) // (2 * per_micros)

    def packets_before(self, frame: int) -> Iterator[Iterator[Packet[VideoStream]]]:
        """Tries at reading from a keyframe at or before the frame, each from further back.

        A seek goes by decoding time, so it can land on a keyframe that is shown after its target.
        """
        time = seconds_at(frame, self.rate) + _EARLY / self.rate
        for step in _STEPS_BACK:
            stamp = (self.footage.streams.origin + max(0, time - step)) / self._tick
            self._container.seek(math.floor(stamp), stream=self.stream)
            yield self.packets()

    def packets(self) -> Iterator[Packet[VideoStream]]:
        return self._container.demux(self.stream)

    def samples(self, keyframe: int, length: int) -> Iterator[tuple[int, bool, bytes]]:
        """In decoding order: each frame's place after the keyframe, whether it is one, its data."""
        sets = h264.sets_of(self.stream.codec_context.extradata or b"")
        for _, (number, packet) in zip(range(length), self._from_keyframe(keyframe), strict=False):
            data = h264.sample_of(h264.units_of(bytes(packet)), sets)
            yield number - keyframe, packet.is_keyframe, data

    def _from_keyframe(self, keyframe: int) -> Iterator[tuple[int, Packet[VideoStream]]]:
        for packets in self.packets_before(keyframe):
            numbered = ((self.number_at(each.pts), each) for each in packets if each.size)
            for number, packet in numbered:
                if packet.is_keyframe and number == keyframe:
                    return chain([(number, packet)], numbered)
                if number > keyframe:
                    break
        raise Reject("undecodable", f"a keyframe of {self.footage.ref.id} cannot be found")


class Projector:
    """Decodes a reel once, from front to back, and skips what it can."""

    def __init__(self, reel: Reel, canvas: Canvas, wanted: Container[int]) -> None:
        self._reel, self._canvas = reel, canvas
        picture = self._picture = reel.footage.streams.picture
        # Only at the source's own even rate is it known which packets are wanted.
        self._wanted = wanted if picture.copying and picture.rate == reel.rate else None
        self._frames_per_tick = float(picture.rate / reel.rate)
        self._end = frames_ceil(reel.footage.span.end, reel.rate) + _HELD_AT_END
        self._decoded: Iterator[tuple[int, VideoFrame]] = iter(())
        self._shown: tuple[int, VideoFrame] | None = None
        self._next: tuple[int, VideoFrame] | None = None
        self._filled: VideoFrame | None = None
        self._graphs: dict[tuple[object, ...], Graph] = {}
        decoder = reel.stream.codec_context
        decoder.thread_count = 1  # jobs already keep every core busy
        decoder.options = {"err_detect": "explode"}

    def frame(self, number: int) -> VideoFrame | None:
        """What the source shows nearest to that time, or None past its end. Ask in order."""
        if number >= self._end:
            return None
        if self._shown is None or self._keyframe_before(number) > self._shown[0] + 1:
            self._start(number)
        assert self._shown
        while self._next and self._next[0] <= number:
            self._shown, self._next, self._filled = self._next, next(self._decoded, None), None
        if self._next is None and number - self._shown[0] > self._end - self._last_number():
            raise Reject("undecodable", f"frames of {self._reel.footage.ref.id} are missing")
        self._filled = self._filled or self._fill(self._shown[1])
        return self._filled

    def _last_number(self) -> int:
        return int((self._picture.frames - 2) / self._picture.rate * self._reel.rate)

    def _keyframe_before(self, number: int) -> int:
        keyframes, ratio = self._picture.keyframes, self._frames_per_tick
        passed = bisect_right(keyframes, (number + _EARLY) * ratio)
        return round(keyframes[passed - 1] / ratio) if passed else 0

    def _start(self, number: int) -> None:
        reel, from_start = self._reel, self._shown is None and not self._keyframe_before(number)
        for packets in [reel.packets()] if from_start else reel.packets_before(number):
            self._decoded = _decoded(reel, packets, self._wanted)
            # From the start, a late first frame is held from zero. After a seek nothing is made up.
            if (first := next(self._decoded, None)) and (from_start or first[0] <= number):
                self._shown, self._next, self._filled = first, next(self._decoded, None), None
                return
        raise Reject("undecodable", f"frames of {reel.footage.ref.id} cannot be reached")

    def _fill(self, frame: VideoFrame) -> VideoFrame:
        # Told less than this, `scale` would convert the colours to a default.
        given = {
            "video_size": f"{frame.width}x{frame.height}",
            "pix_fmt": frame.format.name,
            "colorspace": int(frame.colorspace),
            "range": int(frame.color_range),
            "time_base": "1/1",
        }
        if (graph := self._graphs.get(key := tuple(given.values()))) is None:
            graph = self._graphs[key] = av.filter.Graph()
            graph.threads = 1
            filters: list[Filter] = [
                ("buffer", given),
                *_upright(frame),
                *self._canvas.filling(self._picture),
                ("buffersink", {}),
            ]
            graph.link_nodes(
                *(
                    graph.add(name, ":".join(f"{key}={value}" for key, value in options.items()))
                    for name, options in filters
                )
            ).configure()
        graph.vpush(frame)
        return graph.vpull()


def _decoded(
    reel: Reel, packets: Iterator[Packet[VideoStream]], wanted: Container[int] | None
) -> Iterator[tuple[int, VideoFrame]]:
    decoder = reel.stream.codec_context
    for packet in packets:
        if wanted is not None and packet.size:
            decoder.skip_frame = "DEFAULT" if reel.number_at(packet.pts) in wanted else "NONREF"
        for frame in decoder.decode(packet):
            if frame.is_corrupt:
                raise Reject("undecodable", f"{reel.footage.ref.id} has damaged data")
            yield reel.number_at(frame.pts), frame


def _upright(frame: VideoFrame) -> Iterator[Filter]:
    """PyAV leaves a frame as it was stored."""
    a, b, c, d = display_matrix(frame)
    if (a or d) and (b or c):
        raise Reject("undecodable", "the picture is turned by an odd angle")
    if b or c:
        yield "transpose", {"dir": "cclock_flip"}
    if a < 0 or c < 0:
        yield "hflip", {}
    if d < 0 or b < 0:
        yield "vflip", {}
