"""Inputs for `growth.py`, at any scale. They are drawn from a seed that the caller picks."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from avforge import api
from avforge.demo import talking
from benchmarks.hollow import hollow_media
from benchmarks.rebuild import film
from tests.benches import MINE, Bench
from tests.review.sittings import WRONG, judge
from tests.scoring.releases import NOUNS, VERBS, write_lines
from tests.selftiming import Film

FILMS, ANNOTATED_VIDEOS, RECORDING_S, IMPORTED = 4, 40, 180, 200
SPLITS = {"validation": 0.15, "test": 0.3}
# Made-up labels may well hold a shortcut, and that must not stop the timing.
LENIENT = {"audit": {"enforce": False}}


@dataclass(frozen=True)
class Study:
    """A folder as its owner would have it."""

    manifest: Path

    @property
    def folder(self):
        return self.manifest.parent

    @property
    def first(self):
        return self.folder / "work/releases/v0001"

    @property
    def latest(self):
        return self.folder / "work/releases/latest"

    @property
    def predictions(self):
        return self.folder / "predictions.jsonl"

    def answer(self):
        """Each test item gets its own answer as a response. Returns one of their ids."""
        rows = api.export(self.latest, "jsonl", self.folder / "lines", split="test").out
        items = map(json.loads, (rows / "test.jsonl").read_text().splitlines())
        answers = {item["id"]: json.dumps(item["answer"]) for item in items}
        said = [each | {"response": answers[each["id"]]} for each in api.questions(self.latest)]
        write_lines(self.predictions, said)
        return said[0]["id"]


def _annotate(bench, name, seconds, draw, *, steps):
    time = draw.uniform(1, 3)
    while time < seconds - 3:
        end = time + draw.uniform(0.8, 1.6)
        label = f"{draw.choice(VERBS)} {draw.choice(NOUNS)}" if steps else f"c{draw.randrange(50)}"
        bench.row(name, round(time, 2), round(end, 2), label, kind="step" if steps else "event")
        time = end + (draw.uniform(0.3, 2.5) if steps else draw.uniform(1, seconds))


def filmed(folder, scale, seed):
    """Small real videos, not yet built, for the commands that decode."""
    bench, draw = Bench(folder), random.Random(seed)
    for number in range(FILMS * scale):
        bench.add(Film(number, 10))
        _annotate(bench, f"v{number}", 10, draw, steps=number % 3 == 0)
    # One item of each kind a video, and short ones, keep the whole run within minutes.
    caps = {"per_video": {"span": 1, "next_step": 1, "chain": 1, "conditioned": 1, "onset": 1}}
    short = {name: {"context_s": [6, 8]} for name in ("onset", "span", "conditioned")}
    settings = LENIENT | short | {"sync": {"clip_s": [3, 4]}}
    splits = {"validation": 0.1, "test": 0.1}
    return Study(bench.manifest(seed=seed, caps=caps, splits=splits, settings=settings))


def tabled(folder, scale, seed):
    """Two releases of many items, with a verdict between them. Their clips are stand-ins."""
    bench, draw = Bench(folder), random.Random(seed)
    for each in ("films", "videos"):
        (folder / each).mkdir(parents=True)
    for number in range(ANNOTATED_VIDEOS * scale):
        (folder / f"videos/v{number}.mp4").hardlink_to(film(folder / "films", 20))
        _annotate(bench, f"v{number}", 20, draw, steps=number % 3 == 0)
    settings = LENIENT | {"groups": {"by_media": False}}
    with hollow_media(film(folder / "films", 1).read_bytes()):
        first = bench.build(seed=seed, splits=SPLITS, settings=settings).release
        judge(first, api.questions(first, split="train")[0], **WRONG)
        bench.build(settings=settings | {"span": {"context_s": [10, 20]}})
    return Study(bench.manifest())


def linked(study, url):
    """A manifest whose videos are still to be fetched from `url`."""
    (folder := study.folder / "fetching" / "videos").mkdir(parents=True)
    files = sorted((study.folder / "videos").iterdir())
    rows = [f"{file.name},1,2,bell,{url}/{file.name}" for file in files]
    folder.with_name("events.csv").write_text("\n".join(["video,start,end,label,url", *rows]))
    (file := folder.with_name("fetch.yaml")).write_text(
        json.dumps({"name": "f", "sources": [MINE]})
    )
    return file


def recording(file, scale, seed):
    draw = random.Random(seed)
    phrases = [talking.phrase(draw.uniform(1.5, 4), hz, draw) for hz in (115, 160, 205)]
    turns = [np.pad(draw.choice(phrases), (0, 9_000)) for _ in range(RECORDING_S * scale // 2)]
    wave = np.concatenate(turns, dtype=np.float32)[: RECORDING_S * scale * talking.RATE]
    soundfile.write(file, wave, talking.RATE)
    return file


def published_questions(file, scale, seed):
    """In VoiceGiraffe's format."""
    draw = random.Random(seed)
    rows = (
        {
            "question": f"What follows remark {number}?"
            + "".join(f"\n{letter}: {noun}" for letter, noun in zip("ABCD", NOUNS, strict=False)),
            "answer": draw.choice("ABCD"),
            "audio": f"show{number // 12}.wav",
            "qa_type": "Causal",
            "qa_level": "T2",
            "language_type": "英文",
        }
        for number in range(IMPORTED * scale)
    )
    return write_lines(file, rows)
