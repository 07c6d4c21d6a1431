import json
import os
import random
import shutil

import av
import pytest

from avforge.core.errors import BuildError, Reject
from avforge.core.hashing import sha256_of
from avforge.core.workspace import Workspace
from avforge.renderers.pictures import Pictures
from avforge.tasks.clips.trimming import trim
from avforge.tasks.release.verifying import verify
from tests.benches import avforge, items_of
from tests.selftiming import Film, frames_of


@pytest.fixture
def bench(bench):
    bench.add(Film(1, 6))
    for step in range(4):
        bench.row("v1", 2.5 + step / 2, 2.8 + step / 2, f"step{step}", kind="step")
    bench.manifest(categories=["next_step"])
    return bench


def cached(bench):
    return sorted(bench.work.glob("cache/clips/*/*.mp4"))


def overwrite(path, at, data):
    path.chmod(0o644)
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)


@pytest.fixture
def no_reflinks(monkeypatch):
    monkeypatch.setattr("avforge.core.files._FICLONE", 0)


def test_releases_and_the_cache_share_read_only_files(bench, no_reflinks):
    bench.build()
    bench.build(name="renamed", only="next_step")
    assert [(each.stat().st_nlink, each.stat().st_mode & 0o222) for each in cached(bench)] == [
        (3, 0),
        (3, 0),
    ]
    shutil.rmtree(bench.work / "cache")
    assert verify(bench.latest, deep=True).ok


def test_media_is_copied_where_it_cannot_be_linked(bench, no_reflinks, monkeypatch):
    def refuse(*_):
        raise OSError("links are not supported")

    monkeypatch.setattr("pathlib.Path.hardlink_to", refuse)
    bench.build()
    assert [each.stat().st_nlink for each in cached(bench)] == [1, 1]
    assert verify(bench.latest).ok


def test_a_write_through_a_link_reaches_no_later_release(bench, no_reflinks):
    bench.build()
    overwrite(items_of(bench.latest)[0]["clip"], 2000, b"damage")
    with pytest.raises(BuildError, match="was damaged"):
        bench.build()
    assert bench.build().release.name == "v0002"
    assert verify(bench.latest).ok


def test_gc_removes_the_clips_of_deleted_releases_and_nothing_else(bench):
    bench.build()
    old = cached(bench)
    bench.build(render={"crf": 30})
    (reply := Workspace(bench.work).reply("ab12")).parent.mkdir(parents=True)
    reply.write_text("{}")
    assert trim(Workspace(bench.work)).removed == 0

    shutil.rmtree(bench.work / "releases/v0001")
    size = sum(map(os.path.getsize, old))
    assert trim(Workspace(bench.work), dry_run=True).freed_bytes >= size
    assert len(cached(bench)) == 4
    done = json.loads(avforge("gc", bench.manifest(), "--json").stdout)
    assert (done["removed"], done["kept"], reply.exists()) == (2, 2, True)
    assert not set(old) & set(cached(bench))
    assert bench.build().rendered == 0


def test_clips_that_cannot_be_spliced_are_encoded_whole_and_counted(bench, monkeypatch):
    def fail(*_):
        raise Reject("undecodable", "a seam is broken")

    assert bench.build(render={"crf": 21}).encoded_whole == 0
    spliced = frames_of(items_of(bench.latest)[0]["clip"])
    monkeypatch.setattr(Pictures, "spliced", fail)
    assert [bench.build(render={}).encoded_whole for _ in range(2)] == [2, 2]
    assert frames_of(items_of(bench.latest)[0]["clip"]) == spliced


def test_only_a_deep_check_decodes_far_from_seams(bench):
    bench.build()
    path = items_of(bench.latest)[0]["media_full"]
    with av.open(clip := bench.latest / path) as container:
        copied = [each for each in container.demux(video=0) if each.is_keyframe][-2]
    overwrite(clip, copied.pos + 12, random.Random(0).randbytes(28))
    index = json.loads((bench.latest / "release.json").read_text())
    index["files"][path] = sha256_of(clip)
    (bench.latest / "release.json").write_text(json.dumps(index))
    assert verify(bench.latest).ok
    done = avforge("verify", bench.latest, "--deep")
    assert (done.returncode, path in done.stdout) == (1, True)


def test_only_refuses_a_table_that_was_replaced_by_an_older_file(bench):
    bench.build()
    overwrite(table := bench.latest / "sources.parquet", 8, b"other")
    os.utime(table, (0, 0))
    with pytest.raises(BuildError, match=r"sources\.parquet is missing or changed"):
        bench.build(only="next_step")


@pytest.mark.parametrize("cache_is_lost", [False, True])
def test_a_clip_that_was_replaced_by_an_older_file_reaches_no_later_release(bench, cache_is_lost):
    bench.build()
    clip = items_of(bench.latest)[0]["clip"]
    content = clip.read_bytes()
    clip.unlink()
    clip.write_bytes(content[:2000] + b"damage" + content[2006:])
    os.utime(clip, (0, 0))
    if cache_is_lost:
        shutil.rmtree(bench.work / "cache")
    with pytest.raises(BuildError, match=f"{clip.name} is missing or changed"):
        bench.build(only="next_step")
    assert bench.build().release.name == "v0002"
    assert verify(bench.latest).ok


def test_the_clips_of_a_copied_workspace_are_read_once(bench, monkeypatch):
    def noted(file):
        read.append(file.suffix)
        return sha256_of(file)

    read = []
    bench.build()
    for clip in bench.latest.glob("media/*"):
        os.utime(clip)
    monkeypatch.setattr("avforge.tasks.release.linking.sha256_of", noted)
    assert [(bench.build().new, read.count(".mp4")) for _ in range(2)] == [(False, 2)] * 2
