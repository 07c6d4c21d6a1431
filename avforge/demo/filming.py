"""Draws and sounds a script, and encodes it."""

from bisect import bisect
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from numpy.typing import NDArray

from avforge.core.clock import Seconds
from avforge.demo.scripts import LENGTH, Script, Shape
from avforge.renderers import commands
from avforge.renderers.process import run_ffmpeg

_WIDTH, _HEIGHT, _RATE, _SOUND_RATE = 192, 108, 20, 24_000
_Y, _X = np.ogrid[:_HEIGHT, :_WIDTH]


def film(script: Script, out: Path) -> None:
    with TemporaryDirectory() as folder:
        rgb, wav = Path(folder, "frames.rgb"), Path(folder, "sound.wav")
        with rgb.open("wb") as file:
            for frame in range(round(LENGTH * _RATE)):
                file.write(_picture(script, frame / _RATE).data)
        soundfile.write(wav, _sound(script), _SOUND_RATE)
        size, rate = (_WIDTH, _HEIGHT), Fraction(_RATE)
        arguments = commands.encode_raw(rgb, size, rate, wav, out, format="mp4", preset="veryfast")
        run_ffmpeg(arguments, about=script.name, media_s=LENGTH)


def _picture(script: Script, time: Seconds) -> NDArray[np.uint8]:
    picture = np.full((_HEIGHT, _WIDTH, 3), script.backdrop, np.uint8)
    landing = bisect(script.bounces, time)
    left, lands = script.bounces[landing - 1 : landing + 1]
    height = 280 * (time - left) * (lands - time)
    picture[_mask("circle", 40, _HEIGHT - 9 - height, 8)] = 235
    for cue in script.cues:
        if cue.span.start <= time < cue.span.end:
            picture[_mask(cue.shape, 128, _HEIGHT / 2, 34)] = cue.colour
    return picture


def _mask(shape: Shape, x: float, y: float, radius: float) -> NDArray[np.bool_]:
    across, down = np.abs(_X - x) / radius, np.abs(_Y - y) / radius
    if shape == "square":
        return np.asarray(np.maximum(across, down) < 0.85)
    if shape == "diamond":
        return np.asarray(across + down < 1)
    distance = across**2 + down**2
    return np.asarray((distance < 1) & (distance >= (0.4 if shape == "ring" else 0)))


def _sound(script: Script) -> NDArray[np.float64]:
    times = np.arange(round(LENGTH * _SOUND_RATE)) / _SOUND_RATE
    since = times - np.array(script.bounces)[np.searchsorted(script.bounces, times, "right") - 1]
    wave = 0.3 * np.sin(2 * np.pi * script.tick_hz * since) * np.exp(-60 * since)
    for cue in script.cues:
        during = (cue.span.start <= times) & (times < cue.span.end)
        wave += 0.25 * during * np.sin(2 * np.pi * cue.pitch_hz * (times - cue.span.start))
    return np.asarray(wave)
