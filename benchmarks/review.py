"""Times the review page, `explain` and `diff` on a release of 45,000 items.

    python -m benchmarks.review RELEASE... [--items N]

The items of the given releases are repeated under new ids. Each copy has its own link to the
clip, so that the browser fetches it and the server measures it anew.
"""

import argparse
import json
import os
import shutil
import statistics
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import sync_playwright

from avforge.core.hashing import digest, sha256_of
from avforge.core.release import INDEX, REJECTED, SOURCES, items_path
from avforge.review.catalog import Catalog
from benchmarks.commands import timed
from tests.review.sittings import reviewing

SPLITS = ["train"] * 10 + ["validation"] + ["test"] * 2
REJECTIONS_AN_ITEM = 2
# The item's words, spans, waveform and frame are all there, and have been painted.
SHOWN = """async (before) => {
  const ready = () => {
    const clip = document.querySelector("#screen > *");
    const { item, waveform } = document.body.dataset;
    return item && item !== before && waveform === clip.src && clip.readyState > 1 && !clip.seeking;
  };
  while (!ready()) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return [document.body.dataset.item, (performance.now() - (window.pressed ?? 0)) / 1000];
}"""


def enlarge(templates, folder, count):
    models, methods = defaultdict(list), {}
    for catalog in templates:
        methods |= catalog.release.methods
        for row in (row for path in catalog.paths for row in catalog.read(path).to_pylist()):
            models[row["category"]].append((catalog.folder, row))
    (folder / "media").mkdir(parents=True)
    tables, files, counts = defaultdict(list), {}, defaultdict(dict)
    for category, rows in models.items():
        for number, (origin, row) in enumerate(islice(cycle(rows), -(-count // len(models)))):
            copy = row | {key: digest(key, category, number) for key in ("id", "bundle_id")}
            copy |= {"group_id": digest(number // 2), "split": SPLITS[number // 2 % len(SPLITS)]}
            for key in (key for key in row if key.startswith("media")):
                copy[key] = f"media/{digest(key, copy['id'])}{Path(row[key]).suffix}"
                os.link(origin / row[key], folder / copy[key])
                files[copy[key]] = "0" * 64
            tables[path := items_path(category, copy["split"])].append(copy)
            counts[category][copy["split"]] = len(tables[path])
    spare = {"category": "span", "dataset": "ave", "stage": "select", "reason": "reserve"}
    spare |= {"detail": "validation is full, and keeps this one as a spare", "trail": ["a" * 60]}
    names = map(digest, range(REJECTIONS_AN_ITEM * count))
    tables[REJECTED] = [spare | {"id": name, "video_id": name[:11]} for name in names]
    tables[SOURCES] = [{"id": f"v{n}", "group_id": digest(n)} for n in range(count // 2)]
    for path, rows in tables.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows), folder / path, 10_000, compression="zstd")
        files[path] = sha256_of(folder / path)
    changes = {"files": files, "counts": dict(counts), "methods": methods, "pending": {}}
    templates[0].release.model_copy(update=changes).write(folder / INDEX)
    return tables


def time_page(release, presses, *options):
    start = time.perf_counter()
    with reviewing(release, *options) as (url, _), sync_playwright() as playwright:
        print(
            f"review {' '.join(options)}\n  prints its address: {time.perf_counter() - start:.2f} s"
        )
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script("addEventListener('keydown', (e) => window.pressed = e.timeStamp)")
        page.goto(url, wait_until="commit")
        item, opened = page.evaluate(SHOWN, None)
        print(f"  the page opens: {opened:.2f} s")
        waits = []
        for _ in range(presses):
            page.wait_for_timeout(300)
            page.keyboard.press("a")
            item, seconds = page.evaluate(SHOWN, item)
            waits.append(seconds)
        print(
            f"  from A to the next item, {presses} times: median {statistics.median(waits):.3f} s, "
            f"95% within {sorted(waits)[presses * 95 // 100]:.3f} s, slowest {max(waits):.3f} s"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", type=Path, nargs="+")
    parser.add_argument("--items", type=int, default=45_000)
    parser.add_argument("--size", type=int, default=32, help="of the sample that is judged")
    options = parser.parse_args()
    templates = [Catalog(folder) for folder in options.releases]
    with TemporaryDirectory(dir=templates[0].folder.parents[1]) as workspace:
        release = Path(workspace) / "releases" / "v0001"
        tables = enlarge(templates, release, options.items)
        counts = json.loads((release / INDEX).read_text())["counts"]
        print(f"{sum(sum(row.values()) for row in counts.values()):,} items of {len(counts)} kinds")
        time_page(release, options.size * len(counts) - 1, "--size", str(options.size))
        time_page(release, 10, "--all")
        [*_, last] = (path for path in tables if path.endswith("train.parquet"))
        for name, path in (("an item", last), ("a rejection", REJECTED)):
            explained = timed("explain", release, tables[path][-1]["id"])
            print(f"explain {name}: {explained.wall_s:.2f} s")
        print(f"review --summary: {timed('review', release, '--summary').wall_s:.2f} s")

        changed = shutil.copytree(release, release.with_name("v0002"), ignore=lambda *_: ["media"])
        document = json.loads((changed / INDEX).read_text())
        for title, paths in (("one table", [last]), ("every table", tables)):
            document["files"] |= dict.fromkeys(paths, "another checksum")
            (changed / INDEX).write_text(json.dumps(document))
            print(f"diff, comparing {title}: {timed('diff', release, changed).wall_s:.2f} s")


if __name__ == "__main__":
    main()
