"""The seam between a build and the models that it asks."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from avforge.core.manifest import ModelEntry
from avforge.core.registry import Registry

__all__ = ["BACKENDS", "Backend"]


@dataclass(frozen=True, slots=True)
class Backend:
    name: str
    reply: Callable[[ModelEntry, str, Path | None], Awaitable[str]]
    """Takes the finished prompt and a rendered clip. Raises Outage if it cannot answer."""


BACKENDS: Registry[Backend] = Registry("model backend", "avforge.backends")
