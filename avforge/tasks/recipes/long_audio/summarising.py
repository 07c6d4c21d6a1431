"""The holistic caption, which is reduced in stages when the captions outgrow a context."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from avforge.core.clock import Span
from avforge.core.effects import together
from avforge.core.forms import Form, Words
from avforge.tasks.recipes.long_audio.crew import Crew
from avforge.tasks.recipes.long_audio.recording import Clip
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings
from avforge.tasks.recipes.panel import UNASKED

# Captions are full of numbers, so they take more tokens than prose. A Chinese character is 3 bytes.
_BYTES_PER_TOKEN = 2.5
_TOKENS_PER_SOUND_S = 13
# The rest of the context is for the instructions and the reply.
_CONTEXT_SHARE = 0.6


class Summary(Form):
    summary: Words


@dataclass(frozen=True, slots=True)
class _Part:
    span: Span
    text: str

    @property
    def tokens(self) -> float:
        return len(self.text.encode()) / _BYTES_PER_TOKEN


async def summary_of(
    clips: Sequence[Clip], crew: Crew, context: int, settings: LongAudioSettings, *, diarized: bool
) -> str:
    """`context` is the model's, in tokens."""
    room = _CONTEXT_SHARE * context
    # As long as a real one and as particular, so that a dry run counts the writer's calls.
    assumed = Summary(summary=f"{UNASKED} {crew.source.id}{' word' * settings.summary_words}")

    async def summarised(parts: Sequence[_Part], merging: bool) -> _Part:
        span = Span(parts[0].span.start, parts[-1].span.end)
        tokens = sum(part.tokens for part in parts) + _TOKENS_PER_SOUND_S * span.length
        fits = span.length <= settings.holistic_audio_s and tokens <= room
        said = await crew.ask(
            "summarise",
            "summarise",
            assumed,
            [span] if fits and crew.role("summarise") == "holistic" else [],
            insist=True,
            parts="\n\n".join(part.text for part in parts),
            merging=merging,
            words=settings.summary_words,
            diarized=diarized,
        )
        return _Part(span, said.summary)

    parts = [_Part(clip.span, str(clip)) for clip in clips]
    parts = await together(summarised(batch, False) for batch in _batches(parts, room))
    while len(parts) > 1:
        parts = await together(summarised(batch, True) for batch in _batches(parts, room))
    return parts[0].text


def _batches(parts: Sequence[_Part], room: float) -> Iterator[list[_Part]]:
    """Of like size, so that no stretch weighs more. Each takes two or more, so the stages end."""
    total = sum(part.tokens for part in parts)
    even = total / math.ceil(total / room)
    batch: list[_Part] = []
    size = 0.0
    for part in parts:
        if len(batch) > 1 and (size >= even or size + part.tokens > room):
            yield batch
            batch, size = [], 0.0
        batch.append(part)
        size += part.tokens
    yield batch
