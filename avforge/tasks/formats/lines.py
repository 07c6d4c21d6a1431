"""JSON Lines: a file for each split, with the clips beside them."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from avforge.categories import CATEGORIES
from avforge.categories.category import Row
from avforge.prompts import Prompts
from avforge.tasks.formats.format import Exported, Format, Shipment

_LEFT_OUT = "timeline", "trail", "upstream"


def prompt_of(row: Row, prompts: Prompts) -> str:
    """What `evaluate` asks."""
    return prompts.render(
        "evaluate/question",
        question=CATEGORIES.get(row["category"]).posed(row),
        response_format=row["response_format"],
        captions=(),
        summary="",
    )


def record_of(row: Row, prompts: Prompts) -> dict[str, Any]:
    kept = {key: value for key, value in row.items() if not key.startswith(_LEFT_OUT)}
    return kept | {"prompt": prompt_of(row, prompts)}


def _write(shipment: Shipment, out: Path) -> Exported:
    extract, prompts = shipment.extract(), Prompts()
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
                print(
                    json.dumps(record_of(row, prompts) | {"answer": json.loads(row["answer"])}),
                    file=file,
                )
    return Exported(out, extract.size)


FORMAT = Format("jsonl", _write)
