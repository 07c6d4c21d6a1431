"""Decodes a rendered clip and reports what it really holds."""

import hashlib
from fractions import Fraction
from pathlib import Path

from av.audio.frame import AudioFrame
from av.video.frame import VideoFrame

from avforge.core.errors import Reject
from avforge.core.hashing import sha256_of
from avforge.core.measurements import ClipFacts
from avforge.renderers.probe import exact, opened


def read_back(path: Path) -> ClipFacts:
    with opened(path) as container:
        if not container.streams.video or not container.streams.audio:
            raise Reject("undecodable", "the clip lacks a picture or a sound track")
        video, audio = container.streams.video[0], container.streams.audio[0]
        digests = {video.index: hashlib.sha256(), audio.index: hashlib.sha256()}
        shown: list[Fraction] = []
        heard: list[tuple[int, int]] = []
        packets = rotation = 0
        for packet in container.demux(video, audio):
            if packet.size:
                digests[packet.stream_index].update(bytes(packet))
                packets += packet.stream_index == video.index
            for frame in packet.decode():
                if isinstance(frame, VideoFrame):
                    shown.append((frame.pts or 0) * exact(video.time_base))
                    rotation = rotation or round(frame.rotation)
                elif isinstance(frame, AudioFrame):
                    heard.append((round((frame.time or 0) * frame.sample_rate), frame.samples))

        rate = exact(video.average_rate)
        tagged = (container.metadata, *(stream.metadata for stream in container.streams))
        return ClipFacts(
            sha256=sha256_of(path),
            size=path.stat().st_size,
            codecs=tuple(
                stream.codec_context.name if stream.codec_context else str(stream.type)
                for stream in container.streams
            ),
            width=video.codec_context.width,
            height=video.codec_context.height,
            rotation=rotation,
            rate=rate,
            packets=packets,
            frames=len(shown),
            off_grid_frames=sum(time * rate != index for index, time in enumerate(shown)),
            sample_rate=audio.codec_context.sample_rate,
            first_sample=heard[0][0] if heard else 0,
            samples=sum(samples for _, samples in heard),
            tags=tuple(sorted({name for metadata in tagged for name in metadata})),
            picture_digest=digests[video.index].hexdigest()[:24],
            sound_digest=digests[audio.index].hexdigest()[:24],
        )
