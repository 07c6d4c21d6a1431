"""A model on one record of a task: how likely it finds the target, and what it answers."""

from dataclasses import dataclass
from typing import Any

import torch
from accelerate.utils import send_to_device
from peft import PeftModel

from avforge.tasks.training.adapters import load_model
from avforge.tasks.training.batches import UNSCORED, Batcher, summed_loss
from avforge.tasks.training.records import Record
from avforge.tasks.training.runs import Run

# So that a long target can be reached, and a model that rambles still ends.
_SPARE_TOKENS = 128


@dataclass(frozen=True, slots=True)
class Attempt:
    loss: float
    """Summed over the target's tokens."""
    tokens: int
    response: str


def load_adapted(run: Run, base: str) -> Any:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return PeftModel.from_pretrained(load_model(base), run.adapter).to(device).eval()


def attempts(
    model: Any, batcher: Batcher, record: Record, *, answering: bool
) -> tuple[Attempt, Attempt]:
    """Without the adapter, and with it. Decoding is greedy."""
    batch = send_to_device(batcher([record]), model.device)
    prompt = send_to_device(batcher.prompt(record), model.device) if answering else None
    labels = batch.pop("labels")
    tokens = int((labels != UNSCORED).sum())

    def attempt() -> Attempt:
        loss, response = float(summed_loss(model(**batch).logits, labels)), ""
        if prompt:
            limit = 2 * tokens + _SPARE_TOKENS
            [said] = model.generate(**prompt, do_sample=False, max_new_tokens=limit)
            asked = prompt["input_ids"].shape[1]
            response = batcher.processor.decode(said[asked:], skip_special_tokens=True).strip()
        return Attempt(loss, tokens, response)

    with torch.no_grad():
        with model.disable_adapter():
            base = attempt()
        return base, attempt()
