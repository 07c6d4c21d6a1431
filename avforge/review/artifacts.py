"""The tables that a build leaves in the Prefect UI for its reviewers."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from avforge.core.errors import InputError
from avforge.core.workspace import Workspace
from avforge.review.diff import diff
from avforge.review.summary import summarise

Table: TypeAlias = list[dict[str, object]]

_ITEMS_OF_A_KIND = 200


def review_tables(
    workspace: Workspace, earlier: Path | None, release: Path
) -> Iterator[tuple[str, Table]]:
    """`earlier` was the newest release when the build began."""
    if earlier and earlier != release:
        try:
            tables = diff(earlier, release).tables(_ITEMS_OF_A_KIND)
        except InputError as error:
            # A build replaces a damaged release, and has not failed for that.
            tables = {"diff": [{"cannot compare": str(error)}]}
        yield from tables.items()
    for name, rows in summarise(workspace, release.name).tables().items():
        yield f"review {name}", rows
