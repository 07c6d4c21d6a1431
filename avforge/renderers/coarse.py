"""A rendered clip's picture and sound, decoded small."""

from collections.abc import Iterable, Iterator

import numpy as np
from av.audio.resampler import AudioResampler
from av.container import InputContainer
from av.packet import Packet
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from numpy.typing import NDArray

from avforge.renderers.signals import ANALYSIS_RATE

_THUMBNAIL = 32, 18
_SOUND_BLOCK = 60 * ANALYSIS_RATE


def grey_thumbnails(packets: Iterable[Packet[VideoStream]]) -> Iterator[NDArray[np.uint8]]:
    shrinker = VideoReformatter()
    for packet in packets:
        for frame in packet.decode():
            small = shrinker.reformat(frame, *_THUMBNAIL, "gray", interpolation="AREA")
            yield np.asarray(small.to_ndarray(), np.uint8)


def mono_blocks(container: InputContainer) -> Iterator[NDArray[np.float32]]:
    """The sound in mono, a minute at a time."""
    resampler = AudioResampler("flt", "mono", ANALYSIS_RATE, frame_size=_SOUND_BLOCK)
    for frame in container.decode(audio=0):
        yield from (np.asarray(b.to_ndarray()[0], np.float32) for b in resampler.resample(frame))
    yield from (np.asarray(b.to_ndarray()[0], np.float32) for b in resampler.resample(None))
