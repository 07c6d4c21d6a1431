"""Someone else's release, whose clips tell their own time, and a model that reads them."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import soundfile

from avforge.tasks.evaluation.conditions import conditions_named
from avforge.tasks.evaluation.running import evaluate, prepare
from avforge.tasks.scheduling import Threads
from tests.modelserver import ModelServer
from tests.scoring.releases import write_release
from tests.selftiming import Film

SHORT, LONG = Film(1, 12, events=((5, 6),)), Film(2, 40, events=((28, 33), (35, 36)))


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("foreign") / "v0001"
    for film in (SHORT, LONG):
        film.write(folder / "media" / f"{film.number}.mp4")
    short = {"media": "media/1.mp4", "duration": 12.0}
    long = {"media": "media/2.mp4", "duration": 40.0}
    onset = {"category": "onset", "question": "When is the first beep?"}
    span = {"category": "span", "question": "When are the beeps?"}
    rows = [
        short | onset | {"answer": 5.0, "split": "validation"},
        short | onset | {"answer": 5.0},
        long | onset | {"answer": 28.0},
        long | onset | {"answer": 35.0, "question": "When is the last beep?"},
        long | span | {"answer": [{"start": a, "end": b} for a, b in LONG.events]},
    ]
    write_release(folder, rows, files=["media/1.mp4", "media/2.mp4"])
    paths = [folder, *folder.rglob("*")]
    before = {path: path.stat().st_mtime_ns for path in paths}
    for path in paths:
        path.chmod(0o555)
    yield folder
    assert {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]} == before
    for path in paths:
        path.chmod(0o755)


def write_recording(path, seconds, beep_at):
    times = np.arange(seconds * 16_000) / 16_000
    path.parent.mkdir(parents=True, exist_ok=True)
    beep = 0.4 * np.sin(2 * np.pi * 900 * times) * ((beep_at <= times) & (times < beep_at + 1))
    soundfile.write(path, beep, 16_000)


def listen(call):
    """Goes by the sound alone, and says zero if it hears nothing."""
    if call.prompt.startswith("Summarise"):
        return f"<think>Let me count.</think>There are {len(call.beeps)} beeps."
    if "beeps?" in call.prompt:
        return json.dumps([{"start": a, "end": b} for a, b in call.beeps])
    return f"At {call.beeps[-1 if 'last' in call.prompt else 0][0] if call.beeps else 0} s."


def copy_out(call):
    said = re.search("<response>\n(.*)\n</response>", call.prompt, re.DOTALL)[1]
    minutes, seconds = found.groups() if (found := re.search(r"(\d):(\d\d)", said)) else (0, None)
    return {"answer": seconds and 60 * int(minutes) + int(seconds)}


@dataclass
class Lab:
    """Runs evaluations without Prefect, and keeps the calls that arrived in the last one."""

    release: Path
    folder: Path
    server: ModelServer = None
    model: object = listen
    arrived: list = field(default_factory=list)

    def __enter__(self):
        def noted(handler):
            return lambda call: self.arrived.append(call) or handler(call)

        # A request for free text names no stage.
        handlers = {"": lambda call: self.model(call), "evaluate/normalize": copy_out}
        self.server = ModelServer({k: noted(v) for k, v in handlers.items()}).__enter__()
        return self

    def __exit__(self, *_):
        self.server.__exit__()

    def manifest(self, roles=(), profile=None, **omni):
        models = {role: self.server.entry(check=False) for role in roles}
        models["omni"] = self.server.entry(**{"check": False} | omni)
        (file := self.folder / "models.yaml").write_text(
            json.dumps({"models": models, "profile": profile})
        )
        return file

    def run(self, conditions=None, *, manifest=None, **options):
        self.arrived.clear()
        split = "test" if conditions is None else "validation"
        options["manifest"] = manifest or self.manifest()
        exam, setup = prepare(self.release, split, options)
        with setup.project.workspace.claimed():
            perturbations = () if conditions is None else conditions_named(conditions)
            return evaluate(exam, setup, Threads(), perturbations)


@pytest.fixture
def lab(release, tmp_path, tmp_path_factory):
    # Tests share rendered inputs, and not replies.
    (cache := tmp_path_factory.getbasetemp() / "evaluation-cache").mkdir(exist_ok=True)
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "cache").symlink_to(cache)
    with Lab(release, tmp_path) as made:
        yield made
