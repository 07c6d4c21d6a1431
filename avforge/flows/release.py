"""The flows that write a release."""

from pathlib import Path

from prefect import flow, get_run_logger

from avforge.core.item import SPLITS
from avforge.flows.scheduler import scheduled
from avforge.review.artifacts import review_tables
from avforge.tasks.pipeline.building import Built, build
from avforge.tasks.project import load_project


@flow(name="build release", flow_run_name="build {manifest.name}", persist_result=False)
def build_release(manifest: Path, accept_lost_media: bool = False) -> Built:
    """Build every category of a manifest, and publish the result if anything changed."""
    return _build(manifest, None, accept_lost_media)


@flow(name="rebuild category", flow_run_name="{category} of {manifest.name}", persist_result=False)
def rebuild_category(manifest: Path, category: str, accept_lost_media: bool = False) -> Built:
    """Build one category, and carry the others over from the newest release."""
    return _build(manifest, category, accept_lost_media)


def _build(manifest: Path, only: str | None, accept_lost: bool) -> Built:
    project = load_project(manifest)
    with scheduled(project) as scheduler:
        earlier = project.workspace.newest_release()
        built = build(project, scheduler, only=only, accept_lost=accept_lost)
    scheduler.report(
        "items",
        [
            {"category": name} | {s: row.get(s, 0) for s in SPLITS}
            for name, row in built.counts.items()
        ],
    )
    for name, rows in review_tables(project.workspace, earlier, built.release):
        scheduler.report(name, rows)
    get_run_logger().info("%s %s", "Published" if built.new else "No change since", built.release)
    return built
