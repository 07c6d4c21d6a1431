"""One clip's caption and transcript, in seconds of the recording."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Self

from pydantic import model_validator

from avforge.core.clock import Seconds, Span
from avforge.core.effects import Soundtrack, together
from avforge.core.errors import Reject
from avforge.core.forms import ClipTime, Form
from avforge.core.measurements import Turn
from avforge.core.source import Language
from avforge.tasks.recipes.long_audio.crew import Crew
from avforge.tasks.recipes.long_audio.recording import (
    Caption,
    Clip,
    Kind,
    Voicing,
    joined_words,
)
from avforge.tasks.recipes.panel import UNASKED

# With this much detected speech, a caption of nothing is a failure and no finding.
_SURE_SPEECH: Seconds = 5.0
_UTTERANCE_PAUSE: Seconds = 1.5
_UTTERANCE_MARGIN: Seconds = 0.2
_SHORTEST_UTTERANCE: Seconds = 0.3


@dataclass(frozen=True)
class Entry:
    start: ClipTime
    end: ClipTime
    text: str

    def __post_init__(self) -> None:
        if self.end < self.start:
            raise ValueError(f"nothing lasts from {self.start:g} to {self.end:g} s")


@dataclass(frozen=True)
class Voice(Voicing, Entry):
    pass


class Heard(Form):
    voices: tuple[Voice, ...]
    sounds: tuple[Entry, ...]
    music: tuple[Entry, ...]


class HeardSomething(Heard):
    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.voices or self.sounds or self.music):
            raise Reject("empty_reply", "the caption is empty, and the clip holds speech")
        return self


async def captioned(clip: Clip, crew: Crew, turns: Sequence[Turn]) -> Clip:
    """A clip that the model keeps failing on becomes a gap."""
    form = HeardSomething if _speaks(clip) else Heard
    voice = Voice(start=0, end=clip.span.length / 2, text=UNASKED, emotion=UNASKED)
    assumed = form(voices=(voice,), sounds=(Entry(start=0, end=0, text=UNASKED),), music=())
    duration = round(clip.span.length, 1)
    try:
        said = await crew.ask(
            "listen", "caption", assumed, [clip.span], insist=True, duration=duration
        )
    except Reject as reject:
        return replace(clip, gap=f"{reject.reason}: {reject.detail}")
    entries: dict[Kind, Sequence[Entry]] = {
        "voice": said.voices,
        "sound": said.sounds,
        "music": said.music,
    }
    captions = [_placed(kind, e, clip.span) for kind in entries for e in entries[kind] if e.text]
    return replace(clip, captions=_named(sorted(captions, key=lambda c: c.span), clip, turns))


async def transcribed(
    clip: Clip, crew: Crew, turns: Sequence[Turn], longest: Seconds, language: Language | None
) -> Clip:
    """Only speech is sent, since Whisper makes up words for silence and music."""
    spans = list(utterances(clip, longest))
    sounds = (Soundtrack(crew.source, (span,)) for span in spans)
    texts = await together(crew.effects.transcribe(s, language, assume=UNASKED) for s in sounds)
    lines = [
        Caption("voice", span, words)
        for span, text in zip(spans, texts, strict=True)
        if (words := " ".join(text.split()))
    ]
    clip = replace(clip, transcript=joined_words(lines))
    if crew.listens:
        return clip
    if not lines and _speaks(clip):
        return replace(clip, gap="empty_reply: the transcript is empty, and the clip holds speech")
    return replace(clip, captions=_named(lines, clip, turns))


def utterances(clip: Clip, longest: Seconds) -> Iterator[Span]:
    """The clip's speech, cut in its pauses where it has any. They give a transcript its times."""
    runs: list[Span] = []
    for span in clip.speech:
        near = runs and span.start - runs[-1].end <= _UTTERANCE_PAUSE
        if near and span.end - runs[-1].start <= longest:
            runs[-1] = Span(runs[-1].start, span.end)
        else:
            runs.append(span)
    middles = [(one.end + other.start) / 2 for one, other in pairwise(runs)]
    for run, room in zip(runs, pairwise([clip.span.start, *middles, clip.span.end]), strict=False):
        if run.length >= _SHORTEST_UTTERANCE:
            whole = run.widened(_UTTERANCE_MARGIN).within(Span(*room))
            count = math.ceil(run.length / longest)
            edges = (round(whole.start + whole.length * n / count, 3) for n in range(count + 1))
            yield from (Span(start, end) for start, end in pairwise(edges))


def _speaks(clip: Clip) -> bool:
    return sum(span.length for span in clip.speech) >= _SURE_SPEECH


def _placed(kind: Kind, entry: Entry, clip: Span) -> Caption:
    start, end = (min(round(clip.start + time, 3), clip.end) for time in (entry.start, entry.end))
    traits = {each.name: getattr(entry, each.name, None) for each in fields(Voicing)}
    return Caption(kind, Span(start, end), " ".join(entry.text.split()), **traits)


def _named(captions: Sequence[Caption], clip: Clip, turns: Sequence[Turn]) -> tuple[Caption, ...]:
    """A captioner's `A` is someone else in each clip, so no name of its own occurs in two."""
    near = [turn for turn in turns if turn.span.overlaps(clip.span)]
    local: dict[str, str] = {}

    def speaker(caption: Caption) -> str | None:
        talk: Counter[int] = Counter()
        for turn in near:
            talk[turn.speaker] += max(0, round(1000 * turn.span.within(caption.span).length))
        for number, milliseconds in talk.most_common(1):
            # A line that two people share belongs to neither.
            if 3 * milliseconds > 2 * talk.total():
                return f"Speaker {number}"
        name = f"voice {clip.number}.{len(local) + 1}"
        return local.setdefault(caption.speaker, name) if caption.speaker else None

    return tuple(replace(c, speaker=speaker(c)) if c.kind == "voice" else c for c in captions)
