"""Effects for recipes: measurements are made once and cached, and questions wait for replies."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from avforge.core.clock import Span
from avforge.core.footage import Footage, Video
from avforge.core.hashing import digest
from avforge.core.measurements import UNMEASURED, Attack, Series
from avforge.core.workspace import Workspace
from avforge.renderers import signals, speech
from avforge.renderers.pcm import decode_pcm, excerpt
from avforge.tasks.intake import media_file
from avforge.tasks.replies import Replies

T = TypeVar("T")


@dataclass(slots=True)
class VideoEffects(Replies):
    """Serves the candidates of one video."""

    video: Video
    scratch: Path | None
    """None in a dry run, which takes what is cached and assumes the best of the rest."""
    _pcm: NDArray[np.int16] | None = None

    @property
    def dry(self) -> bool:
        return self.scratch is None

    async def spectrum(self, footage: Footage, span: Span) -> Series:
        def measure() -> Series:
            return signals.spectrum(self._wave(span), span.start)

        return self._measured("spectrum", footage, span, Series, measure, UNMEASURED)

    async def motion(self, footage: Footage, span: Span) -> Series:
        def measure() -> Series:
            return signals.motion(media_file(self.video), span)

        return self._measured("motion", footage, span, Series, measure, UNMEASURED)

    async def attacks(self, footage: Footage, span: Span) -> tuple[Attack, ...]:
        def measure() -> tuple[Attack, ...]:
            return signals.attacks(self._wave(span), span.start)

        return self._measured("attacks", footage, span, tuple[Attack, ...], measure, ())

    async def speech(self, footage: Footage, span: Span) -> tuple[Span, ...]:
        if not footage.ref.fingerprint:
            return ()
        detector = speech.load_detector(self.manifest.speech_model, self.manifest.pyannote)

        def measure() -> tuple[Span, ...]:
            return detector.detect(self._wave(span), span.start)

        version = speech.VERSION, detector.identity
        return self._measured("speech", footage, span, tuple[Span, ...], measure, (), version)

    def close(self) -> None:
        if self._pcm is not None and self.scratch:
            self._pcm = None
            (self.scratch / "sound.pcm").unlink(missing_ok=True)

    def _measured(
        self,
        effect: str,
        footage: Footage,
        span: Span,
        shape: type[T],
        measure: Callable[[], T],
        assumed: T,
        version: object = None,
    ) -> T:
        if footage.ref != self.video.footage.ref:
            raise ValueError(f"a candidate of {self.video.source.id} measures {footage.ref.id}")
        if not footage.ref.fingerprint:
            return assumed
        cache = Workspace(self.manifest.workspace).cache
        key = digest(footage.ref.fingerprint, footage.streams, span, signals.VERSION, version)
        if self.scratch is None and cache.get(effect, key, shape) is None:
            return assumed
        return cache.remember(effect, key, shape, measure)

    def _wave(self, span: Span) -> NDArray[np.float32]:
        assert self.scratch, "a dry run decodes nothing"
        rate = signals.ANALYSIS_RATE
        if self._pcm is None:
            out = self.scratch / "sound.pcm"
            self._pcm = decode_pcm(media_file(self.video), rate=rate, channels=1, out=out)
        held = excerpt(self._pcm, round(span.start * rate), max(1, round(span.length * rate)))
        return np.divide(held[:, 0], 32768, dtype=np.float32)
