"""Questions over clips that lie far apart: a path is found in the summary, and then retrieved."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from pydantic import NonNegativeInt

from avforge.core.clock import Span
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.forms import Form, Wording, Words
from avforge.tasks.recipes.long_audio.filters import (
    counted,
    picked,
    refuse_guessable,
    refuse_unsupported,
)
from avforge.tasks.recipes.long_audio.options import Choices, distractors
from avforge.tasks.recipes.long_audio.question import Desk, Question
from avforge.tasks.recipes.long_audio.recording import Clip
from avforge.tasks.recipes.long_audio.single_hop import unasked, written
from avforge.tasks.recipes.long_audio.wording import vetted

_ASPECTS = "count", "first", "never"
_LEAST_HOPS = 2


class Path(Form):
    clips: tuple[NonNegativeInt, ...]
    idea: Words


class Tally(Form):
    event: Wording
    count: NonNegativeInt


async def causal(desk: Desk) -> Question:
    clips, idea = await _path(desk)
    question = written(await desk.write("write", unasked(desk), clips, idea=idea), clips, desk)
    await refuse_guessable(question, desk)
    await refuse_unsupported(question, desk)
    if desk.settings.need_every_hop:
        rests = [[clip.span for clip in clips if clip is not gone] for gone in clips]
        picks = await together(picked(question, r, desk, desk.rng.randrange(4)) for r in rests)
        for gone, pick in zip(clips, picks, strict=True):
            if pick == question.right:
                raise Reject("spare_hop", f"{question.text!r} is answered without {gone.number}")
    return question


async def tracking(desk: Desk) -> Question:
    if gaps := [clip for clip in desk.recording.clips if clip.gap]:
        raise Reject("caption_gap", f"anything may happen in clip {gaps[0].number}: {gaps[0].gap}")
    aspect = _ASPECTS[desk.slot.number % len(_ASPECTS)]
    return await (_how_many(desk) if aspect == "count" else _which(aspect, desk))


async def _how_many(desk: Desk) -> Question:
    wanted = _LEAST_HOPS + desk.rng.randrange(4)
    clips, idea = await _path(desk, "count", wanted)
    assumed = Tally(event=desk.unasked(1)[0], count=wanted)
    said = await desk.write("track", assumed, clips, aspect="count", idea=idea)
    if said.count < _LEAST_HOPS:
        raise Reject("too_few_hops", f"{said.event!r} occurs {said.count} times")
    # Options are 2 to 5, or 6 to 9, and so on. Any placed around the count would point at it.
    rank = (said.count - _LEAST_HOPS) % 4
    wrong = [str(said.count - rank + step) for step in range(4) if step != rank]
    desk.rng.shuffle(wrong)
    text, spans = desk.worded("count", event=said.event), tuple(clip.span for clip in clips)
    question = Question(
        text, str(said.count), tuple(wrong), spans, said.event, "count", ("count", rank)
    )
    await refuse_guessable(question := vetted(question, desk), desk)
    if not desk.settings.check_every_clip:
        await refuse_unsupported(question, desk)
        return question
    expected = {clips[0].number: [1], clips[-1].number: [said.count - 1]}
    [found] = await _census([said.event], expected, desk)
    if len(found) != said.count:
        raise Reject("miscounted", f"{said.event!r} is heard {len(found)} times, not {said.count}")
    # In neighbouring clips it may be one occurrence that a cut runs through.
    return replace(question, evidence=_hops(found, desk))


async def _which(aspect: str, desk: Desk) -> Question:
    clips, idea = await _path(desk, aspect)
    answer, *others = desk.unasked(4)
    assumed = Choices(answer=answer, distractors=tuple(others))
    said = await desk.write("track", assumed, clips, aspect=aspect, idea=idea)
    wrong, tell = distractors(said, desk.rng, desk.settings)
    spans = tuple(clip.span for clip in clips)
    question = Question(desk.worded(aspect), said.answer, wrong, spans, said.answer, aspect, tell)
    await refuse_guessable(question := vetted(question, desk), desk)
    if not desk.settings.check_every_clip:
        await refuse_unsupported(question, desk)
        return question

    # The order in which the model reads them must not tell it which is special.
    events = sorted(question.options(0))
    early = said.answer if aspect == "first" else wrong[0]
    expected = {
        clips[0].number: [int(event == early) for event in events],
        clips[-1].number: [int(event in wrong) for event in events],
    }
    found = dict(zip(events, await _census(events, expected, desk), strict=True))
    firsts = {event: clips[0] for event, clips in found.items() if clips}
    for event in events:
        if event not in firsts and (aspect, event) != ("never", said.answer):
            reason = "two_answers" if aspect == "never" else "unsupported"
            raise Reject(reason, f"{event!r} is heard in no clip")
    if aspect == "never" and said.answer in firsts:
        raise Reject("unsupported", f"{said.answer!r} is in clip {firsts[said.answer].number}")
    for event in wrong if aspect == "first" else ():
        if firsts[event].number <= firsts[said.answer].number:
            raise Reject("unsupported", f"{said.answer!r} is not heard before {event!r}")
    return replace(question, evidence=_hops(list(firsts.values()), desk))


async def _path(desk: Desk, aspect: str | None = None, times: int = 0) -> tuple[list[Clip], str]:
    settings, every, near = desk.settings, desk.recording.clips, desk.nearby
    said = await desk.write(
        "find_path",
        Path(clips=(0, len(every) - 1), idea=desk.unasked(1)[0]),
        aspect=aspect,
        times=times,
        hops=(_LEAST_HOPS, settings.max_hops),
        apart=max(2, math.ceil(settings.hop_span_s / settings.clip_s[0])),
        near=(near[0].number, near[-1].number),
    )
    numbers = sorted(set(said.clips))
    if unknown := [n for n in numbers if n >= len(every) or not every[n].captions]:
        raise Reject("unsupported", f"the path leads to clip {unknown[0]}, which has no caption")
    if len(numbers) > settings.max_hops:
        raise Reject("too_many_hops", f"the path has the clips {numbers}")
    _hops(clips := [every[number] for number in numbers], desk)
    return clips, said.idea


def _hops(clips: Sequence[Clip], desk: Desk) -> tuple[Span, ...]:
    numbers = sorted({clip.number for clip in clips})
    if len(numbers) < _LEAST_HOPS:
        raise Reject("too_few_hops", f"the evidence is in the clips {numbers}")
    spans = tuple(desk.recording.clips[number].span for number in numbers)
    neighbours = any(later - earlier == 1 for earlier, later in pairwise(numbers))
    if neighbours or spans[-1].start - spans[0].start < desk.settings.hop_span_s:
        raise Reject("hops_too_close", f"the evidence is in the clips {numbers}")
    return spans


async def _census(
    events: Sequence[str], assume: dict[int, list[int]], desk: Desk
) -> list[list[Clip]]:
    """For each event, the clip of every occurrence. Captions miss things, so each is heard anew."""
    clips, none = desk.recording.clips, [0] * len(events)
    rows = await together(counted(events, c.span, desk, assume.get(c.number, none)) for c in clips)
    return [
        [clip for clip, counts in zip(clips, rows, strict=True) for _ in range(counts[index])]
        for index in range(len(events))
    ]
