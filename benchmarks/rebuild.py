"""Builds at the paper's scale: the first, with nothing changed, and after one rule has changed.

    python -m benchmarks.rebuild FOLDER [--upstream ../shared/upstream] [--copies 1] [--seed 0]

The annotations are real, and each video is a tiny film of the annotated length. Each build is the
real command, with its Prefect server. The first runs on the stand-ins in `hollow.py`.
"""

import argparse
import json
import math
import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from avforge.converters import convert
from avforge.core.manifest import SourceEntry
from benchmarks.commands import timed
from benchmarks.rendering_workloads import ffmpeg

VIDEOS = {"ave": 3000, "unav100": 5400, "coin": 9000, "epic_kitchens_100": 138}
# onset and next_step take all that they can get. The others make up 45,000.
ITEMS = {"span": 6900, "sync": 9000, "chain": 5600, "conditioned": 10500}
LONGEST_S = 2400


def film(folder, seconds):
    if not (master := folder / "master.mp4").exists():
        picture, sound = "testsrc2=s=32x32:r=5", "anoisesrc=r=8000:seed=1"
        inputs = ("-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", sound)
        ffmpeg(*inputs, "-t", LONGEST_S, "-bf", 0, "-g", 10, "-b:a", "8k", master)
    if not (file := folder / f"{seconds}.mp4").exists():
        ffmpeg("-i", master, "-t", seconds, "-c", "copy", file)
    return file


def lay_out(folder, upstream, seed):
    (folder / "films").mkdir(parents=True)
    for dataset, count in VIDEOS.items():
        entry = SourceEntry(dataset=dataset, root=upstream / dataset)
        lengths = {
            source.video_id: math.ceil(source.annotated_s or max(marks) + 2)
            for source in convert(entry, where=dataset).sources
            if (marks := [mark.span.end for mark in (*source.events, *source.steps)])
        }
        fitting = sorted(name for name, seconds in lengths.items() if seconds <= LONGEST_S)
        (folder / dataset).mkdir()
        for name in random.Random(seed).sample(fitting, min(count, len(fitting))):
            (folder / dataset / f"{name}.mp4").hardlink_to(film(folder / "films", lengths[name]))


def manifest(folder, upstream, copies, **next_step):
    document = {
        "name": "scale",
        "splits": {"validation": 500, "test": 1000},
        "caps": {"per_category": {name: count * copies for name, count in ITEMS.items()}},
        # The films are links to a few files, which must not make their videos one group.
        "settings": {"groups": {"by_media": False}, "next_step": next_step},
        "sources": [
            {"dataset": name, "name": f"{name} {copy}", "root": str(upstream / name), "media": name}
            for copy in range(copies)
            for name in VIDEOS
        ],
    }
    (file := folder / "scale.yaml").write_text(json.dumps(document))
    return file


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--upstream", type=Path, default=Path("../shared/upstream"))
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder, upstream = arguments.folder, arguments.upstream.resolve()
    if not folder.exists():
        lay_out(folder, upstream, arguments.seed)
    file = manifest(folder, upstream, arguments.copies)
    home = folder.resolve() / "prefect"
    shutil.rmtree(home, ignore_errors=True)
    os.environ |= {"PREFECT_HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[1])}
    first = timed(film(folder / "films", 1), "build", file, module="benchmarks.hollow")
    items = sum(sum(each.values()) for each in first.output["counts"].values())
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        [(tasks,)] = database.execute("SELECT count(*) FROM task_run")
    print(f"first build: {first}, with {items:,} items and {tasks:,} Prefect tasks", flush=True)

    unchanged = timed("build", file)
    assert not unchanged.output["new"]
    print(f"nothing changed: {unchanged}", flush=True)
    manifest(folder, upstream, arguments.copies, min_target_lead_s=0.5)
    one = timed("build", file, "--only", "next_step")
    assert one.output["new"]
    print(f"--only next_step: {one}, with {one.output['rendered']:,} clips rendered")


if __name__ == "__main__":
    main()
