"""Each gate is tripped through `verify`, by a release that was spoiled in just that way."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from avforge.core.hashing import sha256_of
from avforge.tasks.release.verifying import verify
from tests.benches import Bench, items_of
from tests.selftiming import Film, ffmpeg


@pytest.fixture(scope="module")
def sound_release(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("gates"))
    for number in range(2):
        bench.add(Film(number, 6, events=((2.25, 3),)), f"class{number}")
        for step in range(4):
            bench.row(f"v{number}", step / 2, step / 2 + 0.3, f"step{step}", kind="step")
    settings = {
        "onset": {"random_context": False},
        "sync": {"mechanisms": ["global_shift"], "clip_s": [3, 3], "region_s": [2, 2]},
    }
    bench.build(categories=list(settings | {"next_step": {}}), settings=settings)
    assert verify(bench.latest).ok
    return bench.latest


@pytest.fixture
def release(sound_release, tmp_path):
    return shutil.copytree(sound_release, tmp_path / "v0001", copy_function=shutil.copyfile)


def edit_index(release, change):
    index = json.loads((release / "release.json").read_text())
    change(index)
    (release / "release.json").write_text(json.dumps(index))


def resealed(release):
    """With the checksums brought up to date, so that only the deeper checks can object."""
    files = [p for p in release.rglob("*") if p.is_file() and p.name != "release.json"]
    sums = {path.relative_to(release).as_posix(): sha256_of(path) for path in files}
    edit_index(release, lambda index: index.update(files=sums))
    return "\n".join(verify(release).problems)


def edit_rows(path, change):
    table = pq.read_table(path)
    rows = table.to_pylist()
    change(rows)
    pq.write_table(pa.Table.from_pylist(rows, table.schema), path)


def flipped(row):
    return {"answer": '"yes"' if row["answer"] == '"no"' else '"no"'}


def shifted(row):
    timeline = json.loads(row["timeline"])
    timeline["picture"][0]["start"] += 1
    return {"timeline": json.dumps(timeline)}


@pytest.mark.parametrize(
    ("category", "change", "problem"),
    [
        ("onset", {"question": " "}, "schema"),
        ("onset", {"answer": '"soon"'}, "do not fit the release format"),
        ("onset", {"answer": "99.0"}, "outside_clip"),
        ("onset", {"answer": "0.0"}, "onset_at_edge"),
        ("onset", {"answer": "1.0"}, "onset_in_filler"),
        ("onset", {"duration": 1.0}, "is not that of its timeline"),
        ("onset", {"split": "test"}, "belongs to onset, test"),
        ("onset", {"media": "media/other.mp4"}, "missing_media"),
        ("sync", flipped, "wrong_label"),
        ("sync", {"audio_delay_s": 9.0}, "wrong_delay"),
        ("sync", {"question": "Is it not in sync?"}, "not_counterbalanced"),
        ("next_step", {"answer": '{"action": " "}'}, "empty_answer"),
        ("next_step", {"answer": '{"action": "Step1"}'}, "answer_in_question"),
        ("next_step", {"target_start": 1.0}, "target_shown"),
        ("next_step", shifted, "not_a_prefix"),
    ],
)
def test_a_spoiled_item(release, category, change, problem):
    def spoil(rows):
        rows[0].update(change(rows[0]) if callable(change) else change)

    edit_rows(release / f"data/{category}/train.parquet", spoil)
    assert problem in resealed(release)


CLEAN = "-map_metadata", -1, "-fflags", "+bitexact", "-movie_timescale", 48000


@pytest.mark.parametrize(
    ("before", "after", "problem"),
    [
        ((), ("-c:a", "copy", "-c:v", "mpeg4"), "wrong_format: streams"),
        ((), ("-c:v", "copy", "-ar", 44100), "wrong_format: sample rate"),
        ((), ("-c", "copy", "-an"), "lacks a picture or a sound track"),
        ((), ("-c", "copy", "-frames:v", 30), "wrong_length: frames"),
        ((), ("-c", "copy", "-bsf:a", "noise=drop='gt(n,100)'"), "wrong_length: samples"),
        ((), ("-c", "copy", "-metadata", "title=yes"), "stray_metadata"),
        (("-itsscale:v", 1.25), ("-c", "copy"), "wrong_clock: frame rate"),
        ((), ("-c", "copy", "-output_ts_offset", 1), "wrong_clock: frames off the grid"),
        ((), ("-c", "copy", "-bsf:a", "setts=ts=TS+24000"), "wrong_clock: first sample"),
        ((), ("-c", "copy", "-bsf:v", "h264_metadata=aud=insert"), "tracks_differ"),
    ],
)
def test_a_spoiled_clip(release, tmp_path, before, after, problem):
    clip = items_of(release, "sync")[0]["clip"]
    ffmpeg(*before, "-i", clip, *CLEAN, *after, tmp_path / "spoiled.mp4")
    shutil.copy(tmp_path / "spoiled.mp4", clip)
    assert problem in resealed(release)


def test_a_rotated_clip(release):
    clip = items_of(release, "sync")[0]["clip"]
    data = bytearray(clip.read_bytes())
    matrix = data.index(b"tkhd") + 44
    quarter_turn = (0, 1 << 16, 0, -1 << 16, 0)
    data[matrix : matrix + 20] = b"".join(n.to_bytes(4, signed=True) for n in quarter_turn)
    clip.write_bytes(data)
    assert "wrong_format: rotation" in resealed(release)


def test_a_prefix_that_hides_the_target_behind_an_edit_list(release):
    item = items_of(release, "next_step")[0]
    data = bytearray((release / item["media_full"]).read_bytes())
    length = data.index(b"elst") + 12
    data[length : length + 4] = round(item["duration"] * 48000).to_bytes(4)
    item["clip"].write_bytes(data)
    assert "hidden_frames" in resealed(release)


@pytest.mark.parametrize("shared_by", ["origin_id", "fingerprint", "group_id", "filler"])
def test_material_in_two_splits(release, shared_by):
    def move_one_video_to_test(index):
        for category in index["counts"]:
            train = release / f"data/{category}/train.parquet"
            test = shutil.copy(train, train.with_stem("test"))
            for path, video in ((train, "v0"), (test, "v1")):
                table = pq.read_table(path)
                rows = [
                    r | {"split": path.stem} for r in table.to_pylist() if r["video_id"] == video
                ]
                pq.write_table(pa.Table.from_pylist(rows, table.schema), path)
                index["counts"][category][path.stem] = len(rows)
        index["grouping"]["borrow_within_split"] = shared_by == "filler"

    edit_index(release, move_one_video_to_test)
    if shared_by != "filler":
        assert resealed(release) == ""
        edit_rows(release / "sources.parquet", lambda r: r[0].update({shared_by: r[1][shared_by]}))
    assert "is in test and train" in resealed(release)


@pytest.mark.parametrize(
    ("change", "problems"),
    [
        (lambda rows: rows.pop(), ["release.json says 2", "2 went in, but 1 were kept"]),
        (lambda rows: rows[0].update(id=rows[1]["id"]), ["two items have the id"]),
    ],
)
def test_items_that_do_not_add_up(release, change, problems):
    edit_rows(release / "data/onset/train.parquet", change)
    found = resealed(release)
    assert all(problem in found for problem in problems)


def test_changed_missing_and_stray_files(release):
    changed, missing, *_ = sorted((release / "media").iterdir())
    changed.write_bytes(changed.read_bytes() + b"\0")
    missing.unlink()
    (release / "answers.txt").touch()
    (release / ".DS_Store").touch()
    assert sorted(verify(release).problems) == [
        "answers.txt: the file is not listed in release.json",
        f"media/{changed.name}: the file does not match its checksum",
        f"media/{missing.name}: the file is missing",
    ]
