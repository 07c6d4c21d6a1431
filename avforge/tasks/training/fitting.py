"""LoRA training by `transformers`' Trainer, in one process or in each of several."""

import math
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainingArguments, set_seed

from avforge.core.errors import BuildError, InputError
from avforge.core.hashing import sha256_of
from avforge.tasks.evaluation.setup import slug
from avforge.tasks.training.adapters import adapted, in_bfloat16, load_model, load_processor
from avforge.tasks.training.batches import Batcher, summed_loss
from avforge.tasks.training.records import Record
from avforge.tasks.training.runs import Outcome, Run, Training
from avforge.tasks.training.settings import TrainSettings


def fit(records: list[Record], training: Training, run: Run) -> Outcome | None:
    """None in all processes but the first."""
    settings = training.settings
    arguments = _arguments(settings, run)
    batcher = Batcher(load_processor(settings.model), settings, run.inputs)
    batcher.check(records)
    # Adapters start from random numbers.
    set_seed(settings.seed)
    model = adapted(load_model(settings.model), settings)
    checkpoint = run.checkpoint()
    if arguments.should_save:
        training.write(run.record)
    trainer = Trainer(
        model,
        arguments,
        data_collator=batcher,
        train_dataset=records,
        compute_loss_func=_loss,
    )
    # Its log would get into the command's output.
    with redirect_stdout(sys.stderr):
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    trainer.accelerator.end_training()
    if not arguments.should_save:
        return None
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    if not all(map(math.isfinite, losses)):
        raise BuildError("the loss stopped being a number. Lower `learning_rate`, in a new --out.")
    trained, _ = model.get_nb_trainable_parameters()
    model.save_pretrained(run.adapter)
    return Outcome(
        steps=trainer.state.global_step,
        resumed_from=checkpoint.name if checkpoint else None,
        parameters=trained,
        losses=losses,
        merged=_merged(model, batcher.processor, settings, run).name,
    )


def _arguments(settings: TrainSettings, run: Run) -> Any:
    processes = int(os.environ.get("WORLD_SIZE", "1"))
    rounds, left = divmod(settings.batch, processes * settings.device_batch)
    if left:
        raise InputError(
            f"batch: {settings.batch} is no multiple of {processes} processes times "
            f"`device_batch`, {settings.device_batch}"
        )
    arguments = TrainingArguments(
        output_dir=str(run.checkpoints),
        per_device_train_batch_size=settings.device_batch,
        gradient_accumulation_steps=rounds,
        num_train_epochs=settings.epochs,
        max_steps=settings.steps or -1,
        optim="adamw_torch",
        learning_rate=settings.learning_rate,
        lr_scheduler_type="linear",
        warmup_steps=0,
        seed=settings.seed,
        bf16=in_bfloat16(),
        use_cpu=not torch.cuda.is_available(),
        activation_checkpointing=True,
        activation_checkpointing_kwargs={"use_reentrant": False},
        # A record with no sound leaves the audio projector's adapter out of its step.
        ddp_find_unused_parameters=True,
        dataloader_num_workers=settings.workers,
        remove_unused_columns=False,
        label_names=["labels"],
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_steps=settings.checkpoint_every,
        save_total_limit=2,
        report_to="none",
    )
    if arguments.n_gpu > 1:
        # Trainer would split each tensor by rows, and a batch's frames are not one to a row.
        raise InputError(
            f"this process sees {arguments.n_gpu} GPUs. Start one for each, with `accelerate "
            f"launch --num_processes {arguments.n_gpu} -m avforge train ...`, or set "
            "CUDA_VISIBLE_DEVICES."
        )
    return arguments


def _loss(outputs: Any, labels: Any, num_items_in_batch: Any) -> Any:
    """Each token of a step weighs the same, however the step is divided among devices."""
    return summed_loss(outputs.logits, labels) / num_items_in_batch


def _merged(model: Any, processor: Any, settings: TrainSettings, run: Run) -> Path:
    """Servers take an adapter in part or not at all: by default vLLM leaves out the projectors'.

    The name holds the adapter's checksum, so that no other model's stored replies are reused.
    """
    checksum = sha256_of(run.adapter / "adapter_model.safetensors")[:8]
    folder = run.folder / f"{slug(Path(settings.model).name)}-{checksum}"
    model.merge_and_unload(safe_merge=True).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
