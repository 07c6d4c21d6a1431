"""Input profiles: how much of a released file a system is given."""

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat
from ruamel.yaml import YAML

from avforge.core.errors import InputError, suggest
from avforge.core.schema import Section


class Interface(Section):
    fps: float = Field(default=1.0, ge=0.1, lt=30)
    max_frames: int | None = Field(default=None, ge=4)
    """A clip that would have more gets this many, spread evenly over it."""
    first_s: PositiveFloat | None = None
    """Nothing later is given."""
    sound_s: NonNegativeFloat | None = None
    """No later sound is given, though the picture goes on."""
    transport: Literal["video", "frames"] | None = None
    """For a model that names none."""


def interface_named(name: str) -> Interface:
    if name not in _presets():
        raise InputError(f"there is no input profile {name!r}. {suggest(name, _presets())}")
    return _presets()[name]


@cache
def _presets() -> dict[str, Interface]:
    document = YAML(typ="safe", pure=True).load(Path(__file__).with_suffix(".yaml"))
    return {name: Interface(**values) for name, values in document.items()}
