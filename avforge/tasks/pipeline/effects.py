"""Effects for recipes: measurements are made once and cached, and questions wait for replies."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from avforge.core.cache import Cache
from avforge.core.clock import Seconds, Span
from avforge.core.footage import Footage, Video
from avforge.core.hashing import digest
from avforge.core.measurements import UNMEASURED, Attack, Prosody, Segmentation, Series, Turn
from avforge.renderers import prosody, pyannote_audio, segmentation, signals, speech
from avforge.renderers.pcm import decode_pcm, excerpt
from avforge.renderers.recordings import Decoded
from avforge.tasks.asking.replies import Replies
from avforge.tasks.pipeline.intake import media_file, probe_key

T = TypeVar("T")


@dataclass(slots=True)
class VideoEffects(Replies):
    """Serves the candidates of one video."""

    video: Video
    cache: Cache
    scratch: Path | None
    """None in a dry run, which takes what is cached and assumes the best of the rest."""
    _pcm: NDArray[np.int16] | None = None
    _decoded: Decoded | None = None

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

    async def segments(self, footage: Footage, clip_s: tuple[Seconds, Seconds]) -> Segmentation:
        whole = footage.span
        assumed = Segmentation(whole.end, (whole,), segmentation.tile(whole.end, clip_s))
        if not footage.ref.fingerprint:
            return assumed
        detector = speech.load_detector(self.manifest.speech_model, self.manifest.pyannote)

        def measure() -> Segmentation:
            return segmentation.segment(self._recording(), detector, clip_s)

        version = segmentation.VERSION, speech.VERSION, detector.identity, clip_s
        return self._measured("segments", footage, whole, Segmentation, measure, assumed, version)

    async def prosody(self, footage: Footage) -> Prosody:
        def measure() -> Prosody:
            return prosody.measure(self._recording())

        whole, version = footage.span, prosody.VERSION
        return self._measured("prosody", footage, whole, Prosody, measure, Prosody(), version)

    async def turns(self, footage: Footage) -> tuple[Turn, ...]:
        if not ((given := self.manifest.pyannote) and given.diarization):
            return ()

        def measure() -> tuple[Turn, ...]:
            return pyannote_audio.diarize(self._recording(), given)

        version = pyannote_audio.pipeline_identity(given.diarization)
        return self._measured(
            "turns", footage, footage.span, tuple[Turn, ...], measure, (), version
        )

    def close(self) -> None:
        if self._decoded:
            self._decoded.path.unlink(missing_ok=True)
            self._decoded = None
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
        probed = probe_key(self.video.source, footage.ref.fingerprint)
        key = digest(probed, span.start, span.end, signals.VERSION, version)
        if self.scratch is None and self.cache.get(effect, key, shape) is None:
            return assumed
        return self.cache.remember(effect, key, shape, measure)

    def _recording(self) -> Decoded:
        assert self.scratch, "a dry run decodes nothing"
        if self._decoded is None:
            self._decoded = Decoded.of(media_file(self.video), self.scratch / "recording.pcm")
        return self._decoded

    def _wave(self, span: Span) -> NDArray[np.float32]:
        assert self.scratch, "a dry run decodes nothing"
        rate = signals.ANALYSIS_RATE
        if self._pcm is None:
            out = self.scratch / "sound.pcm"
            self._pcm = decode_pcm(media_file(self.video), rate=rate, channels=1, out=out)
        held = excerpt(self._pcm, round(span.start * rate), max(1, round(span.length * rate)))
        return np.divide(held[:, 0], 32768, dtype=np.float32)
