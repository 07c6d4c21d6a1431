"""What an adapter does to other tasks: perplexity and task scores, with it and without."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from avforge.core.errors import InputError
from avforge.tasks.scheduling import Progress, unwatched
from avforge.tasks.training.records import Record, read_records
from avforge.tasks.training.runs import Run, Training, require_torch
from avforge.tasks.training.task_scores import METRICS, metric_of

if TYPE_CHECKING:
    from avforge.tasks.training.examining import Attempt


@dataclass(frozen=True, slots=True)
class Score:
    metric: str
    base: float
    adapter: float


@dataclass(frozen=True, slots=True)
class Retained:
    """AVTrace's TF-PPL: e to the cross-entropy of all the answers' tokens, over their number."""

    task: str
    items: int
    tokens: int
    base: float
    adapter: float
    score: Score | None


def retention(
    folder: Path, tasks: Sequence[Path], progress: Progress = unwatched
) -> list[Retained]:
    """`folder` is a finished run. Each file is a task."""
    run = Run(folder)
    if not (run.record.is_file() and (training := Training.read(run.record)).outcome):
        raise InputError(f"{folder} is not the folder of a finished training run")
    records = {str(file): read_records(file) for file in tasks}
    metrics = {name: metric_of(each) for name, each in records.items()}
    require_torch("rapidfuzz", "sacrebleu")
    from avforge.tasks.training.adapters import load_processor
    from avforge.tasks.training.batches import Batcher
    from avforge.tasks.training.examining import attempts, load_adapted

    settings, results = training.settings, []
    with TemporaryDirectory() as cache:
        batcher = Batcher(load_processor(settings.model), settings, Path(cache))
        batcher.check([record for each in records.values() for record in each])
        model = load_adapted(run, settings.model)
        for name, task in records.items():
            progress(name, 0, len(task))
            pairs = []
            for record in task:
                pairs.append(attempts(model, batcher, record, answering=bool(metrics[name])))
                progress(name, len(pairs), len(task))
            results.append(_retained(name, task, metrics[name], pairs))
    return results


def _retained(
    name: str,
    task: Sequence[Record],
    metric: str | None,
    pairs: Sequence[tuple["Attempt", "Attempt"]],
) -> Retained:
    sides, tokens = list(zip(*pairs, strict=True)), sum(base.tokens for base, _ in pairs)
    base, adapter = (math.exp(sum(each.loss for each in side) / tokens) for side in sides)
    score = None
    if metric:
        answered = ([(r, a.response) for r, a in zip(task, side, strict=True)] for side in sides)
        score = Score(metric, *map(METRICS[metric], answered))
    return Retained(name, len(task), tokens, base, adapter, score)
