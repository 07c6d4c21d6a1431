"""Questions about one clip: temporal, semantic, acoustic and paralinguistic."""

from collections import Counter
from collections.abc import Callable

from pydantic import PositiveInt

from avforge.core.clock import Span
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.forms import Form, Wording, Words
from avforge.core.labels import words
from avforge.tasks.recipes.long_audio.filters import (
    counted,
    picked,
    refuse_guessable,
    refuse_unsupported,
)
from avforge.tasks.recipes.long_audio.options import Choices, distractors, intervals
from avforge.tasks.recipes.long_audio.question import Desk, Question
from avforge.tasks.recipes.long_audio.recording import Caption, Clip, Loudness, Pitch
from avforge.tasks.recipes.long_audio.voices import loudness_holds, pitch_holds
from avforge.tasks.recipes.long_audio.wording import refuse_sweeping, vetted


class Event(Form):
    line: PositiveInt
    event: Wording


class Written(Choices):
    question: Words


class WrittenOfVoice(Written):
    pitch: Pitch | None
    loudness: Loudness | None


async def temporal(desk: Desk) -> Question:
    """The writer only names an event. The intervals are ours, and each is listened to."""
    clip = _clip_with(lambda _: True, "captions", desk)
    said = await desk.write("pick_event", Event(line=1, event=desk.unasked(1)[0]), [clip])
    if said.line > len(clip.captions):
        raise Reject("invalid_reply", f"clip {clip.number} has no line {said.line}")
    refuse_sweeping(said.event, desk)
    spans = intervals(clip.captions[said.line - 1], desk.recording, desk.rng)
    right, *wrong = (f"[{span.start}, {span.end}]" for span in spans)
    text = desk.worded("temporal", event=said.event)
    evidence = Span(float(spans[0].start), float(spans[0].end))
    question = vetted(Question(text, right, tuple(wrong), (evidence,), said.event), desk)
    await refuse_guessable(question, desk)

    heard = spans if desk.settings.refuse_giveaways else spans[:1]
    counts = await together(counted([said.event], s, desk, [int(s == spans[0])]) for s in heard)
    if counts[0] == (0,):
        raise Reject("unsupported", f"{said.event!r} is not heard in {right}")
    for option, [count] in zip(wrong, counts[1:], strict=False):
        if count:
            raise Reject("two_answers", f"{said.event!r} is heard in {option} as in {right}")
    return question


async def semantic(desk: Desk) -> Question:
    return await _of_content(_clip_with(lambda c: c.kind == "voice", "speech", desk), desk)


async def acoustic(desk: Desk) -> Question:
    return await _of_content(_clip_with(lambda c: c.kind != "voice", "sound or music", desk), desk)


async def paralinguistic(desk: Desk) -> Question:
    clip = _clip_with(lambda caption: bool(caption.traits), "voice that is described", desk)
    lines = [(n, c, aspect) for n, c in enumerate(clip.captions, 1) for aspect in c.traits]
    line, voice, aspect = desk.rng.choice(lines)
    assumed = WrittenOfVoice(**unasked(desk).model_dump(), pitch=voice.pitch, loudness=None)
    said = await desk.write("write", assumed, [clip], line=line, aspect=aspect)
    # Where the writer does not repeat its claim, the caption's is the one that it drew on.
    pitch = said.pitch or (voice.pitch if aspect == "pitch" else None)
    loudness = said.loudness or (voice.loudness if aspect == "loudness" else None)
    norm, settings = desk.recording.norm, desk.settings
    if not pitch_holds(pitch, voice, norm, settings):
        measure = f"{voice.pitch_hz:g} Hz" if voice.pitch_hz else "no pitch"
        raise Reject("contradicts_signal", f"a voice with {measure} is called {pitch}")
    if not loudness_holds(loudness, voice, norm, settings):
        measure = f"{voice.loudness_db} dB, among others at {norm.loudness_db} dB,"
        raise Reject("contradicts_signal", f"a voice at {measure} is called {loudness}")
    return await _filtered(written(said, [clip], desk, aspect), clip, desk)


def unasked(desk: Desk) -> Written:
    question, answer, *wrong = desk.unasked(5)
    return Written(question=question, answer=answer, distractors=tuple(wrong))


def written(said: Written, clips: list[Clip], desk: Desk, aspect: str | None = None) -> Question:
    refuse_sweeping(said.question, desk)
    wrong, tell = distractors(said, desk.rng, desk.settings)
    evidence, gist = tuple(clip.span for clip in clips), f"{said.question} {said.answer}"
    return vetted(Question(said.question, said.answer, wrong, evidence, gist, aspect, tell), desk)


async def _of_content(clip: Clip, desk: Desk) -> Question:
    said = await desk.write("write", unasked(desk), [clip])
    return await _filtered(written(said, [clip], desk), clip, desk)


async def _filtered(question: Question, clip: Clip, desk: Desk) -> Question:
    await refuse_guessable(question, desk)
    await refuse_unsupported(question, desk)
    if desk.settings.refuse_giveaways and (rival := _rival(question, clip, desk)):
        pick = await picked(question, [rival.span], desk, desk.rng.randrange(4))
        if pick in question.wrong:
            raise Reject("two_answers", f"{question.text!r}: clip {rival.number} gives {pick!r}")
    return question


def _clip_with(fits: Callable[[Caption], bool], what: str, desk: Desk) -> Clip:
    if clips := [clip for clip in desk.nearby if any(map(fits, clip.captions))]:
        return desk.rng.choice(clips)
    stretch = desk.slot.stretch
    raise Reject("nothing_to_ask", f"there is no {what} from {stretch.start} to {stretch.end} s")


def _rival(question: Question, own: Clip, desk: Desk) -> Clip | None:
    """The other clip that best fits the question with a wrong option. Rare words weigh most."""
    asked = set(words(" ".join([question.text, *question.wrong])))
    shared = [
        (clip, sorted(asked.intersection(word for c in clip.captions for word in words(c.text))))
        for clip in desk.recording.clips
        if clip.number != own.number
    ]
    spread = Counter(word for _, found in shared for word in found)
    scores = [(sum(1 / spread[word] for word in found), clip) for clip, found in shared if found]
    return max(scores, key=lambda each: each[0])[1] if scores else None
