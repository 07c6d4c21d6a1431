"""The categories that `build --only` takes over from the newest release."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from avforge.core.errors import BuildError
from avforge.core.hashing import sha256_of
from avforge.core.item import Item
from avforge.core.release import Release
from avforge.tasks.intake import Intake
from avforge.tasks.project import Project
from avforge.tasks.release import tables
from avforge.tasks.release.publishing import MediaCopy, Part
from avforge.tasks.selection.ledger import Places


def carried_parts(only: str, project: Project, intake: Intake, places: Places) -> Iterator[Part]:
    if (folder := project.workspace.newest_release()) is None:
        return
    release = Release.open(folder)
    _refuse_damaged(folder, release)
    rejections, pending = tables.read_rejections(folder), tables.read_pending(folder, release)
    for name, method in release.methods.items():
        if name == only or name not in project.orders:
            continue
        items = tables.read_items(folder, release, name) if name in release.counts else []
        waiting = [item for item in pending if item.category == name]
        paths = {path for item in (*items, *waiting) for path in item.media.values()}
        yield Part(
            name,
            method,
            [_regrouped(item, intake, places) for item in items],
            [rejection for rejection in rejections if rejection.category == name],
            [tally for tally in release.funnel if tally.category == name],
            {path: MediaCopy(folder / path, release.files[path]) for path in paths},
            tables.read_annexes(folder, release, name),
            [_regrouped(item, intake, places) for item in waiting],
        )


def _refuse_damaged(folder: Path, release: Release) -> None:
    """Media is checked as it is copied."""
    for path, checksum in release.files.items():
        file = folder / path
        if not file.is_file() or (file.suffix == ".parquet" and sha256_of(file) != checksum):
            raise BuildError(f"{file} is missing or changed. Build without --only.")


def _regrouped(item: Item, intake: Intake, places: Places) -> Item:
    for ref in item.draft.sources:
        video = intake.videos.get(ref.id)
        if video is None or video.footage.ref != ref:
            raise BuildError(
                f"the {item.category} items use {ref.id}, which has changed or is gone. "
                "Build without --only."
            )
    group = intake.videos[item.draft.timeline.lead.id].group
    if places.split_of(group) != item.split:
        raise BuildError(
            f"the {item.category} items have {item.video_id} in {item.split}, and its group is no "
            "longer there. Build without --only."
        )
    return replace(item, group_id=group)
