"""Users have paid for the replies under these keys. No change of ours may move one."""

from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Literal

import pytest
from pydantic import Field, create_model

from avforge.core.clock import Span
from avforge.core.effects import Soundtrack, View
from avforge.core.endpoint import ModelEntry
from avforge.core.footage import MediaRef
from avforge.core.forms import Form, Interval
from avforge.core.profile import InputProfile
from avforge.core.timeline import Piece, Timeline
from avforge.models.keys import reply_key
from avforge.models.schemas import bare, schema_of

ENTRY = ModelEntry(model="Qwen/Qwen3-Omni", extra_body={"top_k": 1})
REF = MediaRef("ave/v1", "0123")
CLIP = Timeline(REF, Fraction(30000, 1001), (Piece(REF, 5, 10),), (Piece(REF, 8008, 16016),))
VIEW = View(REF, Span(0.0, 4.5), 4.5, InputProfile())
FIELDS = {
    "verdict": (Literal["yes", "no"], ...),
    "spans": (Annotated[tuple[Interval, ...], Field(max_length=3)], ()),
    "count": (Annotated[int, Field(ge=0)] | None, None),
}


def form(name="Judged", doc=None, **fields):
    return create_model(name, __base__=Form, __doc__=doc, **FIELDS | fields)


@pytest.mark.parametrize(
    ("asked", "shown", "key"),
    [
        (None, None, "1a8c9914b1bea85028e799a0"),
        (form(), None, "ff55b463bf0359322e1b0c93"),
        (form(), CLIP, "8a7b76701cfbb5b92c61cc14"),
        (form(), Soundtrack(REF, (Span(1.0, 2.5),)), "bf3ee2ddc606abecba986387"),
        (None, VIEW, "1e8c2f9a3bc9f50ac3d1ccc7"),
        (None, replace(VIEW, picture=None), "4a31f2f475ae7888e665193d"),
    ],
)
def test_keys_are_as_they_were(asked, shown, key):
    assert reply_key(ENTRY, "When does the 钟 ring?", asked, shown) == key


@pytest.mark.parametrize(
    "same",
    [
        form("Renamed", "Now with a docstring."),
        form(verdict=(Literal["no", "yes"], Field(description="Whether.", examples=["no"]))),
        form(count=(None | Annotated[int, Field(ge=0.0, title="How many")], 3)),
        form(spans=(Annotated[list[Interval], Field(max_length=3)], [])),
    ],
)
def test_what_does_not_constrain_a_reply_is_no_part_of_its_key(same):
    assert reply_key(ENTRY, "", same, None) == reply_key(ENTRY, "", form(), None)


@pytest.mark.parametrize(
    "other",
    [
        form(verdict=(Literal["yes", "no", "maybe"], ...)),
        form(verdict=(Literal["yes", "no"], "no")),
        form(spans=(Annotated[tuple[Interval, ...], Field(max_length=4)], ())),
        form(spans=(Annotated[tuple[float, ...], Field(max_length=3)], ())),
        form(count=(Annotated[int, Field(gt=0)] | None, None)),
        form(count=(Annotated[int, Field(ge=0)], 0)),
        form(description=(str, "")),
        create_model("Judged", __base__=Form, **dict(reversed(FIELDS.items()))),
    ],
)
def test_what_constrains_a_reply_is(other):
    assert reply_key(ENTRY, "", other, None) != reply_key(ENTRY, "", form(), None)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"const": "a", "type": "string"}, {"type": "string", "enum": ["a"], "const": "a"}),
        ({"allOf": [{"$ref": "#/$defs/Count"}], "default": 1}, {"type": "integer"}),
        ({"type": "object", "additionalProperties": True}, {"type": "object"}),
    ],
)
def test_the_spellings_of_pydantics_versions_are_one(one, other):
    definitions = {"Count": {"type": "integer", "title": "Count"}}
    assert list(bare(one, definitions).items()) == list(bare(other, definitions).items())


def test_a_server_is_given_every_constraint():
    times = {"start": {"type": "number"}, "end": {"type": "number"}}
    span = {"type": "object", "properties": times, "required": ["end", "start"]}
    assert schema_of(form()) == {
        "type": "object",
        "properties": {
            "unsure": {"type": "boolean"},
            "verdict": {"type": "string", "enum": ["no", "yes"]},
            "spans": {"type": "array", "maxItems": 3, "items": span},
            "count": {"anyOf": [{"type": "integer", "minimum": 0}, {"type": "null"}]},
        },
        "required": ["verdict"],
    }
