"""Matched targets, against a base model that hears and a corrector that sometimes fails."""

import json
import re
import shutil

import pytest

from avforge.core.errors import BuildError, InputError
from avforge.tasks.evaluation.setup import Options
from avforge.tasks.training.matching import is_right, match_targets
from avforge.tasks.training.settings import TrainSettings
from tests.benches import avforge
from tests.modelserver import ModelServer, Refusal, Said
from tests.tasks.training.conftest import records_of


def number_in(text):
    return int(re.search(r"beep (\d)", text)[1])


def respond(call):
    number = number_in(call.prompt)
    if number == 0:
        return f"<think>Listen.</think>It starts at {call.beeps[0][0]} s."
    return Said("It starts at", "length") if number == 1 else "It starts at 99 s."


def correct(call):
    time = re.search(r"The right answer is: (.*)", call.prompt)[1]
    return {
        2: {"response": f"It starts at {time} s."},
        3: {"response": f"It starts at {float(time) + 0.3} s."},
        4: {"response": f"By the reference, it starts at {time} s."},
        5: "No JSON.",
    }[number_in(call.prompt)]


@pytest.fixture
def folder(onsets, tmp_path):
    return shutil.copytree(onsets, tmp_path / "set")


def manifest_for(folder, server, roles=("omni", "text")):
    models = dict.fromkeys(roles, server.entry(check=False))
    (file := folder.with_name("models.yaml")).write_text(json.dumps({"models": models}))
    return file


def test_a_target_is_the_models_own_or_corrected_or_else_gold(folder):
    with ModelServer({"": respond, "train/correct": lambda call: Refusal(503, "busy")}) as server:
        options = Options(manifest=manifest_for(folder, server))
        with pytest.raises(BuildError, match="503"):
            match_targets(folder, options, TrainSettings())
        assert (server.stages().count(""), (folder / "matched.jsonl").exists()) == (6, False)

        server.handlers["train/correct"] = correct
        done = avforge("match", folder, "--manifest", options.manifest, "--json")
        assert done.returncode == 0, done.stderr
        assert server.stages() == ["train/correct"] * 4
        assert match_targets(folder, options, TrainSettings()).spent == {}
    assert json.loads(done.stdout)["targets"] == {"onset": {"own": 1, "corrected": 1, "gold": 4}}

    gold, matched = (records_of(folder / name) for name in ("train.jsonl", "matched.jsonl"))
    own, corrected = (matched[n]["messages"][1]["content"][0]["text"] for n in (0, 2))
    assert re.fullmatch(r"It starts at [\d.]+ s\.", own)
    assert corrected == f"It starts at {gold[2]['answer']} s."
    assert [a == b for a, b in zip(gold, matched, strict=True)] == [0, 1, 0, 1, 1, 1]
    assert all(a["messages"][0] == b["messages"][0] for a, b in zip(gold, matched, strict=True))


def test_a_corrector_is_needed_before_anything_is_asked(folder):
    with ModelServer() as server, pytest.raises(InputError, match="no `text` model"):
        match_targets(
            folder, Options(manifest=manifest_for(folder, server, ["omni"])), TrainSettings()
        )
    assert server.requests == 0


STEP = {"start": 1.0, "end": 2.0, "label": "open the red door"}


@pytest.mark.parametrize(
    ("category", "answer", "response", "right"),
    [
        ("sync", "no", "No.", True),
        ("sync", "no", "yes", False),
        ("next_step", {"action": "open door"}, '"Open the door"', True),
        ("next_step", {"action": "open door"}, '"close door"', False),
        ("chain", [STEP], f"```json\n{json.dumps([STEP | {'end': 2.04}])}\n```", True),
        ("chain", [STEP], json.dumps([STEP | {"label": "close the red door"}]), False),
        ("chain", [STEP], json.dumps([STEP, STEP]), False),
    ],
)
def test_only_the_references_times_and_words_are_right(category, answer, response, right):
    assert is_right(response, {"category": category, "answer": json.dumps(answer)}) is right
