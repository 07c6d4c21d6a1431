"""A training run's folder, and the checks that are made before torch is imported."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from avforge.core.errors import BuildError, InputError
from avforge.core.files import write_durably
from avforge.core.hashing import sha256_of
from avforge.core.stored import Stored
from avforge.tasks.release.shelf import Shelf
from avforge.tasks.training.holdout import HOLDOUT, Holdout
from avforge.tasks.training.records import GOLD, Record, read_records
from avforge.tasks.training.settings import TrainSettings


@dataclass(frozen=True, slots=True)
class Outcome:
    steps: int
    resumed_from: str | None
    parameters: int
    """Of the adapter."""
    losses: list[float]
    """At each step."""
    merged: str
    """The folder, in the run's, of the base model with the adapter in its weights."""


class Training(Stored):
    settings: TrainSettings
    records: int
    checksum: str
    """Of the records' file."""
    checked_against: tuple[str, ...]
    outcome: Outcome | None = None


@dataclass(frozen=True, slots=True)
class Run:
    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / "training.json"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs"

    @property
    def adapter(self) -> Path:
        return self.folder / "adapter"

    @property
    def manifest(self) -> Path:
        return self.folder / "models.yaml"

    def checkpoint(self) -> Path | None:
        """The last whole one. Trainer writes its state last, and may be killed before."""
        whole = {}
        for state in self.checkpoints.glob("checkpoint-*/trainer_state.json"):
            with suppress(ValueError):
                whole[json.loads(state.read_bytes())["global_step"]] = state.parent
        return whole[max(whole)] if whole else None


def train(
    records: Path, out: Path, settings: TrainSettings, releases: Sequence[Path] = ()
) -> Training | None:
    """Run again, it goes on from its last checkpoint. None in all processes but the first."""
    file, run = records / GOLD if records.is_dir() else records, Run(out.absolute())
    read = read_records(file)
    training = Training(
        settings=settings,
        records=len(read),
        checksum=sha256_of(file),
        checked_against=_checked(read, file, releases),
    )
    if (before := _earlier(run, training)) and before.outcome:
        return before
    require_torch()
    from avforge.tasks.training.fitting import fit

    if (outcome := fit(read, training, run)) is None:
        return None
    write_manifest(run, settings, outcome)
    (done := training.model_copy(update={"outcome": outcome})).write(run.record)
    shutil.rmtree(run.inputs, ignore_errors=True)
    return done


def require_torch(*others: str) -> None:
    for name in ("torch", "transformers", "peft", "accelerate", *others):
        if find_spec(name) is None:
            raise BuildError(
                f"{name} is not installed. Run `pip install '.[train]'` in avforge's folder."
            )


def _checked(records: Sequence[Record], file: Path, releases: Sequence[Path]) -> tuple[str, ...]:
    holdouts = [Holdout.of(Shelf.open(folder)) for folder in releases]
    if (beside := file.with_name(HOLDOUT)).is_file():
        holdouts.append(Holdout.read(beside))
    if not holdouts:
        raise InputError(
            f"there is no {HOLDOUT} beside {file}, so nothing shows that it is free of validation "
            "and test groups. Name the --release that the model will be scored on."
        )
    for holdout in holdouts:
        holdout.refuse((record, record.columns) for record in records)
    return tuple(dict.fromkeys(holdout.release for holdout in holdouts))


def _earlier(run: Run, training: Training) -> Training | None:
    if not run.record.exists():
        if run.folder.exists() and (not run.folder.is_dir() or any(run.folder.glob("[!.]*"))):
            raise InputError(f"--out: {run.folder} is neither empty nor a training run")
        return None
    before = Training.read(run.record)
    old, new = before.settings.recipe, training.settings.recipe
    changes = [f"{key} {old[key]}, not {new[key]}" for key in new if old[key] != new[key]]
    changes += ["other records"] * (before.checksum != training.checksum)
    if changes and (before.outcome or run.checkpoint()):
        raise InputError(f"{run.folder} is a run with {'; '.join(changes)}. Name another --out.")
    return before


def write_manifest(run: Run, settings: TrainSettings, outcome: Outcome) -> None:
    """For `models serve` and `evaluate`. As in the paper, a long clip is cut short."""
    omni = {"model": str(run.folder / outcome.merged), "input": {"max_pixels": settings.max_pixels}}
    profile = {"fps": settings.fps, "max_frames": settings.frames, "sound_s": settings.sound_s}
    profile["first_s"] = settings.frames / settings.fps
    document = {"models": {"omni": omni}, "profile": profile}
    write_durably(run.manifest, json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n")
