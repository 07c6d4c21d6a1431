"""Half an hour of a made-up show: wordless talk from a model of the vocal tract, and a jingle."""

import random
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from avforge.core.clock import Seconds

RATE = 16_000
LENGTH: Seconds = 1800.0

# The first three formants, in Hz, of the vowels in `father`, `bet`, `beat`, `bought` and `boot`.
_VOWELS = (
    (730, 1090, 2440),
    (530, 1840, 2480),
    (270, 2290, 3010),
    (570, 840, 2410),
    (300, 870, 2240),
)
_BANDWIDTHS = 80, 110, 160
_TOP_HZ = 3600
_CONTROL = 80  # samples for which the tract keeps its shape


def record_show(out: Path) -> None:
    rng = random.Random(0)
    hosts = [[phrase(rng.uniform(1.5, 5), hz, rng) for _ in range(5)] for hz in (115, 205)]
    left = round(LENGTH * RATE)
    with soundfile.SoundFile(out, "w", RATE, 1, "PCM_16", format="WAV") as file:
        while left > 0:
            piece = _jingle() if rng.random() < 0.02 else rng.choice(rng.choice(hosts))
            piece = np.pad(piece, (0, round(rng.uniform(0.2, 1.2) * RATE)))[:left]
            file.write(piece)
            left -= len(piece)


def phrase(length: Seconds, pitch_hz: float, rng: random.Random) -> NDArray[np.float64]:
    """Syllables: harmonics of a wavering pitch, shaped by formants that glide between vowels."""
    samples = round(length * RATE) // _CONTROL * _CONTROL
    times = np.arange(0, samples, _CONTROL) / RATE
    edges = np.cumsum([0, *(rng.uniform(0.13, 0.28) for _ in range(round(length * 8)))])
    middles = (edges[:-1] + edges[1:]) / 2
    vowels = np.array([rng.choice(_VOWELS) for _ in middles])
    hz = pitch_hz * np.interp(times, middles, [rng.uniform(0.88, 1.14) for _ in middles])
    harmonics = np.arange(1, int(_TOP_HZ / pitch_hz / 1.14) + 1)[:, None]
    gains = np.ones((len(harmonics), len(times))) / harmonics
    for track, bandwidth in zip(vowels.T, _BANDWIDTHS, strict=True):
        formant, tone = np.interp(times, middles, track), harmonics * hz
        gains *= formant**2 / np.hypot(formant**2 - tone**2, bandwidth * tone)
    gains *= 0.1 + np.abs(np.sin(np.pi * np.interp(times, edges, np.arange(len(edges)))))
    phase = 2 * np.pi * np.cumsum(hz.repeat(_CONTROL)) / RATE
    wave = (gains.repeat(_CONTROL, axis=1) * np.sin(harmonics * phase)).sum(axis=0)
    return np.asarray(0.08 * wave / wave.std())


def _jingle() -> NDArray[np.float64]:
    times = np.arange(RATE // 2) / RATE
    notes = 440 * 2 ** (np.array([0, 4, 7, 12, 7, 4, 9, 12])[:, None] / 12)
    return np.asarray(0.2 * np.sin(2 * np.pi * notes * times) * np.exp(-5 * times)).ravel()
