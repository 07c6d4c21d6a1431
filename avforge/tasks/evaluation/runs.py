"""A run's folder: what was asked of which model, what it answered, and how that scored."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from avforge.core.files import write_durably
from avforge.core.item import Split
from avforge.core.stored import Stored
from avforge.scoring.intervals import Estimate
from avforge.tasks.evaluation.exam import Edition
from avforge.tasks.evaluation.predictions import Prediction

RUN = "run.json"
PREDICTIONS = "predictions.jsonl"


@dataclass(frozen=True, slots=True)
class Outside:
    """How many of a category's answers lay past the end of what the model was given."""

    wholly: int
    partly: int


@dataclass(frozen=True, slots=True)
class Effect:
    """Of one condition on one category's primary metric."""

    metric: str
    score: float | None
    change: Estimate
    """From the full input, item by item."""


class Run(Stored):
    name: str
    release: Edition
    split: Split
    models: dict[str, dict[str, Any]]
    checked: bool
    """Whether the endpoint had to show that it sees, hears and tells time."""
    profile: dict[str, Any]
    mode: str
    outside: dict[str, Outside]
    cut_off: int
    """Responses that ran into `max_tokens`."""
    effects: dict[str, dict[str, Effect]] = Field(default_factory=dict)
    """By category, then by condition."""


def write_predictions(
    folder: Path, predictions: Mapping[str, Prediction], edition: Edition
) -> None:
    records = (
        {"id": item, "response": each.response, "release": edition.identity}
        | ({} if each.normalized is None else {"normalized": each.normalized})
        for item, each in predictions.items()
    )
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    write_durably(folder / PREDICTIONS, "".join(lines).encode(errors="replace"))
