"""Forms: the shapes in which models are asked to reply."""

import re
from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from avforge.core.clock import Seconds
from avforge.core.errors import Reject

# An input's last frame lasts up to half a second past its sound, and models round.
_END_SLACK: Seconds = 0.5
_NO_ANSWER = re.compile(
    r"(n/a|none|null|unknown|unclear|not sure)?\W*$"
    r"|(sorry|unable to|(i |it )?(cannot|can't|can not) (be )?(tell|say|determine|answer|identify)"
    r"|i (do not|don't) know|i('m| am) (sorry|not sure|unable))",
    re.IGNORECASE,
)
_TIMESTAMP = re.compile(r"\d:\d\d|\b(at|from|around|until) \d[\d.]* ?(s|secs?|seconds?|to)\b", re.I)


class Form(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    unsure: bool = False


def _in_clip(time: Seconds, info: ValidationInfo) -> Seconds:
    if info.context is None:
        return time
    duration: Seconds = info.context["duration"]
    if not 0 <= time <= duration + _END_SLACK:
        raise Reject("time_outside_clip", f"the model says {time:g} s of {duration:.1f} s")
    return min(time, duration)


def _committed(text: str) -> str:
    if _NO_ANSWER.match(text):
        raise Reject("abstained", f"the model says {text!r}")
    return " ".join(text.split())


def _untimed(text: str) -> str:
    if _TIMESTAMP.search(text):
        raise Reject("time_in_text", f"{text!r} names a time, which the released clip would move")
    return text


ClipTime: TypeAlias = Annotated[float, Field(strict=True), AfterValidator(_in_clip)]
"""Seconds into the input that the model was shown."""
Words: TypeAlias = Annotated[str, AfterValidator(_committed)]
Wording: TypeAlias = Annotated[Words, AfterValidator(_untimed)]
"""Text that goes into an item."""


class Interval(BaseModel):
    model_config = Form.model_config

    start: ClipTime
    end: ClipTime

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        if self.end <= self.start:
            raise ValueError(f"nothing lasts from {self.start:g} to {self.end:g} s")
        return self
