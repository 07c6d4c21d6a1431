"""A manifest with its names looked up and its settings filled in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from avforge.categories import CATEGORIES, category_named
from avforge.converters import CONVERTERS
from avforge.core.audit import AuditSettings
from avforge.core.errors import InputError, suggest
from avforge.core.grouping import Grouping
from avforge.core.manifest import Cap, Manifest, SourceEntry, load_manifest
from avforge.core.schema import Settings, parse_section
from avforge.core.workspace import Workspace
from avforge.gates.blind.judging import BASELINES
from avforge.prompts import Prompts
from avforge.tasks.recipes import RECIPES, AnyRecipe
from avforge.tasks.scheduling import usable_cores

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, slots=True)
class Limits:
    """A category's caps, in items."""

    total: int | None
    per_source: int | None
    per_video: int | None


@dataclass(frozen=True, slots=True)
class Order:
    """What the manifest asks of one category."""

    recipe: AnyRecipe
    datasets: frozenset[str]
    """The sources that may serve it, by title."""
    limits: Limits
    required: bool
    """It was asked for by name, so it may not come out empty."""


@dataclass(frozen=True, slots=True)
class Project:
    file: Path
    manifest: Manifest
    grouping: Grouping
    prompts: Prompts
    orders: Mapping[str, Order]
    skipped: Mapping[str, str]
    """Categories that cannot be built, and why."""
    audit: AuditSettings = field(default_factory=AuditSettings)

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.manifest.workspace)

    @property
    def workers(self) -> int:
        return self.manifest.run.workers or usable_cores()

    def settings(self, section: type[S], name: str) -> S:
        """Of a category, even one that cannot be built."""
        given = _settings_by_name(self.file, self.manifest)
        return _resolve(section, name, given, self.manifest, self.file)

    def chosen(self, only: str) -> str:
        name = category_named(only, where="--only").name
        if name not in self.orders:
            why = self.skipped.get(name, "the manifest's `categories` leaves it out")
            raise InputError(f"{self.file}: categories: {name} cannot be built: {why}")
        return name


def load_project(file: Path) -> Project:
    manifest = load_manifest(file)
    for index, entry in enumerate(manifest.sources):
        CONVERTERS.get(entry.dataset, where=f"{file}: sources[{index}].dataset")
        _names(entry.categories or (), f"{file}: sources[{index}].categories")
    _names(manifest.approval, f"{file}: approval")
    materials = {CONVERTERS.get(entry.dataset).material for entry in manifest.sources}
    given = _settings_by_name(file, manifest)
    caps = {key: _by_category(cap, f"{file}: caps.{key}") for key, cap in manifest.caps}
    named = _names(manifest.categories or (), f"{file}: categories")
    prompts = Prompts.load(manifest.prompts)

    orders, skipped = {}, {}
    for name, category in CATEGORIES.entries.items():
        if category.material not in materials and name not in (*named, *given):
            continue
        recipe_type = RECIPES.get(name)
        settings = _resolve(recipe_type.settings_type, name, given, manifest, file)
        if named and name not in named:
            continue
        if category.material not in materials:
            if named:
                raise InputError(f"{file}: sources: {name} needs a source of {category.material}s")
            continue
        if lacking := recipe_type.lacking(manifest.models):
            skipped[name] = f"it needs a model for {' and '.join(lacking)}"
            if named:
                raise InputError(f"{file}: models: {name} cannot be built: {skipped[name]}")
            continue
        recipe = recipe_type(settings, manifest.seed, prompts, manifest.models)
        limits = Limits(
            *(caps[key].get(name) for key in ("per_category", "per_source", "per_video"))
        )
        serving = frozenset(entry.title for entry in manifest.sources if _serves(entry, recipe))
        orders[name] = Order(recipe, serving, limits, required=bool(named))
    grouping = _resolve(Grouping, "groups", given, manifest, file)
    audit = _resolve(AuditSettings, "audit", given, manifest, file)
    _check_accepted(audit, f"{file}: settings.audit.accept")
    return Project(file, manifest, grouping, prompts, orders, skipped, audit)


def _check_accepted(audit: AuditSettings, where: str) -> None:
    valid = [f"{category}/{baseline}" for category in CATEGORIES.entries for baseline in BASELINES]
    for name in audit.accept:
        if name not in valid:
            raise InputError(f"{where}: there is no baseline {name!r}. {suggest(name, valid)}")


def _names(typed: Iterable[str], where: str) -> list[str]:
    return [category_named(each, where=where).name for each in typed]


def _serves(entry: SourceEntry, recipe: AnyRecipe) -> bool:
    if CONVERTERS.get(entry.dataset).material != CATEGORIES.get(recipe.name).material:
        return False
    if entry.categories is None:
        return entry.dataset not in recipe.settings.excluded_datasets
    return recipe.name in _names(entry.categories, "")


def _by_category(cap: Cap, where: str) -> Mapping[str, int | None]:
    if isinstance(cap, dict):
        return dict(zip(_names(cap, where), cap.values(), strict=True))
    return dict.fromkeys(CATEGORIES.entries, cap)


def _settings_by_name(file: Path, manifest: Manifest) -> dict[str, Mapping[str, object]]:
    valid = {name: name for name in ("groups", "audit", *CATEGORIES.entries)}
    aliases = {each.alias: name for name, each in CATEGORIES.entries.items() if each.alias}
    given: dict[str, Mapping[str, object]] = {}
    for key, values in manifest.settings.items():
        if (name := (valid | aliases).get(key)) is None:
            raise InputError(f"{file}: settings.{key}: unknown key. {suggest(key, valid)}")
        if name in given:
            raise InputError(f"{file}: settings.{key}: {name} is given twice")
        given[name] = values
    return given


def _resolve(
    section: type[S],
    name: str,
    given: Mapping[str, Mapping[str, object]],
    manifest: Manifest,
    file: Path,
) -> S:
    values = {**section.presets.get(manifest.rules, {}), **given.get(name, {})}
    return parse_section(section, values, file=file, at=("settings", name))
