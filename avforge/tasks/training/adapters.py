"""Loads a model, and puts LoRA adapters on its decoder and its modality projectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForMultimodalLM, AutoProcessor

from avforge.core.errors import InputError, suggest
from avforge.tasks.training.settings import TrainSettings


def in_bfloat16() -> bool:
    """It is slow on most CPUs."""
    return bool(torch.cuda.is_available() and torch.cuda.is_bf16_supported())


def load_processor(name: str) -> Any:
    with _explained(name):
        return AutoProcessor.from_pretrained(name)


def load_model(name: str) -> Any:
    dtype = torch.bfloat16 if in_bfloat16() else torch.float32
    with _explained(name):
        return AutoModelForMultimodalLM.from_pretrained(name, dtype=dtype)


def adapted(model: Any, settings: TrainSettings) -> Any:
    config = LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha,
        lora_dropout=settings.dropout,
        target_modules=target_modules(model, settings),
    )
    return get_peft_model(model, config)


def target_modules(model: Any, settings: TrainSettings) -> list[str]:
    """By their whole names. The towers have a `q_proj` too, and they stay frozen.

    peft is content if any one target matches, and would leave a misspelt one untrained.
    """
    names = {m: name for name, m in model.named_modules() if isinstance(m, torch.nn.Linear)}
    decoder = set(model.get_decoder().modules())
    leaves = {m: name.rpartition(".")[2] for m, name in names.items() if m in decoder}
    for target in settings.targets:
        if target not in leaves.values():
            raise InputError(
                f"targets: {target!r} matches no layer in the decoder of {settings.model}. "
                + suggest(target, set(leaves.values()))
            )
    chosen = [names[module] for module, leaf in leaves.items() if leaf in settings.targets]
    if not settings.projectors:
        return chosen
    # A model with no tower for a modality gives itself.
    towers = [model.get_encoder(modality) for modality in ("image", "audio")]
    frozen = {m for tower in towers if tower is not model for m in tower.modules()}
    others = decoder | frozen | {model.get_output_embeddings()}
    if not frozen or not (projectors := [name for m, name in names.items() if m not in others]):
        raise InputError(
            f"projectors: no layer of {settings.model} lies between a tower and the decoder. "
            "To adapt the decoder alone, set `projectors: false`."
        )
    return chosen + projectors


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"model: {name} cannot be loaded: {str(error).splitlines()[0]}") from None
