import os

import pytest

from avforge.converters import CONVERTERS, convert
from avforge.core.errors import InputError
from avforge.core.manifest import load_manifest
from avforge.tasks.init import find_datasets, write_manifest
from tests.converters.samples import HEADER, lay_out

AVE = "Bark&a&good&1&4\nBark&b&good&2&5\n"
UNAV = {"database": {v: {"duration": 30, "annotations": []} for v in ("a", "u", "v")}}


def entries(folder):
    """Each source as (title, root or annotations, media, videos with media)."""

    def short(path):
        return path and path.relative_to(folder).as_posix()

    return [
        (e.title, short(e.root or e.annotations), short(e.media), found.with_media)
        for found in find_datasets(folder).found
        for e in [found.entry]
    ]


def test_the_real_downloads_are_all_found(shared):
    findings = find_datasets(shared / "upstream")
    downloads = {name for name, each in CONVERTERS.entries.items() if each.known_by}
    assert {f.entry.dataset: f.entry.root.name for f in findings.found} == {n: n for n in downloads}
    assert (len(downloads), findings.skipped) == (11, ())


def test_maverix_is_named_with_what_it_needs(tmp_path):
    lay_out(
        tmp_path, {"Annotations.txt": AVE, "hub/maverix/test.jsonl": {"clip": "a", "q": "Who?"}}
    )
    [skipped] = find_datasets(tmp_path).skipped
    assert (skipped.path.name, "`dataset: maverix`" in skipped.reason) == ("test.jsonl", True)


def test_downloads_tables_and_folders_side_by_side(tmp_path):
    ov = {"a": {"category": "rain", "label": str([1] * 10)}, "o": {"category": "x", "label": "[]"}}
    files = {
        "AVE_Dataset/Annotations.txt": AVE,
        "AVE_Dataset/AVE/a.mp4": "ave",
        "meta_anno_files/released_ovavel_dataset_anno.json": ov,
        "raw/val/rain/o.mp4": "",
        "UnAV/annotations/unav100_annotations.json": UNAV,
        "UnAV/raw_videos/a.mp4": "unav",
        "R-AVST/Annotations/xml_test_QA.json": [{"video_name": "a", "annotation": []}],
        "study/events.csv": HEADER + "001,1,2,dog\n",
        "study/clips/001.mov": "",
        "study/budget.csv": "item,cost\ncamera,300\n",
        "holiday/june/001.mp4": "",
        "holiday/july/002.mp4": "",
    }
    assert entries(lay_out(tmp_path, files)) == [
        ("ave", "AVE_Dataset", None, 1),
        ("ov_avebench", "meta_anno_files", "raw/val/rain", 1),
        ("unav100", "UnAV", None, 1),
        ("r_avst", "R-AVST", "UnAV/raw_videos", 1),
        ("events", "study/events.csv", "study/clips", 1),
        ("holiday", None, "holiday", 2),
    ]


def test_a_few_shared_ids_do_not_make_a_folder_a_datasets_media(tmp_path):
    files = {"ave/Annotations.txt": AVE} | {f"other/{name}.mp4": "" for name in "axyz"}
    assert entries(lay_out(tmp_path, files)) == [
        ("ave", "ave", None, 0),
        ("other", None, "other", 4),
    ]


def test_the_folder_may_itself_be_the_download(tmp_path):
    files = {"Annotations.txt": AVE, "AVE/a.mp4": "", "AVE/b.mp4": ""}
    assert entries(lay_out(tmp_path, files)) == [("ave", ".", None, 2)]


def test_folders_with_namesakes_become_separate_sources(tmp_path):
    files = {"days/1/clip.mp4": "one", "days/2/clip.mp4": "two", "table/1/x.mp4": ""}
    assert [entry[::2] for entry in entries(lay_out(tmp_path, files))] == [
        ("1", "days/1"),
        ("2", "days/2"),
        ("table_2", "table"),
    ]


def test_what_cannot_be_used_is_named_in_the_manifest(tmp_path):
    files = {
        "one/Annotations.txt": AVE,
        "two/Annotations.txt": AVE,
        "coin/COIN.json": "<html>",
        "mine.csv": (HEADER + "a,1,2,狗\n").encode("gbk"),
        "bad.csv": HEADER + "a,2,1,dog\n",
        "stray.mp4": "",
        "more/x.mp4": "",
        "one/AVE/a.mp4": "",
    }
    written = write_manifest(lay_out(tmp_path, files), tmp_path / "m.yaml")
    text = written.file.read_text()
    assert [entry.title for entry in load_manifest(written.file).sources] == ["ave", "more"]
    assert "# Left out: two: a second copy of ave" in text
    assert "COIN.json is not valid JSON" in text
    assert "mine.csv is not UTF-8" in text
    assert "bad.csv: no row can be used (bad.csv row 2" in text
    assert "# Left out: .: its videos lie beside other sources'" in text


def test_odd_names_stay_text(tmp_path):
    names = ["007", "1e3", "null", "no", "~", "~root", "a: b", "#x", "- y", "*z", "2024-01-02", "²"]
    names += ['say "hi"', "back\\slash", "two\nlines", "a\u2028b", " edge ", "视频🎬", "{a}", "%"]
    lay_out(tmp_path, {f"{name}/v{n}.mp4": "" for n, name in enumerate(names)})
    lay_out(tmp_path, {"bad\nname: x.csv": HEADER + "a,2,1,dog\n"})
    manifest = load_manifest(write_manifest(tmp_path, tmp_path / "m.yaml").file)
    assert sorted(entry.media.name for entry in manifest.sources) == sorted(names)
    assert all(convert(entry, where="m").sources[0].media for entry in manifest.sources)


def test_manifest_and_data_can_move_together(tmp_path):
    lay_out(tmp_path / "old/data", {"ave/Annotations.txt": AVE})
    write_manifest(tmp_path / "old/data", tmp_path / "old/bench/m.yaml")
    (tmp_path / "old").rename(tmp_path / "new")
    [entry] = load_manifest(tmp_path / "new/bench/m.yaml").sources
    assert entry.root == tmp_path / "new/data/ave"


def test_trees_of_frames_are_not_walked(tmp_path, monkeypatch):
    files = {f"stills/{n:03d}/0.jpg": "" for n in range(100)} | {"mine/a.mp4": ""}
    files |= {"P01/rgb_frames/P01_01/0.jpg": ""}
    lay_out(tmp_path, files)
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(str(path)) or scandir(path))
    findings = find_datasets(tmp_path)
    assert sum("/stills/" in path for path in listed) == 30
    assert not any("rgb_frames" in path for path in listed)
    assert [each.path.name for each in findings.skipped] == ["stills"]
    assert [each.entry.name for each in findings.found] == ["mine"]


def test_errors_write_nothing(tmp_path):
    out = tmp_path / "m.yaml"
    with pytest.raises(InputError, match="there is no folder"):
        write_manifest(tmp_path / "absent", out)
    with pytest.raises(InputError, match="holds no dataset"):
        write_manifest(tmp_path, out)
    assert not out.exists()
    lay_out(tmp_path, {"a.mp4": "", "m.yaml": "mine"})
    with pytest.raises(InputError, match="exists already"):
        write_manifest(tmp_path, out)
    assert out.read_text() == "mine"
    with pytest.raises(InputError, match="cannot write"):
        write_manifest(tmp_path, out / "below.yaml")


def test_each_manifest_gets_a_seed_that_nobody_could_guess(tmp_path):
    data = lay_out(tmp_path / "data", {"Annotations.txt": AVE})
    seeds = {load_manifest(write_manifest(data, tmp_path / name).file).seed for name in "ab"}
    assert len(seeds) == 2 and min(seeds) >= 10**18
