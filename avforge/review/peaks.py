"""A clip's waveform. A browser would have to fetch and decode the whole hour for it."""

import math
from functools import lru_cache
from itertools import chain
from pathlib import Path

import av
import numpy as np

from avforge.core.clock import Seconds
from avforge.core.errors import InputError

_PER_SECOND = 500
_MOST = 200_000
_AT_ONCE = 512


@lru_cache(maxsize=128)
def peaks_of(file: Path, duration: Seconds) -> bytes:
    """Each equal step's loudest sample, up to 255. A square root keeps quiet sounds in view."""
    try:
        # A playlist in disguise must not make ffmpeg open anything else.
        with av.open(file, options={"format_whitelist": "mov,flac"}) as media:
            rate = media.streams.audio[0].codec_context.sample_rate
            step = max(rate // _PER_SECOND, math.ceil(duration * rate / _MOST))
            mixer = av.AudioResampler("flt", "mono", rate, frame_size=step * _AT_ONCE)
            blocks = chain.from_iterable(map(mixer.resample, chain(media.decode(audio=0), [None])))
            found = [
                np.maximum.reduceat(np.abs(block.to_ndarray()[0]), range(0, block.samples, step))
                for block in blocks
            ]
    except (av.FFmpegError, IndexError) as error:
        raise InputError(f"{file} has no sound that can be decoded: {error}") from None
    # An encoder pads the end, which would squeeze every peak a little to the left.
    peaks = np.concatenate([*found, np.zeros(1)])[: max(1, round(duration * rate / step))]
    return bytes(np.round(255 * np.sqrt(peaks / max(peaks.max(), 0.01))).astype(np.uint8))
