"""Which items a release admits, where the manifest asks for a person's approval."""

from dataclasses import replace

from avforge.categories import category_named
from avforge.core.item import Item
from avforge.tasks.project import Project
from avforge.tasks.release.publishing import Part


def admit(part: Part, project: Project) -> Part:
    """Every part passes here, made or carried over. What is not admitted is pending."""
    guarded = part.name in {category_named(typed).name for typed in project.manifest.approval}
    waiting = {item.bundle_id for item in part.held if guarded and not _approved(item, project)}
    return replace(
        part,
        items=[item for item in part.held if item.bundle_id not in waiting],
        pending=[item for item in part.held if item.bundle_id in waiting],
    )


def _approved(item: Item, project: Project) -> bool:
    """A workspace has no record of approvals, so no item has one."""
    return False
