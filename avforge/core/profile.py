"""How a timeline is encoded."""

import math
from fractions import Fraction
from functools import cache
from typing import Literal

from pydantic import Field

from avforge.core.clock import Seconds, frames_ceil, seconds_at
from avforge.core.schema import Section


class Profile(Section):
    max_height: int = Field(default=720, ge=16)
    crf: int = Field(default=20, ge=1, le=51)
    preset: Literal[
        "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower"
    ] = "veryfast"
    audio_kbps: int = Field(default=128, ge=32, le=512)
    encoder: Literal["x264", "nvenc"] = "x264"
    splice: bool = True
    """False encodes every clip whole."""

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """Never larger than the source, and even, as 4:2:0 chroma needs."""
        scale = min(1.0, self.max_height / height)
        return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)


class InputProfile(Profile):
    """What a model is shown. The defaults fill most of Qwen3-Omni's 32,768 tokens."""

    fps: float = Field(default=2.0, ge=0.1, lt=30)
    """From 30 on, vLLM's loader drops frames."""
    max_pixels: int = Field(default=640 * 352, ge=32 * 32)
    window_s: float = Field(default=120.0, ge=4, le=600)
    """The longest input. vLLM decodes no more than 600 s of sound."""
    crf: int = Field(default=26, ge=1, le=51)
    audio_kbps: int = Field(default=96, ge=32, le=512)

    @property
    def rate(self) -> Fraction:
        return _rate_of(self.fps)

    def frames_for(self, duration: Seconds) -> int:
        """Even, since Qwen reads frames in pairs, and four or more, as vLLM's loader needs."""
        return max(4, -(-frames_ceil(duration, self.rate) // 2) * 2)

    def sampled(self, frames: int, rate: Fraction) -> list[int]:
        """Which of a clip's frames are shown: as ffmpeg's `fps` picks them, with the last held."""
        step, count = rate / self.rate, self.frames_for(seconds_at(frames, rate))
        return [min(frames, math.ceil((2 * n + 1) * step / 2)) - 1 for n in range(count)]

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        scale = min(1.0, math.sqrt(self.max_pixels / (width * height)))
        return super().size_for(max(2, round(width * scale)), max(2, round(height * scale)))


@cache
def _rate_of(fps: float) -> Fraction:
    return Fraction(fps).limit_denominator(1001)
