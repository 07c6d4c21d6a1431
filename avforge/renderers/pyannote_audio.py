"""pyannote.audio itself: the speech network on any torch device, and diarization."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avforge.core.clock import Span
from avforge.core.errors import InputError
from avforge.core.manifest import Pyannote
from avforge.core.measurements import Turn
from avforge.renderers.recordings import Decoded
from avforge.renderers.signals import ANALYSIS_RATE

# Shards are threads, and a pipeline keeps state while it runs.
_DIARIZING = Lock()


def load_network(
    settings: Pyannote,
) -> tuple[Callable[[NDArray[np.float32]], NDArray[np.float32]], str]:
    """The network, and a digest of its weights."""
    model = _loaded("Model", settings.segmentation, settings.device).eval()
    specifications = model.specifications
    if not specifications.powerset or specifications.duration != 10:
        raise InputError(
            f"pyannote: {settings.segmentation} is not a model like segmentation-3.0, which takes "
            "10 s and gives powerset classes"
        )
    weights = hashlib.sha256()
    for tensor in model.state_dict().values():
        weights.update(tensor.cpu().numpy().tobytes())

    def network(windows: NDArray[np.float32]) -> NDArray[np.float32]:
        import torch

        with torch.inference_mode():
            return np.asarray(model(torch.from_numpy(windows).to(model.device)).cpu().numpy())

    return network, weights.hexdigest()


def pipeline_identity(checkpoint: str) -> object:
    """Changes with a local pipeline's files. One on the hub is known by its name."""
    path = Path(checkpoint)
    if not path.is_absolute():
        return checkpoint
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]


def diarize(sound: Decoded, settings: Pyannote) -> tuple[Turn, ...]:
    """Speakers are numbered from 1, in the order in which they first speak."""
    with _DIARIZING:
        pipeline = _loaded("Pipeline", settings.diarization, settings.device)
        import torch

        with sound.opened() as file:
            wave = file.read(dtype="float32")
        # Samples in memory need no torchcodec, which often fails to load.
        found = pipeline({"waveform": torch.from_numpy(wave)[None], "sample_rate": ANALYSIS_RATE})
    numbers: dict[str, int] = {}
    return tuple(
        Turn(
            Span(round(turn.start, 3), round(turn.end, 3)),
            numbers.setdefault(name, len(numbers) + 1),
        )
        for turn, _, name in found.speaker_diarization.itertracks(yield_label=True)
    )


@cache
def _loaded(kind: str, checkpoint: str, device: str | None) -> Any:
    if find_spec("pyannote") is None or find_spec("pyannote.audio") is None:
        raise InputError(
            'pyannote.audio is not installed. In a clone of avforge, run: pip install ".[pyannote]"'
        )
    os.environ.setdefault("PYANNOTE_METRICS_ENABLED", "0")
    import pyannote.audio
    import torch

    place = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        # The hub's client takes its token from HF_TOKEN.
        return getattr(pyannote.audio, kind).from_pretrained(checkpoint).to(torch.device(place))
    except Exception as error:
        raise InputError(
            f"pyannote: could not load {checkpoint} on {place} ({error}). Name a local checkpoint, "
            "or accept the model's terms on huggingface.co and set HF_TOKEN."
        ) from error
