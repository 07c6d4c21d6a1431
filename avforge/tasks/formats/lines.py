"""JSON Lines: a file for each split, with the clips beside them."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from avforge.categories import CATEGORIES, Category
from avforge.categories.category import Row
from avforge.prompts import Prompts
from avforge.tasks.formats.format import Exported, Format, Shipment

_LEFT_OUT = "timeline", "trail", "upstream"


def prompt_of(category: Category[Any], row: Row) -> str:
    """What `evaluate` asks."""
    return Prompts().render(
        "evaluate/question",
        question=category.posed(row),
        response_format=row.get("response_format") or category.response_format,
        captions=(),
        summary="",
    )


def record_of(row: Row) -> dict[str, Any]:
    kept = {key: value for key, value in row.items() if not key.startswith(_LEFT_OUT)}
    return kept | {"prompt": prompt_of(CATEGORIES.get(row["category"]), row)}


def _write(shipment: Shipment, out: Path) -> Exported:
    extract = shipment.extract()
    out.mkdir(parents=True, exist_ok=True)
    if not shipment.release.unrendered:
        shipment.share(extract.clips, out)
    splits: dict[str, list[Row]] = defaultdict(list)
    for (_, split), rows in extract.rows.items():
        splits[split] += rows
    for name, held in splits.items():
        with (out / f"{name}.jsonl").open("w", encoding="utf-8") as file:
            for row in held:
                # Escaped, since some readers take U+2028 for the end of a line.
                print(json.dumps(record_of(row) | {"answer": json.loads(row["answer"])}), file=file)
    return Exported(out, extract.size)


FORMAT = Format("jsonl", _write)
