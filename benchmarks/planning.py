"""How `sources` and `plan` grow with the rows of the real annotation files.

    python -m benchmarks.planning [--upstream ../shared/upstream] [--copies 1 10]

A copy is every dataset once more, under another name.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import timed


def manifest(upstream, copies, folder):
    datasets = sorted(each for each in upstream.iterdir() if each.name != "maverix")
    sources = [
        {"dataset": each.name, "name": f"{each.name} {copy}", "root": str(each.resolve())}
        for copy in range(copies)
        for each in datasets
    ]
    document = {"name": "all", "splits": {"validation": 500, "test": 1000}, "sources": sources}
    (file := folder / "all.yaml").write_text(json.dumps(document))
    return file


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", type=Path, default=Path("../shared/upstream"))
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    arguments = parser.parse_args()
    first = None
    for copies in arguments.copies:
        with TemporaryDirectory() as folder:
            file = manifest(arguments.upstream, copies, Path(folder))
            converted, planned = timed("sources", file), timed("plan", file)
        first = first or planned
        rows = sum(each["rows"] for each in converted.output["sources"])
        counts = planned.output["counts"].values()
        sizes = {(each["validation"], each["test"]) for each in counts}
        print(f"{rows:,} rows, {sum(sum(each.values()) for each in counts):,} items, {sizes}")
        print(f"  sources: {converted}")
        print(f"  plan: {planned}, {planned.cpu_s / first.cpu_s:.1f} times the first", flush=True)


if __name__ == "__main__":
    main()
