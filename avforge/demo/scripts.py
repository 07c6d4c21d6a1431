"""What happens in each of the demo's videos."""

import random
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from avforge.core.clock import Seconds, Span

Colour = tuple[int, int, int]
Shape = Literal["circle", "square", "diamond", "ring"]

LENGTH: Seconds = 16.0

_COLOURS: dict[str, Colour] = {
    "red": (230, 60, 60),
    "green": (60, 200, 90),
    "blue": (70, 120, 250),
    "yellow": (245, 215, 60),
    "purple": (170, 90, 230),
    "orange": (250, 145, 40),
}
_SHAPES: tuple[Shape, ...] = ("circle", "square", "diamond", "ring")
_SOUNDS = "beep", "chime", "buzzer", "whistle", "gong", "ping"


@dataclass(frozen=True, slots=True)
class Cue:
    """A shape is on screen, and its note sounds."""

    label: str
    span: Span
    colour: Colour
    shape: Shape
    pitch_hz: float


@dataclass(frozen=True, slots=True)
class Script:
    name: str
    kind: Literal["event", "step"]
    cues: tuple[Cue, ...]
    backdrop: Colour
    bounces: tuple[Seconds, ...]
    """A ball lands and ticks at uneven times, so that sync can be judged anywhere."""
    tick_hz: float


def scripts() -> list[Script]:
    return [_script(number) for number in range(14)]


def _script(number: int) -> Script:
    rng = random.Random(number)
    kind: Literal["event", "step"] = "step" if number % 7 >= 4 else "event"
    red, green, blue = (rng.randrange(20, 90) for _ in range(3))
    bounces = accumulate((rng.uniform(0.4, 1.1) for _ in range(42)), initial=-rng.random())
    cues = _steps(rng) if kind == "step" else _event(number, rng)
    name = f"{kind}s-{number:02d}"
    return Script(name, kind, cues, (red, green, blue), tuple(bounces), 500 * 1.15**number)


def _event(number: int, rng: random.Random) -> tuple[Cue, ...]:
    index, start = number % len(_SOUNDS), round(rng.uniform(1, 11), 2)
    span = Span(start, round(start + rng.uniform(1, 3), 2))
    colour = list(_COLOURS.values())[index]
    return (Cue(_SOUNDS[index], span, colour, _SHAPES[index % 4], 440 * 1.26**index),)


def _steps(rng: random.Random) -> tuple[Cue, ...]:
    cues, time = [], rng.uniform(0.5, 1.5)
    for name in rng.sample(sorted(_COLOURS), 5):
        shape, end = rng.choice(_SHAPES), time + rng.uniform(1.0, 1.6)
        span = Span(round(time, 2), round(end, 2))
        pitch = 330 * 1.26 ** sorted(_COLOURS).index(name)
        cues.append(Cue(f"show the {name} {shape}", span, _COLOURS[name], shape, pitch))
        time = end + rng.uniform(0.6, 1.4)
    return tuple(cues)
