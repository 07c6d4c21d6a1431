"""Enough of a rendered clip to know it again: stills for people, and a sketch for programs."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from avforge.core.clock import Seconds
from avforge.core.measurements import Series
from avforge.renderers.coarse import grey_thumbnails, mono_blocks
from avforge.renderers.probe import exact, opened
from avforge.renderers.signals import spectrum

_STILL = 192, 144
_SKETCH_RATE = Fraction(5)


def sketch_of(path: Path) -> tuple[Series, Series]:
    """Grey levels of the picture's ninths, and the sound's level in three bands.

    That is enough to know the clip again in another encoding, and too little to see or hear it.
    """
    with opened(path) as container:
        picture = np.zeros((0, 9))
        for video in container.streams.video[:1]:
            frames = grey_thumbnails(container.demux(video))
            ninths = np.array(
                [f[:, 1:-1].reshape(3, 6, 3, 10).mean((1, 3)).ravel() for f in frames]
            )
            steps = (np.arange(len(ninths)) * float(_SKETCH_RATE / exact(video.average_rate))) // 1
            firsts = np.unique(steps, return_index=True)[1]
            picture = np.add.reduceat(ninths, firsts) / np.diff([*firsts, len(ninths)])[:, None]
    with opened(path) as container:
        spectra = [spectrum(block, 0.0) for block in mono_blocks(container)]
    power = 10 ** (np.vstack([each.rows for each in spectra]) / -10.0)
    # Encoders cut the highest bands off at different places.
    levels = -10 * np.log10(np.add.reduceat(power[:, :-2], [0, 5, 10], axis=1))
    return Series.of(0.0, float(1 / _SKETCH_RATE), picture), Series.of(0.0, spectra[0].step, levels)


def stills(path: Path, times: Iterable[Seconds]) -> Iterator[bytes]:
    """A small JPEG of the frame at each time."""
    with opened(path) as container:
        video = container.streams.video[0]
        for time in times:
            container.seek(int(time / exact(video.time_base)), stream=video)
            for frame in container.decode(video):
                if (frame.time or 0) + 1 / exact(video.average_rate) > time:
                    break
            image = frame.to_image()
            image.thumbnail(_STILL)
            image.save(jpeg := io.BytesIO(), "JPEG", quality=70)
            yield jpeg.getvalue()
