"""Tasks for lmms-eval, which score with avforge's own parser and metrics."""

import glob
import json
import re
import shutil
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import avforge
from avforge.categories import CATEGORIES, Category
from avforge.core.errors import InputError
from avforge.core.item import Split
from avforge.tasks.formats import lmms_hooks
from avforge.tasks.formats.format import Exported, Format, Shipment
from avforge.tasks.formats.lines import record_of
from avforge.tasks.parquet import write_rows

_SCORER = "__init__.py", "core/*.py", "scoring/*.py", "categories/*.py"
_COLUMNS = "id", "category", "group_id", "dataset", "question", "prompt", "answer", "media"


def _write(shipment: Shipment, out: Path) -> Exported:
    """A task for each category and held-out split, and a group of each split's tasks."""
    held_out = [split for split in shipment.splits if split != "train"]
    extract = shipment.extract(held_out or shipment.splits)
    if lacking := [row["id"] for row in extract.items if not row["media"]]:
        raise InputError(f"{shipment.folder} does not hold the media of {lacking[0]}")
    shipment.share(sorted({row["media"] for row in extract.items}), out)
    prefix = re.sub(r"[^a-z0-9]+", "_", shipment.release.name.lower()).strip("_") or "avforge"
    groups: dict[str, list[str]] = {}
    for (name, split), rows in extract.rows.items():
        category, suffix = CATEGORIES.get(name), "" if split == "test" else f"_{split}"
        task = f"{prefix}_{name}{suffix}"
        groups.setdefault(prefix + suffix, []).append(task)
        table = out.resolve() / "data" / f"{task}.parquet"
        columns = {**dict.fromkeys(_COLUMNS, str), "duration": float, **category.columns}
        write_rows(table, columns, map(record_of, rows))
        (out / f"{task}.yaml").write_text(_task(task, category, split, table), encoding="utf-8")
    for group, tasks in groups.items():
        (out / f"{group}.yaml").write_text(f'group: "{group}"\ntask: {json.dumps(tasks)}\n')
    shutil.copyfile(lmms_hooks.__file__, out / "utils.py")
    package = Path(avforge.__file__).parent
    with ZipFile(out / "scorer.zip", "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(file for pattern in _SCORER for file in package.glob(pattern)):
            archive.write(file, file.relative_to(package.parent))
    return Exported(out, extract.size)


def _task(task: str, category: Category[Any], split: Split, table: Path) -> str:
    macro = [f"macro_{category.primary}"] if category.macro_over else []
    metrics = "".join(
        f"  - metric: {json.dumps(metric)}\n"
        "    aggregation: !function utils.mean\n"
        f"    higher_is_better: {json.dumps(metric not in category.errors)}\n"
        for metric in (*category.metrics, *macro, "valid_rate")
    )
    # A JSON string is a YAML string too. `datasets` takes the path for a pattern.
    return f"""\
task: "{task}"
dataset_path: parquet
dataset_kwargs:
  data_files:
    {split}: {json.dumps(glob.escape(str(table)), ensure_ascii=False)}
test_split: {split}
output_type: generate_until
doc_to_visual: !function utils.media
doc_to_text: !function utils.prompt
doc_to_target: answer
process_results: !function utils.score
cluster_key: group
generation_kwargs: {{max_new_tokens: 512, temperature: 0, do_sample: false}}
metric_list:
{metrics}"""


FORMAT = Format("lmms-eval", _write)
