"""The conditions of AVTrace's section 3.3, and the view of a file that each one gives."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from avforge.core.clock import Seconds, Span
from avforge.core.effects import View
from avforge.core.endpoint import MOST_FRAMES, ModelEntry
from avforge.core.errors import InputError, suggest
from avforge.core.footage import MediaRef
from avforge.core.profile import InputProfile
from avforge.tasks.evaluation.profiles import Interface

_LEAST_FRAMES = 4
_FASTEST = 29.0


@dataclass(frozen=True, slots=True)
class Condition:
    name: str
    picture: bool = True
    sound: bool = True
    fps: float | None = None
    shuffled: bool = False
    two_stage: bool = False

    @property
    def needs_picture(self) -> bool:
        """On a sound file it would change nothing, or be `text-only` over again."""
        return self.picture != self.sound or self.shuffled or self.fps is not None


FULL = Condition("full")
LADDER = tuple(Condition(f"{fps:g}fps", fps=fps) for fps in (0.125, 0.25, 0.5, 1.0, 2.0))
PAPER = (
    Condition("audio-only", picture=False),
    Condition("vision-only", sound=False),
    Condition("text-only", picture=False, sound=False),
    LADDER[0],
    Condition("shuffled", shuffled=True),
    Condition("two-stage", two_stage=True),
)
_BY_NAME = {"paper": PAPER, "ladder": LADDER} | {each.name: (each,) for each in PAPER + LADDER}


def conditions_named(names: Iterable[str]) -> list[Condition]:
    """The paper's six if there is no name."""
    found: list[Condition] = []
    for name in names:
        if name not in _BY_NAME:
            raise InputError(f"there is no condition {name!r}. {suggest(name, _BY_NAME)}")
        found += _BY_NAME[name]
    return list(dict.fromkeys(found or PAPER))


def view_of(
    source: MediaRef,
    duration: Seconds,
    condition: Condition,
    interface: Interface,
    entry: ModelEntry,
    *,
    seed: int,
    has_picture: bool,
) -> View | None:
    """None if nothing of the file is given."""
    length = min(duration, interface.first_s or duration)
    heard = length if interface.sound_s is None else min(length, interface.sound_s)
    heard = heard if condition.sound else 0.0
    if not (has_picture and condition.picture):
        return View(source, Span(0.0, heard), heard) if heard else None
    encoding = entry.input.model_dump(exclude={"fps", "window_s"})
    fps = _rate(length, condition.fps or interface.fps, interface, entry)
    picture = InputProfile(**encoding).model_copy(update={"fps": fps})
    return View(source, Span(0.0, length), heard, picture, seed if condition.shuffled else None)


def _rate(length: Seconds, fps: float, interface: Interface, entry: ModelEntry) -> float:
    """As in Qwen's own loader, a clip gets no fewer frames than four and no more than the cap."""
    # A higher rung lifts the cap too. Otherwise it would be the same input as a lower one.
    most = (interface.max_frames or math.inf) * max(1.0, fps / interface.fps)
    if entry.transport != "frames":
        most = min(most, MOST_FRAMES)
    if math.isfinite(most):
        # Frames come in pairs.
        fps = min(fps, most // 2 * 2 / length)
    return min(math.floor(max(fps, _LEAST_FRAMES / length) * 1000 + 1e-6) / 1000, _FASTEST)
