"""The manifest: one YAML file that says what to build."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import InputError, suggest
from avforge.core.item import Split
from avforge.core.profile import Profile
from avforge.core.schema import Section, parse_section
from avforge.core.source import Language
from avforge.core.yaml import read_yaml


def _name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise ValueError(
            f"{name!r} must start with a letter or digit, and hold only those, spaces and _ . -"
        )
    return name


Name: TypeAlias = Annotated[str, AfterValidator(_name)]


def _split_size(size: object) -> int | float:
    if (type(size) is int and size >= 0) or (type(size) is float and 0 <= size <= 1):
        return size
    raise ValueError(f"{size!r} is neither a share from 0.0 to 1.0 nor a whole number of items")


SplitSize: TypeAlias = Annotated[int | float, PlainValidator(_split_size)]


class Splits(Section):
    """A float is a share. An int is a number of items in each category. Train gets the rest."""

    validation: SplitSize = 0.0
    test: SplitSize = 0.0
    reserve: NonNegativeFloat = 0.2
    """Spare items kept for each item of a whole-number split, to replace later rejections."""

    @property
    def held_out(self) -> dict[Split, int | float]:
        return {"test": self.test, "validation": self.validation}

    @property
    def held_out_share(self) -> float:
        return round(sum(size for size in self.held_out.values() if isinstance(size, float)), 9)

    def count(self, split: Split) -> int | None:
        """The exact number of items asked for, if one was."""
        size = self.held_out.get(split)
        return size if isinstance(size, int) else None

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.held_out_share > 1:
            raise ValueError("the shares add up to more than 1")
        return self


Cap: TypeAlias = PositiveInt | dict[str, PositiveInt] | None


class Caps(Section):
    """Each is one number for every category, or a number by category."""

    per_category: Cap = None
    per_source: Cap = None
    per_video: Cap = None


class Search(Section):
    """How `fetch` finds recordings."""

    keywords: dict[Name, dict[Language, tuple[Annotated[str, Field(pattern=r"\S")], ...]]]
    """By domain."""
    results: PositiveInt = 20
    """For each keyword."""
    address: str = Field(default="ytsearch{results}:{query}", pattern=r"\{query\}", exclude=True)
    """Anything that yt-dlp reads as a list, such as a site's search page or a feed."""


class SourceEntry(Section):
    dataset: str
    name: Name | None = None
    root: Path | None = None
    media: Path | None = None
    annotations: Path | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    categories: tuple[str, ...] | None = None
    license: str | None = None
    resolution_s: NonNegativeFloat | None = None
    search: Search | None = None

    @model_validator(mode="after")
    def _searches_for_recordings(self) -> Self:
        if self.search and not (self.dataset == "recordings" and self.media):
            raise ValueError("`search` is for the dataset recordings, with a `media` folder")
        return self

    @property
    def title(self) -> str:
        """What the release's `dataset` column holds."""
        return self.name or self.dataset


class Run(Section):
    """How the work is scheduled. None of it changes a release."""

    workers: PositiveInt | None = None
    processes: bool = False


class Cluster(Section):
    """Runs shards and model servers on Ray. None of it changes a release."""

    nodes: NonNegativeInt = 0
    """Machines to wait for. With none, the build's own machine does the work."""
    address: str | None = Field(default=None, pattern=r"^(auto|[\w.-]+:\d+)$")
    """Of a Ray cluster that runs already. With none, the build starts the head."""
    interface: str | None = None
    """The network between nodes, such as ib0."""
    cpus_per_shard: PositiveInt = 1
    replicas: dict[Role, PositiveInt] = Field(default_factory=dict)
    """The most of each model. By default, as many as the GPUs hold."""
    wait_s: PositiveFloat = 600.0


class Pyannote(Section):
    """Finds speech with pyannote.audio. A checkpoint is a path, or a name on the hub."""

    segmentation: str = "pyannote/segmentation-3.0"
    diarization: str | None = None
    """A pipeline, which gives each speaker one number throughout a recording."""
    device: str | None = None
    """By default the GPU, if there is one."""
    batch: PositiveInt = 32


class About(Section):
    """For the dataset card and `croissant.json`."""

    description: str = ""
    creator: str = ""
    url: str = ""
    citation: str = ""


class Manifest(Section):
    name: Name
    about: About = About()
    workspace: Path = Path("work")
    seed: int = Field(default=0, ge=0, lt=2**64)
    """A digest takes no larger number."""
    rules: Literal["strict", "paper"] = "strict"
    categories: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    splits: Splits = Splits(validation=0.08, test=0.16)
    caps: Caps = Caps()
    approval: tuple[str, ...] = ()
    """Categories whose items are pending until a person approves them."""
    sources: tuple[SourceEntry, ...] = Field(min_length=1)
    exclude: tuple[str, ...] = ()
    """Videos that no clip may draw on."""
    models: dict[Role, ModelEntry] = Field(default_factory=dict)
    prompts: Path | None = Field(default=None, exclude=True)
    """A folder whose templates take the place of ours."""
    render: Profile = Profile()
    speech_model: Path | None = None
    pyannote: Pyannote | None = Field(default=None, exclude=True)
    settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    run: Run = Run()
    cluster: Cluster | None = Field(default=None, exclude=True)


def load_manifest(file: Path) -> Manifest:
    """Read a manifest, with its paths made absolute and those of its inputs checked."""
    return parse_manifest(read_yaml(file), file)


def parse_manifest(document: object, file: Path) -> Manifest:
    manifest = parse_section(Manifest, document, file=file)

    titles = [entry.title for entry in manifest.sources]
    sources = []
    for index, entry in enumerate(manifest.sources):
        at = f"sources[{index}]"
        if entry.title in titles[:index]:
            raise InputError(f"{file}: {at}.name: two sources are called {entry.title!r}")
        paths = {
            "root": _existing(file, f"{at}.root", entry.root, "folder"),
            "media": _existing(file, f"{at}.media", entry.media, "folder"),
            "annotations": _existing(file, f"{at}.annotations", entry.annotations, "file"),
        }
        sources.append(entry.model_copy(update=paths))
    return manifest.model_copy(
        update={
            "workspace": _beside(file, manifest.workspace),
            "speech_model": _existing(file, "speech_model", manifest.speech_model, "folder"),
            "prompts": _existing(file, "prompts", manifest.prompts, "folder"),
            "pyannote": manifest.pyannote and _with_local_checkpoints(file, manifest.pyannote),
            "sources": tuple(sources),
        }
    )


def _with_local_checkpoints(file: Path, given: Pyannote) -> Pyannote:
    names = {"segmentation": given.segmentation, "diarization": given.diarization}
    paths = {key: _beside(file, Path(name)) for key, name in names.items() if name}
    return given.model_copy(update={key: str(path) for key, path in paths.items() if path.exists()})


def _beside(file: Path, path: Path) -> Path:
    try:
        return (file.parent / path.expanduser()).resolve()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{file}: {str(path)!r} cannot be a path: {error}") from None


def _existing(
    file: Path, field: str, given: Path | None, kind: Literal["file", "folder"]
) -> Path | None:
    if given is None:
        return None
    path = _beside(file, given)
    is_kind = os.path.isdir if kind == "folder" else os.path.isfile
    if is_kind(path):
        return path
    parent = next(folder for folder in path.parents if folder.is_dir())
    missing, *below = path.relative_to(parent).parts
    siblings = [p.name for p in parent.iterdir() if (p.is_dir() if below else is_kind(p))]
    hint = f" In {parent}: {suggest(missing, siblings)}" if siblings else ""
    raise InputError(f"{file}: {field}: there is no {kind} {path}.{hint}")
