"""Shows with planted remarks and sounds, each of which carries a tone that names it.

For a small release, which takes a few seconds:

    with ModelServer(Studio().handlers) as server:
        built = bench.build(**small_show(bench, server))
"""

import csv
import random
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile

from avforge.demo.talking import RATE, phrase

LOWEST_HZ, STEP_HZ, CODES = 4000, 5, 600
"""Codes in the upper half are Chinese."""
PITCHES = {"low": 105, "medium": 170, "high": 270}
COLOURS = {
    "en": ("red", "blue", "green", "white", "yellow", "crimson", "lavender"),
    "zh": ("红", "蓝色", "绿色", "浅黄色", "深紫色", "银灰颜色", "玫瑰红色"),
}
RECURRING = 4
"""The sound with the n-th code of a language, counted from 0, occurs n + 2 times."""
ABSENT = 6
"""So many codes at the end of a language's range are never planted."""


def language_of(code):
    return "en" if code < CODES // 2 else "zh"


@cache
def name_of(code):
    rng = random.Random(code)
    if language_of(code) == "zh":
        return "".join(chr(rng.randrange(0x8000, 0x8800)) for _ in range(4))
    syllables = [rng.choice("bdgkmnprstvz") + rng.choice("aeiou") for _ in range(6)]
    return f"{''.join(syllables[:3])} {''.join(syllables[3:])}"


def colour_of(code):
    """A remark says that the thing of its name has this colour."""
    return random.Random(-code).choice(COLOURS[language_of(code)])


def named_in(text):
    """Codes, in the order in which the text names them."""
    found = ((text.find(name_of(code)), code) for code in range(CODES))
    return [code for at, code in sorted(found) if at >= 0]


@dataclass(frozen=True)
class Planted:
    code: int
    start: float
    end: float
    pitch: str | None = None
    """None for a sound."""


@dataclass(frozen=True)
class Show:
    """Scenes between silences. In each, a sound follows a remark."""

    seconds: int
    language: str = "en"
    scene_s: int = 40

    @property
    def planted(self):
        rng, first = random.Random(self.seconds), 0 if self.language == "en" else CODES // 2
        count = self.seconds // self.scene_s
        sounds = {}
        for number in range(RECURRING):
            scenes = [(2 * k + 1) * count // (2 * number + 4) for k in range(number + 2)]
            for scene in scenes if count > 30 or number == 0 else ():
                while {scene - 1, scene, scene + 1} & sounds.keys():
                    scene += 1
                sounds[scene] = first + number
        found = []
        for scene in range(count):
            start = scene * self.scene_s + rng.randrange(10, 10 * self.scene_s - 60) / 10
            code = first + RECURRING + 2 * scene
            found.append(Planted(code, start, start + 2, [*PITCHES][scene % 3]))
            found.append(Planted(sounds.get(scene, code + 1), start + 2.2, start + 3.2))
        return found

    def write(self, path):
        wave = np.zeros(self.seconds * RATE, np.float32)
        for each in self.planted:
            times = np.arange(round((each.end - each.start) * RATE)) / RATE
            tone = np.sin(2 * np.pi * (LOWEST_HZ + STEP_HZ * each.code) * times)
            held = 0.015 * tone + _voice(each.pitch) if each.pitch else 0.1 * tone
            wave[round(each.start * RATE) :][: len(held)] = held
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, wave, RATE)
        return path


SMALL = Show(240, scene_s=20)


@cache
def _voice(pitch):
    return phrase(2, PITCHES[pitch], random.Random(1))


def decoded(sound, rate=48_000):
    """What a model that hears perfectly finds in the sound, on its own clock."""
    steps = sound[: len(sound) // 480 * 480].reshape(-1, 480)
    loud = np.einsum("ij,ij->i", steps, steps) > 480 * 0.003**2
    found = []
    for first, last in np.flatnonzero(np.diff(loud, prepend=0, append=0)).reshape(-1, 2):
        if last - first >= 50:
            held = steps[first:last].ravel()
            power = np.abs(np.fft.rfft(held, 2 * rate)) ** 2
            code = round(power[2 * LOWEST_HZ :].argmax() / 2 / STEP_HZ)
            spoken = power[:7000].sum() > power[7000:].sum()
            lowest = np.flatnonzero(power[160:] > 0.02 * power.max())[0] / 2 + 80
            pitch = min(PITCHES, key=lambda name: abs(PITCHES[name] - 1.1 * lowest))
            found.append(Planted(code, first / 100, last / 100, pitch if spoken else None))
    return found


def recordings(bench, **shows):
    """Writes the shows and their table. Returns the manifest's `sources`."""
    for name, show in shows.items():
        show.write(bench.folder / "audio" / f"{name}.wav")
    with (bench.folder / "shows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "domain"), *((name, "news") for name in shows)])
    return [{"dataset": "recordings", "annotations": "shows.csv", "media": "audio"}]


def small_show(bench, server, **settings):
    """A manifest's keys for one show of four minutes, which gives every task a question."""
    per_hour = dict.fromkeys(("temporal", "semantic", "acoustic", "paralinguistic"), 30)
    return {
        "sources": recordings(bench, show=SMALL),
        "splits": {"test": 1.0},
        "models": {"omni": server.entry(max_tokens=4096)},
        "settings": {
            "long_audio": {
                "duration_s": [60, 7200],
                "hop_span_s": 60,
                "per_hour": per_hour | {"causal": 15, "tracking": 45},
                **settings,
            }
        },
    }
