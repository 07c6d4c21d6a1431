import copy
import json
import runpy
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from avforge.core.clock import Span
from avforge.core.errors import InputError
from avforge.gates.likeness import unlikeness
from avforge.renderers.sketches import sketch_of
from avforge.tasks.evaluation.scores import score
from avforge.tasks.formats import export
from avforge.tasks.formats.importing import import_benchmark
from avforge.tasks.formats.materializing import materialize
from avforge.tasks.release.auditing import audit
from avforge.tasks.release.verifying import verify
from tests.benches import avforge, items_of
from tests.selftiming import Film, ffmpeg, frames_of, sound_of
from tests.tasks.recipes.long_audio.test_formats import BELL
from tests.tasks.recipes.long_audio.test_formats import published as benchmark


def using(items, video):
    """With the rest of their bundles."""
    hit = {i["bundle_id"] for i in items if f'"mine/{video}"' in i["timeline"]}
    return {item["id"] for item in items if item["bundle_id"] in hit}


def ids(release):
    return {item["id"] for item in items_of(release)}


def a_lender(items):
    return next(
        piece["source"]["id"].removeprefix("mine/")
        for item in items
        for piece in json.loads(item["timeline"])["picture"]
        if piece["source"]["id"] != f"mine/{item['video_id']}"
    )


def test_json_lines_hold_each_item_with_its_prompt_and_clip(published, tmp_path):
    out = export(published.latest, "jsonl", tmp_path / "out").out
    lines = [json.loads(line) for f in out.glob("*.jsonl") for line in f.read_text().splitlines()]
    lines.sort(key=lambda line: line["id"])
    for line, item in zip(lines, items_of(published.latest), strict=True):
        assert (line["id"], line["answer"]) == (item["id"], item["answer"])
        assert line["prompt"] == f"{item['question']}\n{item['response_format']}"
        assert (out / line["media"]).read_bytes() == item["clip"].read_bytes()


def test_the_lmms_hooks_give_our_scores(published, tmp_path):
    out = export(published.latest, "lmms-eval", tmp_path / "out").out
    hooks = runpy.run_path(str(out / "utils.py"))
    docs = pq.read_table(out / "data/bench_onset.parquet").to_pylist()
    said = [str(float(doc["answer"]) + 0.7) for doc in docs[1:]] + ["no idea"]
    pairs = list(zip([*docs[1:], docs[0]], said, strict=True))
    results = [hooks["score"](doc, [text]) for doc, text in pairs]
    ours = score(published.latest, [{"id": d["id"], "response": t} for d, t in pairs])["onset"]
    theirs = {name: hooks["mean"]([each[name] for each in results]) for name in results[0]}
    assert theirs | {"n": len(docs)} == pytest.approx(ours)
    assert theirs["mae"] == pytest.approx(0.7)


def test_a_media_free_release_has_no_picture_and_is_scored_like_the_whole(published, media_free):
    assert not (media_free / "media").exists()
    assert "<img" not in (media_free / "report.html").read_text()
    assert verify(media_free).problems == []
    assert audit(media_free).findings == audit(published.latest).findings
    identity = json.loads((published.latest / "release.json").read_text())["identity"]
    answers = [
        {"id": item["id"], "response": json.dumps(item["answer"]), "release": identity}
        for item in items_of(media_free)
    ]
    assert score(media_free, answers)["onset"]["acc@1s"] == 1
    with pytest.raises(InputError, match="Run `avforge materialize` first"):
        export(media_free, "lmms-eval", out := media_free.parent / "tasks")
    assert not out.exists()


def test_nothing_of_a_withheld_split_is_left(published, media_free, tmp_path):
    out = export(media_free, "media-free", tmp_path / "out", withhold_test=True).out
    assert verify(out).problems == []
    items = items_of(published.latest)
    assert ids(out) == {item["id"] for item in items if item["split"] == "train"}
    content = "".join(
        str(pq.read_table(file).to_pylist()) if file.suffix == ".parquet" else file.read_text()
        for file in out.rglob("*.*")
    )
    for item in (item for item in items if item["split"] == "test"):
        for secret in (item["id"], item["bundle_id"], item["media"], f"mine/{item['video_id']}"):
            assert secret not in content
    index = json.loads((out / "release.json").read_text())
    assert {index["manifest"].get("seed"), *(m["seed"] for m in index["methods"].values())} == {
        None
    }


def test_materializing_the_same_files_gives_the_same_clips(published, media_free, tmp_path):
    shutil.copytree(published.folder / "videos", tmp_path / "mine/deep")
    done = avforge("materialize", media_free, "--media", "mine", "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert verify(tmp_path / "out").problems == []
    for made, item in zip(items_of(tmp_path / "out"), items_of(published.latest), strict=True):
        assert made["clip"].read_bytes() == item["clip"].read_bytes()
    assert not list((tmp_path / "out").glob(".*"))


def test_each_copy_is_checked_and_what_is_missing_is_listed(published, media_free, tmp_path):
    videos, mine, out = published.folder / "videos", tmp_path / "mine", tmp_path / "out"
    mine.mkdir()
    again = "-crf", 26, "-preset", "ultrafast", "-b:a", "96k"
    for number in range(6):
        ffmpeg("-i", videos / f"v{number}.mp4", *again, mine / f"v{number}.mov")
    done = materialize(media_free, [mine], out)
    assert (done.missing, done.identical, ids(out)) == ([], 0, ids(published.latest))
    assert verify(out).problems == []
    for made, item in zip(items_of(out, "onset"), items_of(published.latest, "onset"), strict=True):
        assert frames_of(made["clip"]) == frames_of(item["clip"])
        assert np.corrcoef(sound_of(made["clip"]), sound_of(item["clip"]))[0, 1] > 0.95

    items, out = items_of(published.latest), tmp_path / "second"
    spoilers = {
        "missing": lambda copy: None,
        "other_length": lambda copy: ffmpeg("-i", videos / "v1.mp4", "-t", 6, *again, copy),
        "other_content": lambda copy: Film(99, 8).write(copy),
    }
    for reason, spoil in spoilers.items():
        (mine / "v1.mov").unlink(missing_ok=True)
        spoil(mine / "v1.mov")
        done = materialize(media_free, [mine], out)
        assert [(each.id, each.reason) for each in done.missing] == [("mine/v1", reason)]
        assert ids(out) == ids(published.latest) - using(items, "v1")
        assert verify(out).problems == []
    assert "removed \\(missing media\\)" in (out / "README.md").read_text()
    assert materialize(media_free, [mine, videos], out).missing == []
    assert ids(out) == ids(published.latest)


@pytest.mark.parametrize("form", ["release", "jsonl"])
def test_excluding_a_video_removes_what_borrowed_from_it(published, tmp_path, form):
    items = items_of(published.latest)
    gone = using(items, lender := a_lender(items))
    assert {item["video_id"] for item in items if item["id"] in gone} > {lender}
    out = export(published.latest, form, tmp_path / "out", exclude=[lender]).out
    left = [item for item in items if item["id"] not in gone]
    paths = {item[key] for item in left for key in item if key.startswith("media")}
    assert {f"media/{file.name}" for file in (out / "media").iterdir()} == paths
    if form == "release":
        assert ids(out) == {item["id"] for item in left}
        assert verify(out).problems == []
    with pytest.raises(InputError, match="no source video has the id 'v77'"):
        export(published.latest, form, tmp_path / "other", exclude=[lender, "v77"])


def test_a_build_leaves_out_what_its_manifest_excludes(published, tmp_path):
    shutil.copytree(published.folder, tmp_path / "bench", symlinks=True)
    bench = replace(copy.deepcopy(published), folder=tmp_path / "bench")
    lender = a_lender(items_of(bench.latest, "onset"))
    built = bench.build(exclude=[f"mine/{lender}"], categories=["onset"])
    assert built.rejected["sources"] == {"excluded": 1}
    assert verify(built.release).problems == []
    shown = {frame.number for item in items_of(built.release) for frame in frames_of(item["clip"])}
    assert shown
    assert int(lender[1:]) not in shown


def test_a_recording_is_materialized_from_another_encoding(tmp_path):
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio/-show.wav", Film(1, 70).wave(), 48_000)
    imported = import_benchmark(benchmark(tmp_path, BELL), tmp_path / "work", tmp_path / "audio")
    free = export(imported.release, "media-free", tmp_path / "free").out
    (mine := tmp_path / "mine").mkdir()
    soundfile.write(mine / "-show.flac", np.roll(Film(1, 70).wave(), 10_000), 48_000)
    done = materialize(free, [mine], tmp_path / "out")
    assert (done.release, done.missing[0].reason) == (None, "other_content")
    soundfile.write(mine / "-show.flac", Film(1, 70).wave() / 2, 48_000)
    assert materialize(free, [mine], tmp_path / "out").missing == []
    assert verify(tmp_path / "out").problems == []


@pytest.mark.parametrize(
    ("edit", "how"),
    [
        (("-vf", "scale=80:48,eq=brightness=0.02", "-af", "volume=0.6", "-crf", 30), None),
        (("-af", "adelay=120:all=1"), "sound"),
        (("-af", "volume=0:enable='between(t,2,3.5)'"), "sound"),
        (("-vf", "tpad=start=8:start_mode=clone"), "picture"),
        (("-vf", "hflip"), "picture"),
    ],
)
def test_a_sketch_tells_another_encoding_from_other_content(shared, tmp_path, edit, how):
    video, quick = shared / "media/video/KlsG1EnBEjc_000361.mp4", ("-t", 5, "-preset", "ultrafast")
    ffmpeg("-i", video, "-vf", "scale=160:96", *quick, tmp_path / "a.mp4")
    ffmpeg("-i", tmp_path / "a.mp4", *edit, *quick, tmp_path / "b.mp4")
    pairs = zip(
        ("picture", "sound"), *(sketch_of(tmp_path / f"{n}.mp4") for n in "ab"), strict=True
    )
    assert [pair[0] for pair in pairs if unlikeness(*pair, Span(0, 5))] == ([how] if how else [])
