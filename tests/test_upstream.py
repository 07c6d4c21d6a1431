"""Dry runs on the real annotation files."""

import csv
import json
from collections import defaultdict
from fractions import Fraction
from importlib.resources import files

import pyarrow.parquet as pq
import pytest

from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project
from tests.tasks.recipes.test_span import best_constant_guess

EPIC = "epic_kitchens_100"


def planned(folder, shared, category, dataset, rules="strict"):
    source = {"dataset": dataset, "root": str(shared / "upstream" / dataset)}
    manifest = {"name": "real", "rules": rules, "categories": [category], "splits": {}}
    (file := folder / "real.yaml").write_text(json.dumps(manifest | {"sources": [source]}))
    plan(load_project(file), out=folder / "plan.parquet")
    rows = pq.read_table(folder / "plan.parquet").to_pylist()
    return [row | {"answer": json.loads(row["answer"])} for row in rows]


def seconds(stamp):
    hours, minutes, rest = map(Fraction, stamp.split(":"))
    return 3600 * hours + 60 * minutes + rest


@pytest.fixture(scope="module")
def narrations(shared):
    """Each video's (start, end, words), read without the converter."""
    steps = defaultdict(list)
    with (shared / "upstream" / EPIC / "EPIC_100_validation.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            times = seconds(row["start_timestamp"]), seconds(row["stop_timestamp"])
            steps[row["video_id"]].append((*times, row["narration"].rstrip(".")))
    return steps


def shown(item, track="picture"):
    """The source's seconds that a clip of one piece holds."""
    timeline = json.loads(item["timeline"])
    [piece], rate = timeline[track], Fraction(timeline["rate"] if track == "picture" else 48_000)
    return piece["start"] / rate, (piece["start"] + piece["length"]) / rate


def reaches_target(item, narrations):
    start, end = shown(item)
    said = start + Fraction(item["target_start"])
    [begins] = {
        a
        for a, _, words in narrations[item["video_id"]]
        if words == item["answer"]["action"] and abs(a - said) < 0.002
    }
    return max(end, shown(item, "sound")[1]) > begins


def test_paper_rules_give_every_window_of_epic_validation(tmp_path, shared, narrations):
    items = planned(tmp_path, shared, "next_step", EPIC, "paper")
    assert len(items) == sum(max(len(steps) - 3, 0) for steps in narrations.values()) == 9254
    # The annotations have 2,527 such windows. In a few, less than a frame of the target is shown.
    assert 2400 < sum(reaches_target(item, narrations) for item in items) <= 2527


def test_no_strict_prefix_of_epic_validation_reaches_its_target(tmp_path, shared, narrations):
    items = planned(tmp_path, shared, "next_step", EPIC)
    assert len(items) > 4000
    assert not any(reaches_target(item, narrations) for item in items)


def test_a_strict_chain_lists_every_narration_in_its_clip(tmp_path, shared, narrations):
    items = planned(tmp_path, shared, "chain", EPIC)
    assert len(items) > 1500
    for item in items:
        start, end = shown(item)
        inside = [words for a, b, words in narrations[item["video_id"]] if a < end and start < b]
        assert sorted(inside) == sorted(step["label"] for step in item["answer"])


def test_no_constant_guess_finds_the_spans_of_ave(tmp_path, shared):
    items = planned(tmp_path, shared, "span", "ave")
    spans = [(item["answer"][0]["start"], item["answer"][0]["end"]) for item in items]
    assert len(spans) > 500
    assert best_constant_guess(spans, [item["duration"] for item in items]) < 0.2


def test_the_avtrace_preset_gives_each_category_the_sources_of_table_7(tmp_path, shared):
    for download in (shared / "upstream").iterdir():
        (tmp_path / download.name).symlink_to(download)
    preset = files("avforge") / "data_manifests" / "avtrace.yaml"
    (tmp_path / "avtrace.yaml").write_bytes(preset.read_bytes())
    project = load_project(tmp_path / "avtrace.yaml")
    assert project.manifest.splits.held_out == {"validation": 500, "test": 1000}
    assert {name: order.limits.total for name, order in project.orders.items()} == {
        "onset": 6129,
        "span": 3720,
        "sync": 6638,
        "next_step": 9992,
        "chain": 3614,
        "conditioned": 7578,
    }
    served = {name: order.datasets for name, order in project.orders.items()}
    assert served["sync"] == {each.dataset for each in project.manifest.sources} - {EPIC}
    assert served["span"] == {"coin", "ave", "llp"}
    assert served["chain"] == {"coin", EPIC}
    events = {"perception_test", "ave", "llp", "ov_avebench", "r_avst"}
    assert served["conditioned"] == events | {"coin", EPIC}
