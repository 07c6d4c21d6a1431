"""`release.json`: what a release holds, and what made it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from avforge.core.audit import AuditSettings
from avforge.core.confinement import confine, refuse_links
from avforge.core.errors import InputError
from avforge.core.grouping import Grouping
from avforge.core.item import Split, Tally
from avforge.core.profile import Profile
from avforge.core.stored import Stored

INDEX = "release.json"
REJECTED = "rejected.parquet"
PENDING = "pending.parquet"
SOURCES = "sources.parquet"
SKETCHES = "sketches.parquet"
AUDIT = "audit/audit.json"
TRAITS = "audit/traits.parquet"
CARD = "README.md"
REPORT = "report.html"
CROISSANT = "croissant.json"


def items_path(category: str, split: Split) -> str:
    return f"data/{category}/{split}.parquet"


@dataclass(frozen=True, slots=True)
class Method:
    """How one category was made. After `build --only`, categories can differ in this."""

    seed: int | None
    """None where a split is withheld."""
    settings: dict[str, Any]
    render: Profile
    prompts: dict[str, str] = field(default_factory=dict)
    """The text of its templates, by name."""
    models: dict[str, str] = field(default_factory=dict)
    """The manifest's when it was made, by role."""


class Release(Stored):
    name: str
    version: str
    created: str
    identity: str
    """A digest of the content. A build that arrives at the same one publishes nothing."""
    manifest: dict[str, Any]
    tools: dict[str, str]
    grouping: Grouping
    methods: dict[str, Method]
    counts: dict[str, dict[Split, int]]
    pending: dict[str, int] = Field(default_factory=dict)
    """By category, the items that wait for approval. They are in no split's file."""
    funnel: tuple[Tally, ...]
    files: dict[str, str]
    """The SHA-256 of every other file."""
    audit: AuditSettings = AuditSettings()
    credits: dict[str, str] = Field(default_factory=dict)
    """The authors of each source, by its name."""
    unrendered: dict[str, str] = Field(default_factory=dict)
    """In a media-free release, the SHA-256 that each clip had."""
    changes: tuple[str, ...] = ()
    """How it differs from the release that it was derived from, a sentence for each."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / INDEX).is_file():
            raise InputError(_no_release(folder))
        refuse_links(folder)
        release = cls.read(folder / INDEX)
        names = release.version, *release.counts, *release.methods, *release.pending
        confine(folder, names, [*release.files, *release.unrendered])
        return release


def _no_release(folder: Path) -> str:
    meant = folder / "latest", folder / "releases" / "latest", Path("work/releases") / folder
    hint = "".join(f" Did you mean {path}?" for path in meant if path != folder and path.exists())
    if folder.is_dir():
        return f"{folder} is not a release: it has no {INDEX}.{hint}"
    hint = hint or " A release is a folder that `avforge build` writes, in work/releases."
    return f"{folder} {'is not a release' if folder.exists() else 'does not exist'}.{hint}"
