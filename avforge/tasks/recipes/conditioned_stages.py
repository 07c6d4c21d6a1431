"""What models do for conditioned: place and refine the anchor, say what the target is, and ask."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import model_validator

from avforge.categories.conditioned import Relation
from avforge.core.clock import Seconds, Span, hull
from avforge.core.effects import together
from avforge.core.errors import Reject
from avforge.core.footage import Video
from avforge.core.forms import Form, Interval, Wording
from avforge.core.item import Label
from avforge.core.labels import canonical
from avforge.core.schema import Range
from avforge.core.source import Question
from avforge.gates import check_annotated
from avforge.tasks.recipes.agenda import Agenda, Happening, Pairing
from avforge.tasks.recipes.panel import UNASKED, Panel
from avforge.tasks.recipes.verifying import verified

_CONTEXT_S = 3.0


class Placing(Form):
    found: bool
    label: Wording | None
    when: Interval | None

    @model_validator(mode="before")
    @classmethod
    def _placed_if_found(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"label": None, "when": None} if given.get("found") is False else given


class Happens(Form):
    answer: Wording | None


class Screened(Form):
    abstains: bool
    question: Wording | None

    @model_validator(mode="before")
    @classmethod
    def _no_question_of_an_abstention(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"question": None} if given.get("abstains") else given


@dataclass(frozen=True, slots=True)
class Lead:
    """An anchor whose target is chosen only once a model has checked it."""

    anchor: Happening | Question
    relation: Relation
    agenda: Agenda = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Reach:
    target_s: Seconds
    window_s: Range
    clip_s: Seconds
    """How far from the pair a clip can go."""


async def paired(
    panel: Panel, video: Video, lead: Lead, reach: Reach
) -> tuple[Pairing, tuple[Label, ...]]:
    """The pairing among checked happenings, and what the annotations said of the two."""
    given = lead.anchor
    if isinstance(given, Question):
        upstream, given = [Label(given.text)], await _placed(panel, given)
        _refuse_annotated(given, lead.agenda)
    else:
        upstream = [Label.of(given.label, given.span)]
    if (anchor := await _checked(panel, video, given)) is None:
        raise Reject("event_absent", f"the model does not find {given.label!r}")

    # A neighbour is asked about as if it were the anchor, so the two share that call.
    around = lead.agenda.near(anchor.span, reach.target_s + video.source.resolution_s)
    others = [each for each in around if each != given]
    found = await together(_checked(panel, video, each) for each in others)
    origins = {new: old for new, old in zip(found, others, strict=True) if new}
    near = hull([anchor.span, *(each.span for each in origins)])
    far = lead.agenda.near(near, reach.clip_s)
    agenda = Agenda([anchor, *origins, *(e for e in far if e != given and e not in others)])

    if target := _neighbour(anchor, lead.relation, agenda, reach.target_s):
        old = origins.get(target, target)
        upstream.append(Label.of(old.label, old.span))
        target = replace(target, phrase=await _answer(panel, target.span, anchor, target.phrase))
        return Pairing(anchor, lead.relation, target, agenda), tuple(upstream)
    window = _window(anchor.span, lead.relation, panel.footage.span, reach.window_s)
    words = await _answer(panel, window, anchor, None)
    target = Happening(words, words, canonical(words), anchor.sense, window)
    return Pairing(anchor, lead.relation, target, agenda, window=True), tuple(upstream)


async def worded(panel: Panel, pairing: Pairing, kind: str) -> str:
    said = await panel.read(
        "conditioned/write",
        Screened(abstains=False, question=UNASKED),
        anchor=pairing.anchor.phrase,
        relation=pairing.relation,
        kind=kind,
        window_s=round(pairing.target.span.length) if pairing.window else None,
        answer=pairing.target.phrase,
    )
    if said.question is None:
        raise Reject("abstained", f"{pairing.target.phrase!r} is judged to be no answer")
    return said.question


async def _placed(panel: Panel, question: Question) -> Happening:
    views = panel.views(panel.footage.span)
    middle = views[0].span.widened(-0.45 * views[0].span.length)
    first = Placing(found=True, label="(anchor)", when=views[0].interval(middle))
    replies = await together(
        panel.watch(
            "conditioned/place",
            view,
            first if view is views[0] else Placing(found=False, label=None, when=None),
            question=question.text,
            answer=question.answer,
        )
        for view in views
    )
    found = [
        Happening(
            said.label, said.label, canonical(said.label), "both", view.source_span(said.when)
        )
        for view, said in zip(views, replies, strict=True)
        if said.label and said.when
    ]
    if len(found) != 1:
        reason = "anchor_repeats" if found else "event_absent"
        raise Reject(reason, f"the model places {question.text!r} {len(found)} times")
    return found[0]


def _refuse_annotated(placed: Happening, agenda: Agenda) -> None:
    """An annotated event is an anchor already, and would give the same item twice."""
    for each in agenda.near(placed.span, 0):
        if each.span.overlaps(placed.span) and (each.is_a(placed) or placed.is_a(each)):
            raise Reject("same_question", f"the question is about the annotated {each.label!r}")


async def _checked(panel: Panel, video: Video, given: Happening) -> Happening | None:
    span = check_annotated(video, given.span)
    found = await verified(
        panel, "conditioned/verify", given.phrase, span, span.widened(_CONTEXT_S), sense=given.sense
    )
    if found is None:
        return None
    label, span = found
    if label == given.phrase:
        return replace(given, span=span)
    # The annotations put its other occurrences under the old label, so that meaning stays.
    return Happening(label, label, given.meaning, given.sense, span)


def _neighbour(
    anchor: Happening, relation: Relation, agenda: Agenda, reach_s: Seconds
) -> Happening | None:
    nearest = [t for _, t in agenda.neighbours(anchor, [relation], reach_s)]
    return min(nearest, key=lambda each: each.sense != anchor.sense, default=None)


def _window(anchor: Span, relation: Relation, whole: Span, lengths: Range) -> Span:
    """In whole seconds, since the question has to say how long it is."""
    if relation == "during":
        raise Reject("no_target", "nothing that the model confirms lies inside the anchor")
    room = anchor.start - whole.start if relation == "before" else whole.end - anchor.end
    shortest, longest = lengths
    length = min(round(min(max(anchor.length, shortest), longest)), int(room))
    if length < max(1, round(shortest)):
        raise Reject("no_target", f"only {room:.1f} s lies {relation} the anchor")
    if relation == "before":
        return Span(anchor.start - length, anchor.start)
    return Span(anchor.end, anchor.end + length)


async def _answer(panel: Panel, target: Span, anchor: Happening, label: str | None) -> str:
    views = panel.views(target)
    if len(views) > 1:
        raise Reject("too_long_for_model", f"one answer is needed for {target.length:.0f} s")
    assumed = Happens(answer=label or "(target)")
    said = await panel.watch(
        "conditioned/answer", views[0], assumed, label=label, anchor=anchor.phrase
    )
    if said.answer is None:
        raise Reject("no_target", f"the model finds nothing from {target.start:.1f} s on")
    return said.answer
