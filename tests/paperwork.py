"""Benches of annotations alone. A dry run takes them through every rule, with no video made."""

import json

import pyarrow.parquet as pq

from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project


def planned(bench, **settings):
    """The forecast, and the items with their answers and timelines parsed."""
    (bench.folder / "videos").mkdir(parents=True, exist_ok=True)
    out = bench.folder / "plan.parquet"
    forecast = plan(load_project(bench.manifest(**settings)), out=out)
    rows = pq.read_table(out).to_pylist()
    return forecast, [
        row | {key: json.loads(row[key]) for key in ("answer", "timeline")} for row in rows
    ]
