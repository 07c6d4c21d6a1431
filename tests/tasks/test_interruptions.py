import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from avforge.core.errors import BuildError, Outage, explaining_io
from avforge.renderers import process
from avforge.tasks.release import linking
from avforge.tasks.release.verifying import verify
from tests.benches import items_of
from tests.selftiming import Film

SETTINGS = {
    "sources": [{"dataset": "table", "media": "videos"}],
    "categories": ["sync"],
    "splits": {"test": 4},
    "settings": {"sync": {"mechanisms": ["global_shift"], "clip_s": [3, 3], "region_s": [2, 2]}},
}


def build_until(manifest, rename):
    script = Path(__file__).with_name("killed_build.py")
    command = [sys.executable, script, manifest, str(rename)]
    return subprocess.run(command, stdout=subprocess.PIPE, timeout=300)


def fake_ffmpeg(folder, monkeypatch, script):
    (program := folder / "ffmpeg").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_a_build_that_is_killed_anywhere_ends_the_same_when_run_again(bench):
    for number in range(2):
        bench.add(Film(number, 4))
    manifest = bench.manifest(**SETTINGS)
    renames = int(build_until(manifest, 0).stdout)
    undisturbed = items_of(bench.latest)

    # The last few are the split ledger, the tables, the release's folder and the link to it.
    for rename in sorted(
        {*range(2, renames, 8), *range(renames - 7, renames + 1)} - {renames - 3, renames - 4}
    ):
        shutil.rmtree(bench.work)
        assert build_until(manifest, rename).returncode < 0
        assert all(verify(release).ok for release in bench.work.glob("releases/v*"))
        bench.build()
        assert items_of(bench.latest) == undisturbed
        assert sorted(os.listdir(bench.work / "releases")) == ["latest", "v0001"]  # noqa: PTH208


def test_a_full_disk_stops_the_build_and_leaves_the_last_release(bench, tmp_path, monkeypatch):
    for number in range(2):
        bench.add(Film(number, 4))
    bench.build(**SETTINGS)
    before = items_of(bench.latest)

    with monkeypatch.context() as patch:
        # Real ffmpeg, with its output turned to a device that is always full.
        real = shutil.which("ffmpeg")
        swap = 'for a; do shift; case $a in *.picture) a=/dev/full;; esac; set -- "$@" "$a"; done'
        fake_ffmpeg(tmp_path, patch, f'{swap}\nexec {real} "$@"')
        with pytest.raises(BuildError, match="the disk is full"):
            bench.build(render={"splice": False})

    with monkeypatch.context() as patch:
        patch.setattr(linking, "share", lambda *_: Path("/dev/full").write_bytes(b"clip"))
        with pytest.raises(BuildError, match="the disk is full"), explaining_io():
            bench.build()

    assert (items_of(bench.latest), verify(bench.latest).ok) == (before, True)
    assert not (bench.work / "releases/.staging").exists()
    assert bench.build().release.name == "v0002"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("exec sleep 60", "passed its limit"),
        ("kill -9 $$", "stopped by a signal"),
        (f"echo '{os.strerror(errno.EIO)}' >&2; exit 1", "Input/output error"),
    ],
)
def test_an_outage_is_neither_a_rejection_nor_cached(bench, tmp_path, monkeypatch, script, message):
    bench.add(Film(1, 4))
    with monkeypatch.context() as patch:
        fake_ffmpeg(tmp_path, patch, script)
        # On a loaded machine the other scripts could pass a short limit too.
        patch.setattr(process, "BASE_LIMIT_S", 1 if "sleep" in script else 120)
        patch.setattr(process, "LIMIT_PER_MEDIA_S", 0)
        with pytest.raises(Outage, match=message):
            bench.build(**SETTINGS)
    built = bench.build()
    assert (built.counts, built.rejected) == ({"sync": {"test": 4}}, {})
