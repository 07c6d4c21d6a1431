"""How a timeline is encoded."""

from typing import Literal

from pydantic import Field

from avforge.core.schema import Section


class Profile(Section):
    max_height: int = Field(default=720, ge=16)
    crf: int = Field(default=20, ge=1, le=51)
    preset: Literal[
        "ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower"
    ] = "veryfast"
    audio_kbps: int = Field(default=128, ge=32, le=512)

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """Never larger than the source, and even, as 4:2:0 chroma needs."""
        scale = min(1.0, self.max_height / height)
        return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)
