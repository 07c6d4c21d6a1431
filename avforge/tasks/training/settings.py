"""The settings of a training run. The defaults are AVTrace's."""

from pathlib import Path

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from avforge.core.effects import View
from avforge.core.endpoint import ModelEntry
from avforge.core.footage import MediaRef
from avforge.core.profile import InputProfile
from avforge.core.schema import Section, parse_section
from avforge.core.yaml import read_yaml
from avforge.tasks.evaluation.conditions import FULL, view_of
from avforge.tasks.evaluation.profiles import Interface

_ATTENTION_AND_MLP = "q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"


class TrainSettings(Section):
    model: str = "google/gemma-4-E4B-it"
    rank: PositiveInt = 64
    alpha: PositiveInt = 128
    dropout: float = Field(default=0.1, ge=0, lt=1)
    targets: tuple[str, ...] = Field(default=_ATTENTION_AND_MLP, min_length=1)
    """Linear layers of the decoder, by the last part of their names."""
    projectors: bool = True
    """Whether the layers between the towers and the decoder get adapters too."""

    fps: float = Field(default=1.0, ge=0.1, lt=30)
    frames: int = Field(default=30, ge=4)
    max_pixels: int = Field(default=InputProfile().max_pixels, ge=32 * 32)
    sound_s: NonNegativeFloat = 30.0

    learning_rate: PositiveFloat = 2e-5
    batch: PositiveInt = 256
    """Records in a step, over all devices."""
    epochs: PositiveFloat = 4.0
    steps: PositiveInt | None = None
    """Takes the place of `epochs`."""
    seed: int = Field(default=42, ge=0, lt=2**32)

    device_batch: PositiveInt = 1
    checkpoint_every: PositiveInt = 20
    workers: NonNegativeInt = 4
    """Processes that prepare inputs for each device."""

    @property
    def recipe(self) -> dict[str, object]:
        """All but what may change when a run resumes."""
        return self.model_dump(exclude={"device_batch", "checkpoint_every", "workers"})

    def view(self, source: MediaRef, duration: float, *, sound_s: float | None = None) -> View:
        """By the rule of `evaluate`, so that a model is tested on frames like those it learnt."""
        interface = Interface(fps=self.fps, max_frames=self.frames, sound_s=sound_s)
        entry = ModelEntry(model=self.model, input=InputProfile(max_pixels=self.max_pixels))
        view = view_of(source, duration, FULL, interface, entry, seed=0, has_picture=True)
        assert view
        return view


def load_settings(file: Path | None, model: str | None = None) -> TrainSettings:
    given = (read_yaml(file) or {}) if file else {}
    settings = parse_section(TrainSettings, given, file=file or Path("train"))
    if model:
        settings = settings.model_copy(update={"model": model})
    # An adapter names its base, and must find it from any folder.
    local = (Path() if model or not file else file.parent) / Path(settings.model).expanduser()
    if local.is_dir():
        return settings.model_copy(update={"model": str(local.resolve())})
    return settings
