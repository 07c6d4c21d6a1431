"""A black clip with one flash of colour and three beeps, at known times."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import soundfile

from avforge.core.clock import Seconds
from avforge.core.files import replacing
from avforge.core.hashing import digest
from avforge.core.profile import InputProfile
from avforge.renderers import commands
from avforge.renderers.process import run_ffmpeg

_RATE = 16_000
_PITCH_HZ = 1000
_COLOURS = {"green": (0, 200, 0), "red": (230, 0, 0)}
_SIZE = 320, 176


@dataclass(frozen=True, slots=True)
class TestCard:
    length: Seconds
    colour: Literal["green", "red"]

    @property
    def flash(self) -> Seconds:
        return 0.6 * self.length

    @property
    def beeps(self) -> tuple[Seconds, ...]:
        return tuple(share * self.length for share in (0.25, 0.4, 0.85))

    def sound(self, folder: Path) -> Path:
        path = folder / f"{digest(self.length, self.beeps)}.wav"
        times = np.arange(round(self.length * _RATE)) / _RATE
        on = sum((start <= times) & (times < start + self.length / 25) for start in self.beeps)
        with replacing(path) as partial:
            wave = 0.4 * np.sin(2 * np.pi * _PITCH_HZ * times) * on
            soundfile.write(partial, wave, _RATE, format="WAV")
        return path

    def clip(self, folder: Path, profile: InputProfile) -> Path:
        path = folder / f"{digest(self, self.flash, self.beeps, profile)}.mp4"
        if path.exists():
            return path
        width, height = size = profile.size_for(*_SIZE)
        frames = np.zeros((profile.frames_for(self.length), height, width, 3), np.uint8)
        first = round(self.flash * profile.fps)
        frames[first : first + max(1, len(frames) // 10)] = _COLOURS[self.colour]
        with TemporaryDirectory() as scratch, replacing(path) as partial:
            frames.tofile(rgb := Path(scratch, "frames.rgb"))
            wav = self.sound(Path(scratch))
            arguments = commands.encode_raw(rgb, size, profile.rate, wav, partial, format="mp4")
            run_ffmpeg(arguments, about="the test card", media_s=self.length)
        return path
