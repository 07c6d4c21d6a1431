"""Everything that a recipe may ask of the outside world."""

from dataclasses import dataclass
from typing import Protocol

from avforge.core.clock import Span
from avforge.core.footage import Footage
from avforge.core.manifest import Role
from avforge.core.measurements import Attack, Series
from avforge.core.timeline import Timeline


@dataclass(frozen=True, slots=True)
class Ask:
    role: Role
    prompt: str
    timeline: Timeline | None = None


class Deferred(Exception):
    """A reply is not in yet. The candidate is run again from the top once it is."""


class Effects(Protocol):
    """Times are source seconds. A measurement raises Reject if the media cannot be decoded."""

    async def spectrum(self, footage: Footage, span: Span) -> Series:
        """The level of each frequency band, in dB below full scale."""

    async def motion(self, footage: Footage, span: Span) -> Series:
        """How many pixels in 10,000 change by the next step."""

    async def attacks(self, footage: Footage, span: Span) -> tuple[Attack, ...]: ...

    async def speech(self, footage: Footage, span: Span) -> tuple[Span, ...]: ...

    async def ask(self, role: Role, prompt: str, timeline: Timeline | None = None) -> str:
        """A model's raw reply. Let Deferred pass."""
