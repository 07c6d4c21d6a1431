"""Times `avforge export --format sft`, start-up included, beside one ffmpeg for each crop.

    python benchmarks/sft_export.py RELEASE [--crops 8]

Only items that are really cut are exported. The others are copied, which would flatter the ratio.
"""

import argparse
import json
import os
import resource
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.compute as pc
import pyarrow.parquet as pq
from commands import timed
from rendering_workloads import ffmpeg

from avforge.categories import CATEGORIES
from avforge.core.hashing import sha256_of
from avforge.core.release import INDEX, Release, items_path
from avforge.renderers.muxing import AAC_OPTIONS
from avforge.tasks.scheduling import usable_cores


def records_in(folder):
    return [json.loads(line) for line in (folder / "train.jsonl").read_text().splitlines()]


def is_cut(category, row):
    held = category.kept(category.decode(row["answer"]), row)
    needed = max((span.end for span in held), default=0) - min((s.start for s in held), default=0)
    return (
        category.croppable
        and category.material == "video"
        and needed < 29.9
        and row["duration"] > 30
    )


def narrowed(folder, count, out):
    """A release of the first items that get cut. Ids are hashes, so they are a fair draw."""
    release, counts, files = Release.open(folder), {}, {}
    paths = {name: items_path(name, "train") for name, n in release.counts.items() if "train" in n}
    tables = {name: pq.read_table(folder / path) for name, path in paths.items()}
    rows = [row for table in tables.values() for row in table.to_pylist()]
    cut = sorted(row["id"] for row in rows if is_cut(CATEGORIES.get(row["category"]), row))
    print(f"{len(cut)} of {len(rows)} items are cut")
    for name, table in tables.items():
        if kept := table.filter(pc.field("id").isin(cut[:count])):
            (file := out / paths[name]).parent.mkdir(parents=True)
            pq.write_table(kept, file)
            counts[name], files[paths[name]] = {"train": len(kept)}, sha256_of(file)
    shutil.copytree(folder / "media", out / "media", copy_function=os.link)
    release.model_copy(update={"counts": counts, "files": release.files | files}).write(out / INDEX)
    return out


def baseline(release, records, out):
    """Wall and CPU seconds, with one ffmpeg a core."""
    files = release.glob("data/*/train.parquet")
    media = {row["id"]: row["media"] for file in files for row in pq.read_table(file).to_pylist()}

    def crop(record):
        ffmpeg(
            *("-ss", record["start"], "-t", record["duration"]),
            *("-i", release / media[record["id"]], "-preset", "veryfast", "-crf", 20),
            *(word for name, value in AAC_OPTIONS.items() for word in (f"-{name}", value)),
            *("-b:a", "128k", out / f"{record['id']}.mp4"),
        )

    def cpu_s():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = time.perf_counter(), cpu_s()
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(crop, records))
    return time.perf_counter() - start[0], cpu_s() - start[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("release", type=Path)
    parser.add_argument("--crops", type=int, default=100, help="the most that are timed")
    given = parser.parse_args()
    with TemporaryDirectory(dir=given.release.resolve().parent) as scratch:
        release = narrowed(given.release, given.crops, Path(scratch, "release"))
        ours = timed("export", release, "--format", "sft", "--out", out := Path(scratch, "set"))
        wall_s, cpu_s = baseline(release, records := records_in(out), Path(scratch))
    print(f"{len(records)} crops\nours: {ours}\nffmpeg: {wall_s:.1f} s ({cpu_s:.1f} s of CPU)")
    print(f"{wall_s / ours.wall_s:.1f} times as fast, on {cpu_s / ours.cpu_s:.1f} times less CPU")


if __name__ == "__main__":
    main()
