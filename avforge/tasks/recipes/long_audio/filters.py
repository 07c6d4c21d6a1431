"""A question must be beyond a model that cannot hear, and plain to one that hears its evidence."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias, TypeVar

from pydantic import Field

from avforge.categories.long_audio import LETTERS, Letter, with_options
from avforge.core.clock import Seconds, Span
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.forms import Form
from avforge.tasks.recipes.long_audio.question import Desk, Question
from avforge.tasks.recipes.long_audio.recording import Caption

F = TypeVar("F", bound=Form)
Times: TypeAlias = Annotated[int, Field(ge=0, le=999)]

# Rounding an interval to whole seconds adds less than this of its neighbours.
_ROUNDING: Seconds = 1.0


class Guess(Form):
    answer: Letter


class Finding(Form):
    answer: Letter | None


class Count(Form):
    counts: Annotated[tuple[Times, ...], Field(min_length=1, max_length=1)]


class Counts(Form):
    counts: Annotated[tuple[Times, ...], Field(min_length=4, max_length=4)]


async def refuse_guessable(question: Question, desk: Desk) -> None:
    """A model that favours one letter is right in one rotation of four, so most must succeed."""

    async def guessed(place: int) -> bool:
        posed = with_options(question.text, question.options(place))
        try:
            said = await desk.crew.ask(
                "read", "guess", Guess(answer=LETTERS[place - 1]), question=posed
            )
        except Reject as reject:
            if reject.reason != "abstained":
                raise
            return False
        return said.answer == LETTERS[place]

    hits = await together(map(guessed, _places(desk.settings.guesses, desk)))
    if 2 * sum(hits) > len(hits):
        raise Reject(
            "guessable", f"{question.text!r} is answered unheard, {sum(hits)} of {len(hits)} times"
        )


async def refuse_unsupported(question: Question, desk: Desk) -> None:
    places = _places(desk.settings.listenings, desk)
    picks = await together(
        picked(question, question.evidence, desk, place, assume=True) for place in places
    )
    for pick in picks:
        if pick != question.right:
            found = f"gives {pick!r}" if pick else "does not settle it"
            raise Reject("unsupported", f"{question.text!r}: its evidence {found}")


async def picked(
    question: Question, spans: Sequence[Span], desk: Desk, place: int, *, assume: bool = False
) -> str | None:
    """The option that these spans alone bear out. `assume` is whether a dry run finds the right."""
    options = question.options(place)
    assumed = Finding(answer=LETTERS[place] if assume else None)
    parts = ", ".join(f"{span.start:.0f} to {span.end:.0f} s" for span in spans)
    posed = with_options(question.text, options)
    try:
        said = await _witnessed("listen", assumed, spans, desk, parts=parts, question=posed)
    except Reject as reject:
        if reject.reason != "abstained":
            raise
        return None
    return options[LETTERS.index(said.answer)] if said and said.answer else None


async def counted(
    events: Sequence[str], span: Span, desk: Desk, assume: Sequence[int]
) -> tuple[int, ...]:
    """Of one event, or of four. The model is told nothing of what the writer expects."""
    assumed: Count | Counts = (Counts if events[1:] else Count)(counts=tuple(assume))
    said = await _witnessed("count", assumed, [span], desk, insist=True, events=events)
    return said.counts if said else (0,) * len(events)


async def _witnessed(
    stage: str,
    assume: F,
    spans: Sequence[Span],
    desk: Desk,
    *,
    insist: bool = False,
    **values: object,
) -> F | None:
    """Without an omni model, the transcript is read. None if there is nothing to read."""
    crew = desk.crew
    if crew.listens:
        values |= {"transcript": "", "turns": _turns(spans, desk)}
        return await crew.ask("listen", stage, assume, spans, insist=insist, **values)
    if not (lines := [str(line) for span in spans for line in _lines(span, desk)]):
        return None
    values |= {"transcript": "\n".join(lines), "turns": ""}
    return await crew.ask("read", stage, assume, insist=insist, **values)


def _lines(span: Span, desk: Desk) -> list[Caption]:
    near = (c for clip in desk.recording.clips if clip.span.overlaps(span) for c in clip.captions)
    return [c for c in near if c.span.within(span).length > min(_ROUNDING, c.span.length / 2)]


def _turns(spans: Sequence[Span], desk: Desk) -> str:
    """An excerpt alone cannot tell which number a speaker has."""
    notes, offset = [], 0.0
    for span in spans:
        for turn in desk.recording.turns:
            if turn.span.overlaps(span):
                held = turn.span.within(span)
                start, end = (offset + time - span.start for time in (held.start, held.end))
                notes.append(f"Speaker {turn.speaker} from {start:.1f} to {end:.1f}")
        offset += span.length
    return "; ".join(notes)


def _places(count: int, desk: Desk) -> list[int]:
    return desk.rng.sample(range(len(LETTERS)), count)
