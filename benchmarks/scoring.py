"""`avforge score` on made-up items of AVTrace's seven categories, start-up included.

python -m benchmarks.scoring [ITEMS_A_CATEGORY ...]
"""

import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from avforge.tasks.evaluation import score
from tests.benches import avforge
from tests.scoring.releases import made_up, write_lines, write_release

SIZES = 1, 1_000, 10_000
RUNS = 3


def median_s(work):
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return round(statistics.median(times), 2)


def measure(folder, each):
    rows, responses = made_up(each, seed=1)
    write_release(folder, rows)
    file = write_lines(folder / "predictions.jsonl", responses)
    return {
        "predictions": len(rows),
        "command_s": median_s(lambda: avforge("score", folder, file, "--json", check=True)),
        "function_s": median_s(lambda: score(folder, file).as_dict()),
    }


if __name__ == "__main__":
    for each in map(int, sys.argv[1:] or SIZES):
        with TemporaryDirectory() as scratch:
            print(json.dumps(measure(Path(scratch), each)), flush=True)
