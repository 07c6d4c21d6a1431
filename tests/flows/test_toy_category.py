import json
import os
import subprocess
from pathlib import Path

import pytest

from tests import toy
from tests.benches import AVFORGE, avforge, items_of, rejections_of
from tests.modelserver import ModelServer
from tests.selftiming import Film


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Installs the toy as a third party would, and gives the file in which it notes its calls."""
    package = tmp_path / "site" / "toy-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (package / "entry_points.txt").write_text(toy.ENTRY_POINTS)
    monkeypatch.setenv("PYTHONPATH", f"{package.parent}{os.pathsep}{Path(__file__).parents[2]}")
    monkeypatch.setenv("TOY_LOG", str(tmp_path / "log"))
    return tmp_path / "log"


@pytest.fixture
def server():
    with ModelServer(toy.HANDLERS) as running:
        yield running


def calls(log):
    noted = [line.split() for line in log.read_text().splitlines()]
    log.unlink()
    return [what for what, _ in noted], {int(process) for _, process in noted}


def test_a_toy_category_is_deferred_replayed_and_verified_in_spawned_processes(bench, log, server):
    for number in (1, 2, 3):
        bench.add(Film(number, 2))
    manifest = bench.manifest(
        sources=[{"dataset": "table", "media": "videos"}],
        categories=["parity"],
        models=dict.fromkeys(("omni", "text"), server.entry()),
        prompts=toy.write_prompts(bench.folder / "prompts", toy.PROMPTS),
        run={"processes": True, "workers": 1},
    )
    assert json.loads(avforge("plan", manifest, "--json").stdout)["model_calls"] == 3
    assert calls(log)[0] == ["refine"] * 3

    with subprocess.Popen(
        [*AVFORGE, "build", manifest], stderr=subprocess.PIPE, text=True
    ) as build:
        errors = build.communicate(timeout=300)[1]
    assert (build.returncode, "Traceback" in errors) == (0, False), errors
    made, processes = calls(log)
    assert made == ["refine"] * 9
    assert server.stages() == ["parity/number"] * 3 + ["parity/even"] * 3
    assert build.pid not in processes

    assert {i["video_id"]: i["answer"] for i in items_of(bench.latest)} == {"v1": False, "v2": True}
    [rejection] = rejections_of(bench.latest)
    assert (rejection["stage"], rejection["reason"]) == ("gate", "wrong_parity")
    assert [line.split()[0] for line in rejection["trail"]] == ["omni", "text"]
    assert avforge("verify", bench.latest).returncode == 0

    forecast = json.loads(avforge("plan", manifest, "--json").stdout)
    assert (forecast["model_calls"], forecast["renders"]) == (0, 0)
    assert forecast["counts"] == {"parity": {"train": 2}}


def test_a_category_that_needs_a_model_is_skipped_or_refused_without_one(bench, log):
    bench.row("v", 1, 2, "bell")
    (bench.folder / "videos").mkdir(parents=True)
    assert "Skipped parity: it needs a model" in avforge("plan", bench.manifest()).stdout
    refused = avforge("build", bench.manifest(categories=["parity"]))
    assert (refused.returncode, "needs a model for omni and text" in refused.stderr) == (2, True)
