"""What calls cost, as counted by a server or estimated beforehand."""

from dataclasses import dataclass

from avforge.core.clock import Seconds
from avforge.core.effects import Ask
from avforge.core.profile import InputProfile
from avforge.core.timeline import Timeline

# Qwen3-Omni's rates.
_TOKENS_PER_SOUND_S = 13
_PIXELS_PER_TOKEN = 32 * 32
_PAIR_TOKENS = 128, 768
_BYTES_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Cost:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: Seconds = 0.0
    """Summed over calls, which overlap."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            round(self.seconds + other.seconds, 3),
        )


def clip_tokens(duration: Seconds, profile: InputProfile) -> int:
    """At most: a source smaller than the profile takes fewer."""
    least, most = _PAIR_TOKENS
    pair = min(max(profile.max_pixels // _PIXELS_PER_TOKEN, least), most)
    return profile.frames_for(duration) // 2 * pair + round(duration * _TOKENS_PER_SOUND_S)


def prompt_tokens(ask: Ask, profile: InputProfile) -> int:
    text = len(ask.prompt.encode()) // _BYTES_PER_TOKEN
    if isinstance(ask.shown, Timeline):
        return text + clip_tokens(ask.shown.duration, profile)
    return text + (round(ask.shown.duration * _TOKENS_PER_SOUND_S) if ask.shown else 0)
