"""Commands that look after a workspace's cache."""

from typing import Annotated

import typer

from avforge.cli.arguments import MANIFEST, AsJson, ManifestFile
from avforge.cli.output import counted, progress_bars, show_json


def gc(
    manifest: ManifestFile = MANIFEST,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove cached clips that no release holds. Model replies stay."""
    from avforge.core.manifest import load_manifest
    from avforge.core.workspace import Workspace
    from avforge.tasks.clips.trimming import trim

    with progress_bars():
        result = trim(Workspace(load_manifest(manifest).workspace), dry_run=dry_run)
    if as_json:
        show_json(result)
        return
    print(
        f"{'Would remove' if dry_run else 'Removed'} {counted(result.removed, 'clip')} "
        f"({result.freed_bytes / 1e6:,.1f} MB). Releases use the other {result.kept:,}."
    )
