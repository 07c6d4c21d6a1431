"""What a workspace must remember between builds. Unlike the cache, it cannot be made again."""

from dataclasses import dataclass

from pydantic import Field

from avforge.core.item import Split
from avforge.core.stored import Stored


@dataclass(frozen=True, slots=True)
class Assignment:
    split: Split
    draw: int
    """Which draw assigned the group. Earlier draws fill a split first, so items stay put."""
    released: bool = False


class SplitLedger(Stored):
    assignments: dict[str, Assignment] = Field(default_factory=dict)
    """Under every name a group is known by, so that it is recognised when it grows."""


class MediaLedger(Stored):
    readable: tuple[str, ...] = ()
    """Ids of the videos that the last build could read."""


class Reply(Stored):
    """A model's words, unparsed, so that a parser fix costs no call."""

    stage: str
    model: str
    prompt: str
    text: str | None
    reasoning: str | None = None
    refusal: str | None = None
    finish_reason: str | None = None
    max_tokens: int
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0


class ServerNote(Stored):
    """What a server said it was running when it first answered under one set-up."""

    weights: str
