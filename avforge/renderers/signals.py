"""Simple measures of a source: its spectrum, its motion and its sudden sounds."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from avforge.core.clock import Seconds, Span, frames_ceil, frames_floor, seconds_at
from avforge.core.errors import Reject
from avforge.core.measurements import Attack, Series
from avforge.core.timeline import Piece
from avforge.renderers import commands
from avforge.renderers.probe import MediaFile
from avforge.renderers.process import run_ffmpeg

VERSION = 1
ANALYSIS_RATE = 16_000

_SPECTRUM_STEP: Seconds = 0.1
# About four semitones wide in the middle, so that a change of note shows.
_BAND_EDGES_HZ = (40, *np.geomspace(160, ANALYSIS_RATE / 2, 17))
_SILENCE_DB = -100

_MOTION_RATE = Fraction(5)
_THUMBNAIL = (96, 54)
_PIXEL_NOISE = 8  # grey levels; compression alone moves a pixel less than this

_ATTACK_HOP = 80
_ATTACK_WINDOW = 512
_ATTACK_CONTEXT: Seconds = 0.2


def spectrum(wave: NDArray[np.float32], start: Seconds) -> Series:
    hop = round(_SPECTRUM_STEP * ANALYSIS_RATE)
    window = np.hanning(2 * hop)
    frames = sliding_window_view(np.pad(wave, (hop // 2, 2 * hop)), 2 * hop)[: len(wave) : hop]
    # Scaled so that the bands add up to the frame's mean square.
    power = np.abs(np.fft.rfft(frames * window)) ** 2 / (hop * (window**2).sum())
    edges = np.searchsorted(np.fft.rfftfreq(2 * hop, 1 / ANALYSIS_RATE), _BAND_EDGES_HZ)
    bands = np.stack([power[:, low:high].sum(axis=1) for low, high in pairwise(edges)], axis=1)
    levels = 10 * np.log10(np.maximum(bands, 10 ** (_SILENCE_DB / 10)))
    return Series.of(start, _SPECTRUM_STEP, -levels)


def motion(file: MediaFile, span: Span) -> Series:
    first = frames_ceil(span.start, _MOTION_RATE)
    piece = Piece(file.footage.ref, first, max(1, frames_floor(span.end, _MOTION_RATE) - first))
    arguments = commands.decode_thumbnails(file, piece, _MOTION_RATE, _THUMBNAIL)
    raw = run_ffmpeg(arguments, about=piece.source.id, media_s=span.end)
    frames = np.frombuffer(raw, np.uint8).reshape(-1, _THUMBNAIL[0] * _THUMBNAIL[1])
    if len(frames) != piece.length:
        raise Reject("undecodable", f"frames of {piece.source.id} are missing when decoded")
    changed = (np.abs(np.diff(frames.astype(np.int16), axis=0)) > _PIXEL_NOISE).mean(axis=1)
    rows = np.append(changed, 0.0)[:, np.newaxis] * 10_000
    return Series.of(seconds_at(first, _MOTION_RATE), seconds_at(1, _MOTION_RATE), rows)


def attacks(wave: NDArray[np.float32], start: Seconds) -> tuple[Attack, ...]:
    """Peaks of spectral flux, each with how much louder the sound is after it than before."""
    import librosa  # takes seconds, and a build whose measurements are cached never needs it

    context = round(_ATTACK_CONTEXT * ANALYSIS_RATE)
    if len(wave) <= 2 * context:
        return ()
    flux = librosa.onset.onset_strength(
        y=wave, sr=ANALYSIS_RATE, n_fft=_ATTACK_WINDOW, hop_length=_ATTACK_HOP, n_mels=40, lag=2
    )
    reach = context // _ATTACK_HOP
    tallest = sliding_window_view(np.pad(flux, reach), 2 * reach + 1).max(axis=1)
    energy = np.concatenate([[0.0], np.cumsum(wave.astype(np.float64) ** 2)])

    def rise_db(sample: NDArray[np.int64], length: int) -> NDArray[np.float64]:
        floor = length * 10 ** (_SILENCE_DB / 10)
        after = energy[sample + length] - energy[sample] + floor
        return np.asarray(10 * np.log10(after / (energy[sample] - energy[sample - length] + floor)))

    found = []
    for peak in np.flatnonzero((flux == tallest) & (flux > 0)) * _ATTACK_HOP:
        # The flux peak is blurred by its window. The sharpest rise near it is the attack.
        near = np.arange(peak - _ATTACK_WINDOW, peak + _ATTACK_WINDOW)
        near = near[(near >= context) & (near <= len(wave) - context)]
        if len(near):
            sample = near[[rise_db(near, 2 * _ATTACK_HOP).argmax()]]
            time = round(start + int(sample[0]) / ANALYSIS_RATE, 3)
            found.append(Attack(time, round(float(rise_db(sample, context)[0]), 1)))
    return tuple(found)
