"""The strict parser: a response's first well-formed JSON value, with no repair."""

import json
import re
from enum import Flag, auto
from functools import cache
from typing import Any

from avforge.core.clock import Seconds, Span
from avforge.core.limits import REPLY_CHARACTERS, REPLY_NESTING

# Past this, a sum of errors could overflow.
MAX_SECONDS = 1e12

# Atomic groups, since Python before 3.11.5 gets possessive repeats of a group wrong.
_STRING = r'(?<![\w\\])"(?>(?:[^"\\\n]|\\.)*)"'
_BRACKETS = re.compile(rf"{_STRING}|[\[\]{{}}]")
# Models often begin with the clip's length: "In this 30-second clip".
_OF_THE_CLIP = r"(?i:[- ]?s(?:ec(?:ond)?s?)?[- ](?:long|clip|video|audio|recording)\b)"
_DECODER = json.JSONDecoder(parse_int=float)


class Invalid(Exception):
    """A response holds no answer that can be scored. The message says why."""


class Bare(Flag):
    """What may be an answer outside brackets. Any other number or quotation is prose."""

    NOTHING = 0
    NUMBER = auto()
    STRING = auto()
    BOOLEAN = auto()


def spoken_part(response: str) -> str:
    """The response without the model's thinking."""
    if len(response) > REPLY_CHARACTERS.most:
        raise Invalid(f"longer than {REPLY_CHARACTERS}")
    # Some chat templates open the thought themselves, so only its end is in the response.
    text = response.rpartition("</think>")[2].partition("<think>")[0].strip()
    if not text:
        raise Invalid("only thinking" if response.strip() else "empty")
    return text


def first_value(text: str, bare: Bare = Bare.NOTHING) -> Any:
    """A malformed value is passed over whole: to take a part of it would be a repair."""
    openings, at = _openings(bare), 0
    while found := openings.search(text, at):
        bracketed = found[0] in "[{"
        at = _closed_at(text, found.start()) if bracketed else found.end()
        if found.lastgroup in ("quotation", "length"):
            continue
        try:
            return _DECODER.decode(text[found.start() : at])
        except ValueError:
            if not bracketed:
                raise Invalid("malformed JSON") from None
    raise Invalid("malformed JSON" if at else "no JSON value")


@cache
def _openings(bare: Bare) -> re.Pattern[str]:
    patterns = [r"[\[{]"]
    if bare:
        patterns.append(_STRING if Bare.STRING in bare else f"(?P<quotation>{_STRING})")
    if Bare.NUMBER in bare:
        # Taken whole, so that `1:05`, `4,2` and `3-5` are not read as 1, 4 and 3.
        number = r"(?<![A-Za-z\d_])[-\u2212]?\.?(?>\d+(?:(?:[.,:/\u2013-]|[eE][+-]?)\d+)*)"
        patterns += f"(?P<length>{number}{_OF_THE_CLIP})", number
    if Bare.BOOLEAN in bare:
        patterns.append(r"\b(?:true|false)\b")
    return re.compile("|".join(patterns))


def _closed_at(text: str, start: int) -> int:
    depth = 0
    for mark in _BRACKETS.finditer(text, start):
        if mark[0] in "[{":
            depth += 1
            if depth > REPLY_NESTING.most:
                raise Invalid(f"nested more than {REPLY_NESTING.most} deep")
        elif mark[0] in "]}":
            depth -= 1
            if not depth:
                return mark.end()
    return len(text)


def as_seconds(value: object) -> Seconds:
    if not isinstance(value, float) or not abs(value) <= MAX_SECONDS:
        raise Invalid("a time is not a finite number")
    return value


def as_span(value: object, prefix: str = "") -> Span:
    """A span outside the clip, or of no length, is valid."""
    span = Span(*(as_seconds(_field(value, prefix + edge)) for edge in ("start", "end")))
    if span.start > span.end:
        raise Invalid("a span ends before it starts")
    return span


def as_text(value: object, key: str) -> str:
    if not isinstance(text := _field(value, key), str):
        raise Invalid(f"`{key}` is not text")
    # JSON can spell half of a surrogate pair, which no file can hold.
    return text.encode(errors="replace").decode()


def _field(value: object, key: str) -> object:
    if not isinstance(value, dict):
        raise Invalid("not a JSON object")
    if key not in value:
        raise Invalid(f"no `{key}`")
    return value[key]
