"""Which items a release admits, where the manifest asks for a person's approval."""

from dataclasses import replace

from avforge.categories import category_named
from avforge.tasks.project import Project
from avforge.tasks.release.filing import Part
from avforge.tasks.verdicts import Verdicts


def admit(part: Part, project: Project, verdicts: Verdicts) -> Part:
    """What is not admitted is pending."""
    if part.name not in {category_named(typed).name for typed in project.manifest.approval}:
        return part
    waiting = {item.bundle_id for item in part.held if not verdicts.approves(item)}
    return replace(
        part,
        items=[item for item in part.held if item.bundle_id not in waiting],
        pending=[item for item in part.held if item.bundle_id in waiting],
    )


def outstanding(carried: Part, verdicts: Verdicts) -> int:
    """How many items a build of this category would drop, correct or admit."""
    faulty = {item.id for item in carried.held if any(v.finds_fault for v in verdicts.on(item))}
    return len(faulty | {item.id for item in carried.pending if verdicts.approves(item)})
