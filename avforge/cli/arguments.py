"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from avforge.core.errors import InputError

MANIFEST = Path("avforge.yaml")


def _written(manifest: Path) -> Path:
    if not manifest.exists():
        raise InputError(f"there is no manifest {manifest}. `avforge init DIR` writes one.")
    return manifest


ManifestFile: TypeAlias = Annotated[
    Path,
    typer.Argument(
        metavar="MANIFEST", callback=_written, help="The YAML file that says what to build."
    ),
]
ReleaseFolder: TypeAlias = Annotated[
    Path, typer.Argument(metavar="RELEASE", help="Such as work/releases/latest.")
]
AsJson: TypeAlias = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
