"""What an adapter does to other tasks: teacher-forcing perplexity, with it and without."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from avforge.core.errors import InputError
from avforge.tasks.scheduling import Progress, unwatched
from avforge.tasks.training.records import Record, read_records
from avforge.tasks.training.runs import Run, Training, require_torch
from avforge.tasks.training.settings import TrainSettings


@dataclass(frozen=True, slots=True)
class Retained:
    """AVTrace's TF-PPL: e to the cross-entropy of all the answers' tokens, over their number."""

    task: str
    items: int
    tokens: int
    base: float
    adapter: float


def retention(
    folder: Path, tasks: Sequence[Path], progress: Progress = unwatched
) -> list[Retained]:
    """`folder` is a finished run. Each file is a task."""
    run = Run(folder)
    if not (run.record.is_file() and (training := Training.read(run.record)).outcome):
        raise InputError(f"{folder} is not the folder of a finished training run")
    records = {str(file): read_records(file) for file in tasks}
    require_torch()
    with TemporaryDirectory() as cache:
        return _measured(run, training.settings, records, Path(cache), progress)


def _measured(
    run: Run,
    settings: TrainSettings,
    tasks: dict[str, list[Record]],
    cache: Path,
    progress: Progress,
) -> list[Retained]:
    import torch
    from accelerate.utils import send_to_device
    from peft import PeftModel

    from avforge.tasks.training.adapters import load_model, load_processor
    from avforge.tasks.training.batches import UNSCORED, Batcher, summed_loss

    batcher = Batcher(load_processor(settings.model), settings, cache)
    batcher.check([record for records in tasks.values() for record in records])
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = PeftModel.from_pretrained(load_model(settings.model), run.adapter).to(device).eval()
    results = []
    for name, records in tasks.items():
        tokens, base, adapter = 0, 0.0, 0.0
        for done, record in enumerate(records):
            progress(name, done, len(records))
            batch = send_to_device(batcher([record]), device)
            labels = batch.pop("labels")
            tokens += int((labels != UNSCORED).sum())
            with torch.no_grad():
                adapter += float(summed_loss(model(**batch).logits, labels))
                with model.disable_adapter():
                    base += float(summed_loss(model(**batch).logits, labels))
        progress(name, len(records), len(records))
        perplexities = math.exp(base / tokens), math.exp(adapter / tokens)
        results.append(Retained(name, len(records), tokens, *perplexities))
    return results
