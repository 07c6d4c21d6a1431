"""A raw reply as a filled form, or the reason why it is none."""

import json
import re
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError

from avforge.core.clock import Seconds
from avforge.core.errors import Reject
from avforge.core.forms import Form
from avforge.core.limits import REPLY_CHARACTERS, REPLY_NESTING, nesting_of
from avforge.core.schema import first_fault
from avforge.core.state import Reply

F = TypeVar("F", bound=Form)

# Some chat templates open the thought themselves, so only its end is in the reply.
_THOUGHT = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_OPENING = re.compile(r'\{\s*["}]')
_DECODER = json.JSONDecoder()
# Each costs a pass over the text.
_FALSE_STARTS = 100
_invalid = partial(Reject, "invalid_reply")


def parse(reply: Reply, form: type[F], duration: Seconds | None = None) -> F:
    """`duration` is that of the input, which the reply's times must lie in."""
    if reply.refusal or reply.finish_reason == "content_filter":
        raise Reject("abstained", f"the model refuses: {reply.refusal or 'content filter'}")
    if reply.finish_reason == "length":
        raise Reject("reply_cut_off", f"the reply ran into max_tokens, {reply.max_tokens}")
    REPLY_CHARACTERS.check(len(reply.text or ""), "the reply", _invalid)
    if not (text := _THOUGHT.sub("", reply.text or "").strip()):
        thought = ", only reasoning: check --reasoning-parser" if reply.reasoning else ""
        raise Reject("empty_reply", f"the reply has no content{thought}")
    filled = _only_object(text)
    if filled.get("unsure") in (True, "true"):
        raise Reject("abstained", "the model is unsure")
    try:
        return form.model_validate(filled, context={"duration": duration} if duration else None)
    except ValidationError as error:
        raise _invalid(f"{first_fault(error)}, in {text[:200]!r}") from None


def _only_object(text: str) -> dict[str, Any]:
    """Fences and prose around it are dropped. Of two different objects, neither is picked."""
    found, end, false_starts = [], 0, 0
    while opening := _OPENING.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, opening.start())
        except RecursionError:
            raise _invalid(f"the reply {REPLY_NESTING.excess()}") from None
        except ValueError:
            end, false_starts = opening.start() + 1, false_starts + 1
            if false_starts > _FALSE_STARTS:
                raise _invalid(f"malformed JSON, in {text[:200]!r}") from None
        else:
            REPLY_NESTING.check(nesting_of(value), "the reply", _invalid)
            found.append(value)
    if not found or any(other != found[0] for other in found):
        raise _invalid(f"expected one JSON object, in {text[:200]!r}")
    return dict(found[0])
