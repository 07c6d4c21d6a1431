"""The audit's settings, and what it finds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from pydantic import Field

from avforge.core.item import Split
from avforge.core.schema import Settings
from avforge.core.stored import Stored

Standing: TypeAlias = Literal["pass", "unsure", "shortcut", "noted"]
"""`unsure` is above its ceiling, maybe by luck. `noted` surely is, but is advisory or accepted."""
LeakKind: TypeAlias = Literal["group", "clip", "origin", "file", "borrowed"]


class AuditSettings(Settings):
    enforce: bool = True
    """False publishes a release with shortcuts, and reports them."""
    label_margin: float = Field(default=0.05, ge=0, le=1)
    """Above chance, where the answer is one of a few labels."""
    ceiling: float = Field(default=0.30, gt=0, le=1)
    """For times and text."""
    alpha: float = Field(default=0.05, gt=0, lt=1)
    """The risk of calling anything a shortcut in a release that has none."""
    accept: tuple[str, ...] = ()
    """Shortcuts that stop no build, as `<category>/<baseline>`."""

    presets: ClassVar[Mapping[str, Mapping[str, object]]] = {"paper": {"enforce": False}}


@dataclass(frozen=True, slots=True)
class Finding:
    """How one blind baseline did on one metric."""

    category: str
    baseline: str
    metric: str
    score: float
    low: float | None
    high: float | None
    items: int
    groups: int
    fitted_on: str
    ceiling: float
    p: float
    """Of so high a score, were the truth at the ceiling. Before Holm's correction."""
    advisory: bool
    standing: Standing = "pass"

    @property
    def name(self) -> str:
        return f"{self.category}/{self.baseline}"


@dataclass(frozen=True, slots=True)
class Leak:
    kind: LeakKind
    count: int
    example: str
    allowed: bool
    """By the release's own `settings.groups`."""


class Audit(Stored):
    passed: bool
    """No baseline is a shortcut, and nothing crosses splits that may not."""
    settings: AuditSettings
    splits: tuple[Split, ...]
    findings: tuple[Finding, ...]
    leaks: tuple[Leak, ...]
    untested: dict[str, str]
    """By category, what could not be tried and why."""

    @property
    def refused(self) -> bool:
        return self.settings.enforce and not self.passed
