"""Wrong options, chosen so that neither length nor spacing marks the right one."""

import math
import random
from collections.abc import Sequence
from itertools import combinations
from typing import Annotated

from pydantic import Field

from avforge.core.clock import Span
from avforge.core.errors import Reject
from avforge.core.forms import Form, Words
from avforge.core.labels import canonical
from avforge.tasks.recipes.long_audio.recording import Caption, Recording
from avforge.tasks.recipes.long_audio.settings import LongAudioSettings

WRONG = 3

# Added to lengths before they are compared: `sad` beside `cheerful` tells nothing.
_LENGTH_CUSHION = 8
_SHORTEST_INTERVAL_S = 3
_INTERVAL_MARGIN_S = 2
_RANDOM_STARTS = 200


class Choices(Form):
    answer: Words
    distractors: Annotated[tuple[Words, ...], Field(min_length=WRONG, max_length=12)]


def distractors(
    said: Choices, rng: random.Random, settings: LongAudioSettings
) -> tuple[tuple[str, ...], tuple[str, int]]:
    """Three of the writer's, and the right option's rank in length among the four.

    Writers make the right option the longest. So a rank is drawn, and met as nearly as can be.
    """
    distinct = {canonical(option): option for option in said.distractors}
    distinct.pop(canonical(said.answer), None)
    if len(offered := list(distinct.values())) < WRONG:
        raise Reject("same_options", f"{said.distractors} are not three wrong options")
    # A guesser breaks ties by chance, so the rank does too.
    size = {option: len(option) + rng.random() for option in (said.answer, *offered)}
    wanted = rng.randrange(WRONG + 1)

    def rank(trio: Sequence[str]) -> int:
        return sum(size[option] < size[said.answer] for option in trio)

    def stands_out(trio: Sequence[str]) -> bool:
        own, *others = (len(option) + _LENGTH_CUSHION for option in (said.answer, *trio))
        return max(own / max(others), min(others) / own) > settings.max_length_ratio

    trio = offered[:WRONG]
    if settings.balance:
        trios = [each for each in combinations(offered, WRONG) if not stands_out(each)]
        if not trios:
            raise Reject("length_marks_answer", f"{said.answer!r} stands out from {offered}")
        trio = list(min(trios, key=lambda each: abs(rank(each) - wanted)))
    rng.shuffle(trio)
    return tuple(trio), ("length", rank(trio))


def intervals(cited: Caption, recording: Recording, rng: random.Random) -> list[Span]:
    """Four in whole seconds, with the right one first.

    The others are as long, and are drawn as it was: a clip, and a line of the same kind in it.
    """
    end = math.floor(recording.duration)
    length = max(_SHORTEST_INTERVAL_S, math.ceil(cited.span.end) - math.floor(cited.span.start))
    every = [caption for clip in recording.clips for caption in clip.captions]
    alike = [caption.span for caption in every if canonical(caption.text) == canonical(cited.text)]
    unknown = [clip.span for clip in recording.clips if clip.gap]
    kin = [[c for c in clip.captions if c.kind == cited.kind] for clip in recording.clips]
    starts = [rng.choice(lines).span.start for lines in rng.sample(kin, len(kin)) if lines]
    starts += [rng.uniform(0, end) for _ in range(_RANDOM_STARTS)]

    def from_(time: float) -> Span:
        start = max(0, min(math.floor(time), end - length))
        return Span(start, min(start + length, end))

    chosen = [from_(cited.span.start)]
    for span in map(from_, starts):
        room = span.widened(_INTERVAL_MARGIN_S)
        if not any(room.overlaps(taken) for taken in (*chosen, *alike, *unknown)):
            chosen.append(span)
        if len(chosen) > WRONG:
            return chosen
    raise Reject("no_distractors", f"there are no three intervals without {cited.text!r}")
