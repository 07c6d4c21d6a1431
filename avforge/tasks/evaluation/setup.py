"""Which model is evaluated, and how: the command's options over a manifest's `models`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import PositiveInt

from avforge.core.confinement import refuse_inside
from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import InputError
from avforge.core.grouping import Grouping
from avforge.core.manifest import Manifest, parse_manifest
from avforge.core.schema import Section, parse_section
from avforge.core.yaml import read_yaml
from avforge.prompts import Prompts
from avforge.tasks.evaluation.profiles import Interface, interface_named
from avforge.tasks.project import Project

Mode: TypeAlias = Literal["end-to-end", "cascaded", "reasoned"]

_PAPER_TOKENS = 512
_USED = "workspace", "seed", "models", "prompts", "run", "cluster"


class Options(Section):
    """All that a run is told. It is plain data, as a flow's parameters must be."""

    manifest: Path | None = None
    url: str | None = None
    model: str | None = None
    transport: str | None = None
    check: bool = True
    profile: str | None = None
    mode: Mode = "end-to-end"
    only: tuple[str, ...] = ()
    limit: PositiveInt | None = None
    name: str | None = None
    workspace: Path | None = None
    out: Path | None = None


@dataclass(frozen=True, slots=True)
class Setup:
    project: Project
    """One whose only source is the release."""
    interface: Interface
    options: Options

    @property
    def models(self) -> dict[Role, ModelEntry]:
        return self.project.manifest.models

    @property
    def name(self) -> str:
        options = self.options
        parts = [self.models["omni"].model.rpartition("/")[2], options.profile]
        if options.mode != "end-to-end":
            parts.append(options.mode)
        if options.mode == "reasoned":
            parts.append(self.models["text"].model.rpartition("/")[2])
        return options.name or ", ".join(filter(None, parts))


def load_setup(release: Path, options: Options, *, needs: Role = "omni") -> Setup:
    """A build's manifest will do: its sources are not looked at."""
    file = options.manifest or Path("evaluate")
    document = read_yaml(file) if options.manifest else {}
    if not isinstance(document, dict):
        raise InputError(f"{file}: top level: expected keys and values")
    profile = document.pop("profile", None)
    kept = {k: v for k, v in document.items() if k in _USED or k not in Manifest.model_fields}
    if options.workspace:
        kept["workspace"] = options.workspace.absolute()
    named = {k: v for k in ("url", "model", "transport") if (v := getattr(options, k))}
    if named:
        given = _mapping(kept.get("models"))
        kept["models"] = given | {"omni": _mapping(given.get("omni")) | named}
    source = {"dataset": "release", "root": release.absolute()}
    manifest = parse_manifest(kept | {"name": "evaluation", "sources": [source]}, file)

    _check_roles(manifest, needs, options.mode)
    refuse_inside(release, manifest.workspace, "--workspace")
    if options.out:
        refuse_inside(release, options.out, "--out")

    models, interface = manifest.models, Interface()
    if omni := models.get("omni"):
        interface = _interface(options.profile or profile, omni, file)
        models = models | {"omni": _under_test(omni, interface)}
    if not options.check:
        models = {role: each.model_copy(update={"check": False}) for role, each in models.items()}
    manifest = manifest.model_copy(update={"models": models})
    project = Project(file, manifest, Grouping(), Prompts.load(manifest.prompts), {}, {})
    if isinstance(profile, str) and not options.profile:
        options = options.model_copy(update={"profile": profile})
    return Setup(project, interface, options)


def slug(name: str) -> str:
    """One folder's name, whatever a model or someone else's release is called."""
    return re.sub(r"[^\w.]+", "-", name).strip(".-")[:80] or "unnamed"


def _mapping(given: object) -> dict[str, Any]:
    return given if isinstance(given, dict) else {}


def _check_roles(manifest: Manifest, needs: Role, mode: Mode) -> None:
    if needs not in manifest.models:
        options = "give --url and --model, or " if needs == "omni" else "give "
        raise InputError(f"there is no model: {options}a --manifest with `models.{needs}`")
    if mode == "reasoned" and "text" not in manifest.models:
        raise InputError("--mode reasoned needs a --manifest with `models.text`, which reasons")


def _interface(given: object, entry: ModelEntry, file: Path) -> Interface:
    """What the model's own `input` spells out holds too, unless the profile says less."""
    spelled = entry.input.model_fields_set
    if isinstance(given, str):
        interface = interface_named(given)
    else:
        interface = parse_section(Interface, given or {}, file=file, at=("profile",))
    if "fps" in spelled and "fps" not in interface.model_fields_set:
        interface = interface.model_copy(update={"fps": entry.input.fps})
    if "window_s" in spelled:
        window = entry.input.window_s
        interface = interface.model_copy(update={"first_s": min(interface.first_s or 1e9, window)})
    return interface


def _under_test(entry: ModelEntry, interface: Interface) -> ModelEntry:
    defaults = {"max_tokens": _PAPER_TOKENS, "transport": interface.transport or entry.transport}
    changes = {k: v for k, v in defaults.items() if k not in entry.model_fields_set}
    # The check of the endpoint is made at the rate of the run, and no longer than its inputs.
    window = max(4.0, min(entry.input.window_s, interface.first_s or 1e9))
    shown = entry.input.model_copy(update={"fps": interface.fps, "window_s": window})
    return entry.model_copy(update={**changes, "input": shown})
