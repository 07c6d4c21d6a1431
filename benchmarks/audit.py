"""What blind baselines score under each rule set, on real annotations and real videos.

    python -m benchmarks.audit annotations [--shared ../shared]
    python -m benchmarks.audit videos [--seeds 1]

`annotations` plans every dataset together, and AVE alone. `videos` builds sync items.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from avforge.categories import CATEGORIES
from avforge.core.hashing import digest, sha256_of
from avforge.core.release import INDEX, SOURCES, TRAITS, Release, items_path
from avforge.renderers.traits import VERSION as TRAITS_VERSION
from avforge.tasks.parquet import read_rows, write_rows
from avforge.tasks.pipeline.building import build
from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project
from avforge.tasks.release.auditing import TRAIT_COLUMNS, audit
from avforge.tasks.release.tables import SOURCE_COLUMNS, item_columns
from avforge.tasks.scheduling import Threads
from benchmarks.commands import timed

RULES = "paper", "strict"


def project(folder, **manifest):
    (file := folder / "bench.yaml").write_text(json.dumps({"name": "bench", **manifest}))
    return load_project(file)


def side_by_side(title, audits):
    print(f"\n{title}\n\n| baseline | metric | {' | '.join(audits)} |\n| --- | --- | --- | --- |")
    scores = [{(f.name, f.metric): f for f in found.findings} for found in audits.values()]
    for key in scores[-1]:
        cells = (
            f"{each[key].score:.3f}{'*' * (each[key].standing in ('shortcut', 'noted'))}"
            for each in scores
        )
        print(f"| {' | '.join([*key, *cells])} |")
    for rules, found in audits.items():
        items = {each.category: each.items for each in found.findings}
        print(rules, items, [(leak.kind, leak.count) for leak in found.leaks], flush=True)


def annotations(shared, folder):
    roots = sorted(each for each in (shared / "upstream").iterdir() if each.name != "maverix")
    sources = [{"dataset": root.name, "root": str(root)} for root in roots]
    whole = {"splits": {"validation": 500, "test": 1000}, "caps": {"per_category": 7500}}
    benches = {
        "AVE alone, validation and test": ({"sources": sources[:1]}, None),
        "All sources, test": ({"sources": sources, **whole}, "test"),
    }
    for title, (manifest, split) in benches.items():
        audits = {}
        for rules in RULES:
            plan(project(folder, rules=rules, **manifest), out=(out := folder / "plan.parquet"))
            audits[rules] = audit(out, split)
        side_by_side(title, audits)
    release, count = as_measured(out, folder / "release")
    print(f"`avforge audit` on {count:,} items: {timed('audit', release)}")


def as_measured(planned, folder):
    """A media-free release of a plan. Noise stands for its clips' traits, and is slowest to fit."""
    tables, counts, rng = defaultdict(list), defaultdict(dict), np.random.default_rng(0)
    for row in (rows := read_rows(planned)):
        tables[row["category"], row["split"]].append(row | {"media": f"media/{row['id']}.mp4"})
    for (name, split), table in tables.items():
        write_rows(folder / items_path(name, split), item_columns(CATEGORIES.get(name)), table)
        counts[name][split] = len(table)
    sizes = {"file": 21, "sound": 35, "picture": 14}
    traits = (
        {
            "key": digest(row["id"], TRAITS_VERSION),
            "traits": json.dumps({part: rng.random(n).tolist() for part, n in sizes.items()}),
        }
        for row in rows
        if row["category"] == "sync"
    )
    write_rows(folder / TRAITS, TRAIT_COLUMNS, traits)
    write_rows(folder / SOURCES, SOURCE_COLUMNS, [])
    Release(
        **dict.fromkeys(("name", "version", "created", "identity"), "bench"),
        **{"manifest": {}, "tools": {}, "methods": {}, "grouping": {}, "funnel": ()},
        counts=counts,
        files={f.relative_to(folder).as_posix(): sha256_of(f) for f in folder.rglob("*.parquet")},
        unrendered={f"media/{row['id']}.mp4": row["id"] for row in rows},
    ).write(folder / INDEX)
    return folder, len(rows)


def videos(shared, folder, seeds):
    for seed in range(seeds):
        audits = {}
        for rules in RULES:
            made = project(
                folder,
                workspace=f"{rules}-{seed}",
                seed=seed,
                rules=rules,
                categories=["sync"],
                splits={"test": 1.0},
                render={"max_height": 240},
                settings={"sync": {"excerpts_per_video": 4, "clip_s": [5, 8]}},
                sources=[{"dataset": "table", "media": str(shared / "media/video")}],
            )
            with made.workspace.claimed():
                audits[rules] = audit(build(made, Threads()).release)
        side_by_side(f"Real videos, seed {seed}", audits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["annotations", "videos"])
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        if arguments.data == "videos":
            videos(arguments.shared.resolve(), Path(folder), arguments.seeds)
        else:
            annotations(arguments.shared.resolve(), Path(folder))


if __name__ == "__main__":
    main()
