"""Speech detection by pyannote's segmentation-3.0 network (MIT), on ONNX Runtime or on torch."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from avforge.core.clock import Seconds, Span
from avforge.core.errors import BuildError, InputError
from avforge.core.hashing import sha256_of
from avforge.core.manifest import Pyannote
from avforge.renderers.signals import ANALYSIS_RATE

Wave: TypeAlias = NDArray[np.float32]

VERSION = 2
REPOSITORY = "onnx-community/pyannote-segmentation-3.0"
_WEIGHTS = "onnx/model.onnx"

# The network takes 10 s and gives 589 frames, one every 270 samples, each seeing 991.
WINDOW = 10 * ANALYSIS_RATE
HOP = 270
FRAMES = 589
_RECEPTIVE_FIELD = 991
_TAPER = np.hamming(FRAMES).astype(np.float32)  # a window's edges count for less
_SHORT_STEP = 296  # frames, about 5 s; in a short clip every moment is near an edge
_ONNX_BATCH = 4  # larger ones are no quicker, and each window takes 30 MB


@dataclass(frozen=True, slots=True)
class SpeechDetector:
    network: Callable[[Wave], Wave]
    """From windows, shaped [n, 1, samples], to log-probabilities, shaped [n, frames, classes]."""
    identity: str
    """Changes with the weights."""
    batch: int

    def detect(self, wave: Wave, start: Seconds = 0.0) -> tuple[Span, ...]:
        """Where 16 kHz mono sound holds speech. `start` is the time of its first sample."""
        step = _SHORT_STEP * HOP
        offsets = range(0, max(1, len(wave) - WINDOW + step), step)
        windows = (wave[offset : offset + WINDOW] for offset in offsets)
        return speech_spans(self.chances(windows, _SHORT_STEP, len(wave)), len(wave), start)

    def chances(self, windows: Iterable[Wave], step: int, samples: int, threads: int = 1) -> Wave:
        """How likely each frame is to be speech. The windows start `step` frames apart."""
        total, weight = np.zeros((2, samples // HOP + 2 * FRAMES), np.float32)
        for number, chance in enumerate(self._of_each(iter(windows), threads)):
            held = slice(number * step, number * step + FRAMES)
            total[held] += chance * _TAPER
            weight[held] += _TAPER
        return np.divide(total, weight, out=total, where=weight > 0)[: samples // HOP + 1]

    def _of_each(self, windows: Iterator[Wave], threads: int) -> Iterator[Wave]:
        """Reads only a batch ahead, so that memory does not grow with the recording."""
        running: deque[Future[Wave]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            while batch := list(islice(windows, self.batch)):
                running.append(pool.submit(self._of_batch, batch))
                if len(running) > threads + 1:
                    yield from running.popleft().result()
            for future in running:
                yield from future.result()

    def _of_batch(self, batch: list[Wave]) -> Wave:
        windows = np.zeros((len(batch), 1, WINDOW), np.float32)
        for window, held in zip(windows, batch, strict=True):
            window[0, : len(held)] = held
        scores = self.network(windows)
        # Class 0 is silence; the rest are speakers and pairs. This is over a half where one wins.
        margin = scores[..., 1:].max(axis=2) - scores[..., 0]
        return np.asarray((1 + np.tanh(margin / 2)) / 2, np.float32)


def speech_spans(chances: Wave, samples: int, start: Seconds = 0.0) -> tuple[Span, ...]:
    edges = np.flatnonzero(np.diff(chances > 0.5, prepend=False, append=False))
    moments = np.minimum(edges * HOP + (_RECEPTIVE_FIELD - HOP) // 2, samples)
    times = (start + moments / ANALYSIS_RATE).round(3).reshape(-1, 2).tolist()
    return tuple(Span(first, last) for first, last in times if last > first)


def frames_at(times: NDArray[np.float64]) -> NDArray[np.int64]:
    return ((times * ANALYSIS_RATE - (_RECEPTIVE_FIELD - HOP) // 2) // HOP).astype(np.int64)


@cache
def load_detector(folder: Path | None, pyannote: Pyannote | None = None) -> SpeechDetector:
    """The ONNX weights are from the user's folder, or else from the Hugging Face hub, once."""
    if pyannote:
        from avforge.renderers import pyannote_audio

        return SpeechDetector(*pyannote_audio.load_network(pyannote), pyannote.batch)
    weights = onnx_weights(folder)
    return SpeechDetector(partial(_run, weights), sha256_of(weights), _ONNX_BATCH)


def onnx_weights(folder: Path | None) -> Path:
    if folder is None:
        return _download()
    for weights in (folder / "model.onnx", folder / _WEIGHTS):
        if weights.is_file():
            return weights
    raise InputError(f"speech_model: {folder} holds neither model.onnx nor {_WEIGHTS}")


def _download() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A copy on disk is used without asking the hub, so later builds need no network.
    cached = try_to_load_from_cache(REPOSITORY, _WEIGHTS)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, _WEIGHTS))
    except Exception as error:
        raise BuildError(
            f"could not download {_WEIGHTS} of {REPOSITORY} from huggingface.co ({error}). "
            "Put the file in a folder, and name that folder as `speech_model` in the manifest."
        ) from error


def _run(weights: Path, windows: Wave) -> Wave:
    session = _session(weights)
    [scores] = session.run(None, {session.get_inputs()[0].name: windows})
    return np.asarray(scores)


@cache
def _session(weights: Path) -> Any:
    # It reports to Microsoft from the moment of its import, before any call could tell it not to.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a batch to each core is quicker than all cores on one batch
    try:
        return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"speech_model: {weights} is not an ONNX model: {error}") from error
