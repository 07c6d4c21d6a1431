"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

ManifestFile: TypeAlias = Annotated[
    Path, typer.Argument(metavar="MANIFEST", help="The YAML file that says what to build.")
]
ReleaseFolder: TypeAlias = Annotated[
    Path, typer.Argument(metavar="RELEASE", help="Such as work/releases/latest.")
]
AsJson: TypeAlias = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
