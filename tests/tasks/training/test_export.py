"""Training sets, judged by their decoded crops."""

import json
import random
from collections import Counter, defaultdict
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avforge.categories import CATEGORIES
from avforge.core.clock import Span
from avforge.core.errors import InputError, Reject
from avforge.core.footage import Footage, MediaRef, Streams
from avforge.tasks.formats import export
from avforge.tasks.parquet import read_rows
from avforge.tasks.training.cropping import window_in
from tests.benches import Bench, avforge, items_of
from tests.selftiming import Film, beeps_in, flashes_in, frames_of, heard_at, sound_of
from tests.tasks.training.conftest import BEEPS, records_of, write_bench

ONE, TWO = ({"start": start, "end": end} for start, end in BEEPS)
OBSERVED = [ONE | {"label": "wash"}, TWO | {"label": "dry"}]
ROWS = {
    "onset": {"answer": ONE["start"]},
    "span": {"answer": [ONE, TWO]},
    "cross_modal": {"answer": TWO | {"description": "a flash"}, "direction": "audio_to_visual"},
    "chain": {"answer": OBSERVED},
    "conditioned": {
        "answer": {f"anchor_{k}": v for k, v in ONE.items()}
        | {f"target_{k}": v for k, v in TWO.items()}
        | {"answer": "a beep"},
    },
    "next_step": {"answer": {"action": "倒茶"}, "observed": json.dumps(OBSERVED)}
    | {"target_start": 61.0, "target_end": 63.0},
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sft")
    rows = [row | {"category": name, "id": name} for name, row in ROWS.items()]
    rows += [
        {"category": "span", "id": "wide", "answer": [{"start": 1.0, "end": 2.0}, TWO]},
        {"category": "onset", "id": "held", "answer": 1.0, "split": "test"},
        {"category": "long_audio", "id": "hour", "answer": "A"},
    ]
    release, out = write_bench(folder / "release", rows), folder / "set"
    done = avforge("export", release, "--format", "sft", "--out", out, "--json")
    assert done.returncode == 0, done.stderr
    records = {record["id"]: record for record in records_of(out / "train.jsonl")}
    return SimpleNamespace(release=release, out=out, records=records, said=json.loads(done.stdout))


def taught(record):
    return record["messages"][1]["content"][0]["text"]


@pytest.mark.parametrize("name", [name for name in ROWS if name != "next_step"])
def test_a_rebased_answer_is_true_of_the_decoded_crop(made, name):
    record, category = made.records[name], CATEGORIES.get(name)
    answer = category.read(taught(record), record)
    assert answer == category.decode(record["answer"])
    clip = made.out / record["messages"][0]["content"][0]["path"]
    frames, beeps = frames_of(clip, hidden=True), beeps_in(sound_of(clip))
    assert len(frames) == 449 and frames[0].frame > 0
    assert record["start"] == pytest.approx(frames[0].frame * 1001 / 15000, abs=0.001)
    for span in category.spans(answer):
        for events, within in (beeps, 0.004), (flashes_in(frames), 0.07):
            start, end = min(events, key=lambda event: abs(event[0] - span.start))
            assert span.start == pytest.approx(start, abs=within)
            assert name == "onset" or span.end == pytest.approx(end, abs=within)


def test_next_step_has_its_prefix_and_its_whole_timeline(made):
    record = made.records["next_step"]
    assert (made.out / record["media"]).read_bytes() == (made.release / "media/1.mp4").read_bytes()
    target = {"start": 61.0, "end": 63.0}
    assert json.loads(taught(record)) == {"observed": OBSERVED, "target": target, "action": "倒茶"}
    assert CATEGORIES.get("next_step").read(taught(record), record).action == "倒茶"


def test_only_train_items_are_taken_and_the_rest_are_counted(made):
    assert made.records.keys() == ROWS.keys()
    assert made.said["rejected"] == {"span": {"too_long": 1}, "long_audio": {"not_a_clip": 1}}
    assert {row["id"] for row in read_rows(made.out / "rejected.parquet")} == {"wide", "hour"}
    assert len(list((made.out / "media").iterdir())) == made.said["items"] == len(ROWS)


def test_datasets_loads_it(made, tmp_path):
    import datasets

    file = str(made.out / "train.jsonl")
    rows = datasets.load_dataset("json", data_files=file, split="train", cache_dir=tmp_path)
    user, assistant = rows[0]["messages"]
    assert [part["type"] for part in user["content"]] == ["video", "audio", "text"]
    assert assistant["content"][0]["text"] == taught(made.records[rows[0]["id"]])


@pytest.mark.parametrize("mechanism", ["global_shift", "local_shift"])
def test_a_sync_four_gets_one_window_which_keeps_the_edit(tmp_path, mechanism):
    bench, film = Bench(tmp_path), Film(1, 18, Fraction(15))
    bench.add(film)
    bench.row("v1", 8, 9, "hum")
    sync = {"mechanisms": [mechanism], "clip_s": [12, 12], "region_s": [2, 2]}
    release = bench.build(categories=["sync"], settings={"sync": sync}).release
    out = export(release, "sft", tmp_path / "set", window=5).out
    items, starts = {item["id"]: item for item in items_of(release)}, defaultdict(list)
    for record in records_of(out / "train.jsonl"):
        frames, sound = frames_of(out / record["media"]), sound_of(out / record["media"])
        off = [
            abs((heard_at(sound, each.time + 0.01, film, 0.05) or -9) - each.frame / 15) > 0.4
            for each in frames[::5]
        ]
        edited = 0 if taught(record) == "yes" else 15 if mechanism == "global_shift" else 6
        assert (len(frames), sum(off)) == (75, edited)
        starts[items[record["id"]]["bundle_id"]].append((record["start"], taught(record)))
    [four] = starts.values()
    assert sorted(Counter(four).values()) == [2, 2]


def clip_of(seconds, rate=Fraction(30000, 1001)):
    return Footage(MediaRef("clip", ""), Streams.nominal(seconds, rate))


@given(st.floats(1, 200), st.floats(0, 1), st.floats(0, 1), st.randoms())
def test_a_window_holds_the_answer_or_nothing_could(seconds, one, other, rng):
    span, clip = Span(*sorted(round(seconds * x, 3) for x in (one, other))), clip_of(seconds)
    try:
        window = window_in(clip, [span], 30, rng).span(clip.rate)
    except Reject:
        assert span.length > 29.9
        return
    assert window.length <= 30 and window.end <= clip.span.end
    margin = 1 if span.length < 27.8 else 0
    assert window.start <= max(0, span.start - margin) + 0.001
    assert window.end >= min(seconds, span.end + margin) - 0.001


def test_where_the_answer_lies_in_a_window_is_even():
    clip, rng = clip_of(200), random.Random(0)
    starts = [window_in(clip, [Span(90, 90)], 30, rng).span(clip.rate).start for _ in range(7000)]
    counts, _ = np.histogram(90 - np.array(starts), bins=7, range=(1, 29))
    assert counts.sum() == 7000 and 900 < counts.min() <= counts.max() < 1100


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"group_id": "g1"}, {}, "item i0: group_id g1 is in the validation split of made-up"),
        ({}, {"split": "test"}, "of the train split only"),
        ({}, {"window": float("nan")}, "expected 1 s or more"),
        ({"split": "test"}, {}, "has no train items"),
        ({"media": None}, {}, "run `avforge materialize` first"),
        ({"answer": 70.0}, {}, "its answer lies outside its clip"),
    ],
)
def test_a_wrong_set_is_refused_and_nothing_is_left(tmp_path, change, options, message):
    row = {"category": "onset", "answer": 1.0}
    release = write_bench(tmp_path / "release", [row | change, row | {"split": "validation"}])
    with pytest.raises(InputError, match=message):
        export(release, "sft", tmp_path / "set", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["release"]
