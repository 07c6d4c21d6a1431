"""The categories that `build --only` takes over from the newest release."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from avforge.core.errors import BuildError
from avforge.core.item import Draft, Item
from avforge.core.release import INDEX
from avforge.tasks.pipeline.intake import Intake
from avforge.tasks.project import Project
from avforge.tasks.release import tables
from avforge.tasks.release.filing import Part
from avforge.tasks.release.linking import MediaCopy, Published
from avforge.tasks.selection.composing import terms_of
from avforge.tasks.selection.ledger import Places


def carry_over(
    only: str, project: Project, intake: Intake, places: Places, take: Callable[[Part], None]
) -> None:
    """One category is read at a time."""
    if (newest := Published.newest(project.workspace)) is None:
        if folder := project.workspace.newest_release():
            raise BuildError(f"{folder / INDEX} is missing. Build without --only.")
        return
    folder, release = newest.folder, newest.release
    if damaged := newest.damaged():
        raise BuildError(f"{folder / damaged} is missing or changed. Build without --only.")
    rejections, pending = tables.read_rejections(folder), tables.read_pending(folder, release)

    def part(name: str) -> Part:
        items = tables.read_items(folder, release, name) if name in release.counts else []
        waiting = [item for item in pending if item.category == name]
        paths = {path for item in (*items, *waiting) for path in item.media.values()}
        return Part(
            name,
            release.methods[name],
            _brought_up(items, intake, places),
            [rejection for rejection in rejections if rejection.category == name],
            [tally for tally in release.funnel if tally.category == name],
            {path: MediaCopy(f"{folder}/{path}", release.files[path]) for path in paths},
            tables.read_annexes(folder, release, name),
            _brought_up(waiting, intake, places),
        )

    for name in release.methods:
        if name != only and name in project.orders:
            take(part(name))


def _brought_up(items: Sequence[Item], intake: Intake, places: Places) -> list[Item]:
    """`sources.parquet` and the card are written anew, and the items must agree with them."""
    regrouped = [_regrouped(item, intake, places) for item in items]
    bundles: dict[str, list[Draft]] = defaultdict(list)
    for item in items:
        bundles[item.bundle_id].append(item.draft)
    terms = {name: terms_of(drafts, intake.videos) for name, drafts in bundles.items()}
    return [
        item if item.license == now else replace(item, license=now)
        for item in regrouped
        for now in [terms[item.bundle_id]]
    ]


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
    return item if item.group_id == group else replace(item, group_id=group)
