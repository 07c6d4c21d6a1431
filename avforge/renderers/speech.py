"""Speech detection by pyannote's segmentation-3.0 network (MIT), on ONNX Runtime."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avforge.core.clock import Seconds, Span
from avforge.core.errors import BuildError, InputError
from avforge.core.hashing import sha256_of
from avforge.renderers.signals import ANALYSIS_RATE

VERSION = 1
REPOSITORY = "onnx-community/pyannote-segmentation-3.0"
_WEIGHTS = "onnx/model.onnx"

# The network takes 10 s and gives a frame every 270 samples, each seeing 991.
_WINDOW = 10 * ANALYSIS_RATE
_HOP = 270
_RECEPTIVE_FIELD = 991
_STEP_FRAMES = 296  # about 5 s; a whole number of frames, so that windows share one grid
_BATCH = 8


@dataclass(frozen=True, slots=True)
class SpeechDetector:
    weights: Path
    sha256: str

    def detect(self, wave: NDArray[np.float32], start: Seconds = 0.0) -> tuple[Span, ...]:
        """Where 16 kHz mono sound holds speech. `start` is the time of its first sample."""
        session = _session(self.weights)
        step = _STEP_FRAMES * _HOP
        offsets = range(0, max(1, len(wave) - _WINDOW + step), step)
        votes = np.zeros((offsets[-1] + _WINDOW) // _HOP)
        for first in range(0, len(offsets), _BATCH):
            batch = offsets[first : first + _BATCH]
            windows = np.zeros((len(batch), 1, _WINDOW), np.float32)
            for window, offset in zip(windows, batch, strict=True):
                held = wave[offset : offset + _WINDOW]
                window[0, : len(held)] = held
            [scores] = session.run(None, {session.get_inputs()[0].name: windows})
            # Class 0 is silence; the rest are speakers and pairs. Window edges count for less.
            ballots = np.where(scores.argmax(axis=2) > 0, 1, -1) * np.hamming(scores.shape[1])
            for ballot, offset in zip(ballots, batch, strict=True):
                votes[offset // _HOP :][: len(ballot)] += ballot

        edges = np.flatnonzero(np.diff(votes > 0, prepend=False, append=False))
        samples = np.minimum(edges * _HOP + (_RECEPTIVE_FIELD - _HOP) // 2, len(wave))
        times = (start + samples / ANALYSIS_RATE).round(3).reshape(-1, 2).tolist()
        return tuple(Span(first, last) for first, last in times if last > first)


@cache
def load_detector(folder: Path | None) -> SpeechDetector:
    """From the user's folder, or else from the Hugging Face hub, once."""
    weights = _download() if folder is None else _find(folder)
    return SpeechDetector(weights, sha256_of(weights))


def _find(folder: Path) -> Path:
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


@cache
def _session(weights: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # shards already keep every core busy
    try:
        return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"speech_model: {weights} is not an ONNX model: {error}") from error
