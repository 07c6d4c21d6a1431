"""Whatever a model says is an answer, or is refused in our own words."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avforge.categories import CATEGORIES
from avforge.core.errors import Reject
from avforge.core.forms import Form, Interval, Wording
from avforge.core.hashing import digest
from avforge.core.state import Reply
from avforge.models.parsing import parse
from avforge.scoring.choices import chosen
from avforge.scoring.parsing import Invalid
from tests.limits.mutations import TEXTS, altered, spliced
from tests.scoring.releases import made_up

PHRASES = (*TEXTS, "<think>", "</think>", "```", "answer", " or ", "B", "(C)", "\u9009", "not ")
ROWS, _ = made_up(1)


class Event(Form):
    label: Wording
    when: Interval


def said(answer):
    return spliced(json.dumps(answer), PHRASES) | altered(answer).map(json.dumps)


def reply(text):
    return Reply(stage="s", model="m", prompt="p", text=text, max_tokens=1)


@given(said({"unsure": False, "label": "a dog", "when": {"start": 1, "end": 2.5}}))
def test_a_form(text):
    with suppress(Reject):
        event = parse(reply(text), Event, 10.0)
        assert 0 <= event.when.start < event.when.end <= 10
        assert event.label and digest(event.label)


@given(st.data())
def test_a_scored_response(data):
    row = data.draw(st.sampled_from(ROWS))
    category = CATEGORIES.get(row["category"])
    prediction, fault = category.interpret(data.draw(said(row["answer"])), row)
    assert (prediction is None) == bool(fault)
    [grades] = category.grade_all([category.decode(json.dumps(row["answer"]))], [prediction])
    assert 0 <= grades[category.metrics.index(category.primary)] <= 1


@given(
    spliced("The answer is B. A dog", PHRASES) | st.text(),
    st.lists(spliced("A dog", PHRASES), min_size=4, max_size=4),
)
def test_a_choice(text, options):
    with suppress(Invalid):
        assert chosen(text, options) in list("ABCD")


@pytest.mark.parametrize("loop", ["{", '{"', '{"a":', "!", "\u0301\u0316"])
def test_a_model_that_loops_is_answered(loop):
    """Each takes minutes if a parser's time grows with the square of the length."""
    text = loop * (240_000 // len(loop))
    with pytest.raises(Invalid):
        chosen(text, ("dog", "cat"))
    with pytest.raises(Reject):
        parse(reply(text), Event)
    said = {"label": f"{text[:150_000]}a", "when": {"start": 1, "end": 2}}
    assert parse(reply(json.dumps(said, ensure_ascii=False)), Event).when.end == 2
