"""The pitch and the loudness of a recording, frame by frame."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from avforge.core.measurements import Prosody
from avforge.renderers.recordings import Decoded
from avforge.renderers.signals import ANALYSIS_RATE

VERSION = 1

_VOICE_HZ = 60, 600
_FRAME = 640  # over two periods of the lowest voice
_BLOCK = 500 * _FRAME
_AUDIBLE_DB = -60.0
_PERIODIC = 0.7


def measure(sound: Decoded) -> Prosody:
    import librosa  # takes seconds, and a build whose measurements are cached never needs it

    pitches, levels = [], []
    for block in sound.blocks(_BLOCK):
        frames = np.pad(block, (0, -len(block) % _FRAME)).reshape(-1, _FRAME)
        rms = librosa.feature.rms(
            y=frames.ravel(), frame_length=_FRAME, hop_length=_FRAME, center=False
        )
        levels.append(level := 20 * np.log10(rms[0] + 1e-7))
        pitches.append(hz := np.zeros(len(frames)))
        if (audible := level > _AUDIBLE_DB).any():
            found = librosa.yin(
                frames[audible].ravel(),
                fmin=_VOICE_HZ[0],
                fmax=_VOICE_HZ[1],
                sr=ANALYSIS_RATE,
                frame_length=_FRAME,
                hop_length=_FRAME,
                center=False,
            )
            hz[audible] = found * _voiced(frames[audible], found)
    return Prosody.of(_FRAME / ANALYSIS_RATE, np.concatenate(pitches), np.concatenate(levels))


def _voiced(frames: NDArray[np.float32], hz: NDArray[np.float64]) -> NDArray[np.bool_]:
    """YIN gives noise a pitch too. A voice repeats itself after one period."""
    stretches = sliding_window_view(frames, _FRAME // 2, axis=1)
    periods = np.round(ANALYSIS_RATE / hz).astype(int)
    now, later = stretches[:, 0], stretches[np.arange(len(frames)), periods]
    scale = np.linalg.norm(now, axis=1) * np.linalg.norm(later, axis=1)
    return np.asarray(np.einsum("ij,ij->i", now, later) > _PERIODIC * scale)
