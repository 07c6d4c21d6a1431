"""Runs a flow from a terminal or a script: on the user's Prefect server, or else on our own."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avforge.core.errors import BuildError, Outage
from avforge.core.item import Split
from avforge.flows.cluster.network import bypass_proxy, own_address
from avforge.flows.server import own_server
from avforge.tasks.project import Project, load_project
from avforge.tasks.scheduling import Progress, unwatched

if TYPE_CHECKING:
    from avforge.flows.cluster.machines import Machine
    from avforge.tasks.evaluation.running import Evaluated
    from avforge.tasks.pipeline.building import Built

# The log is in the UI, and the caller shows the cause of a failure.
os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")


def run_build(
    manifest: Path,
    *,
    only: str | None = None,
    accept_lost_media: bool = False,
    progress: Progress = unwatched,
) -> "Built":
    # A wrong manifest is refused before any server starts.
    project = load_project(manifest)
    category = only and project.chosen(only)
    with _watched(project, progress):
        from avforge.flows.release import build_release, rebuild_category

        if category:
            return rebuild_category(manifest.absolute(), category, accept_lost_media)
        return build_release(manifest.absolute(), accept_lost_media)


def run_evaluation(
    release: Path | str, *, split: Split = "test", progress: Progress = unwatched, **options: Any
) -> "Evaluated":
    """`options` are those of the command."""
    from avforge.tasks.evaluation.running import prepare

    exam, setup = prepare(Path(release), split, options)
    with _watched(setup.project, progress):
        from avforge.flows.evaluation import evaluate_model

        return evaluate_model(exam.folder, setup.options, split)


def run_perturbation(
    release: Path | str,
    *,
    conditions: Sequence[str] = (),
    progress: Progress = unwatched,
    **options: Any,
) -> "Evaluated":
    from avforge.tasks.evaluation.conditions import conditions_named
    from avforge.tasks.evaluation.running import prepare

    conditions_named(conditions)
    exam, setup = prepare(Path(release), "validation", options)
    with _watched(setup.project, progress):
        from avforge.flows.evaluation import perturb_inputs

        return perturb_inputs(exam.folder, setup.options, tuple(conditions))


def check_cluster(manifest: Path, progress: Progress = unwatched) -> list["Machine"]:
    """The nodes that a build would use. One that fails the preflight raises BuildError."""
    from avforge.flows.cluster.connection import ray_pool
    from avforge.flows.cluster.nodes import cluster_of

    project = load_project(manifest)
    cluster_of(project.manifest)
    with (
        _watched(project, progress),
        project.workspace.claimed(),
        ray_pool(project.manifest, progress) as pool,
    ):
        return pool.machines


@contextmanager
def _watched(project: Project, progress: Progress) -> Iterator[None]:
    progress("start Prefect", 0, 1)
    with connected(project):
        from avforge.flows.bars import WATCHER

        progress("start Prefect", 1, 1)
        token = WATCHER.set(progress)
        try:
            yield
        finally:
            WATCHER.reset(token)


def users_server() -> tuple[str, str] | None:
    """The API and the UI that `PREFECT_API_URL` or the Prefect profile names."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    return (settings.api.url, settings.ui_url or settings.api.url) if settings.api.url else None


@contextmanager
def connected(project: Project, *, ui_port: int | None = None) -> Iterator[str]:
    """Gives the address of the UI. A server of our own has one only if it is given a port."""
    if given := users_server():
        _refuse_unreachable(given[0])
        with _explaining_silence(given[0]):
            yield given[1]
        return
    cluster = project.manifest.cluster
    bypass_proxy(host := own_address(cluster))
    login = os.environ.get("PREFECT_API_AUTH_STRING")
    if cluster and (cluster.interface or cluster.nodes > 1):
        login = login or f"avforge:{secrets.token_urlsafe()}"
    with own_server(host=host, port=ui_port or 0, ui=ui_port is not None, login=login) as server:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        import avforge.flows.release  # noqa: F401  (seconds of imports, while the server starts)

        server.await_ready()
        with _pointed_at(api := f"{server.url}/api", login), _explaining_silence(api):
            try:
                yield server.url
            finally:
                # Left to the exit of the process, these would find the server gone.
                EventsWorker.drain_all()
                APILogWorker.drain_all()


@contextmanager
def _explaining_silence(url: str) -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.HTTPError as error:
        raise Outage(
            f"the Prefect server at {url} has failed ({str(error) or type(error).__name__}). "
            "Finished work is kept, so run this again when it is back."
        ) from None


@contextmanager
def _pointed_at(url: str, login: str | None) -> Iterator[None]:
    from prefect import context
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    # The thread that relays the events of worker processes sees only the global settings.
    # With no URL there, it would start a temporary server and leave it running.
    outside = context.GLOBAL_SETTINGS_CONTEXT
    with temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: login}):
        context.GLOBAL_SETTINGS_CONTEXT = context.get_settings_context()
        try:
            yield
        finally:
            context.GLOBAL_SETTINGS_CONTEXT = outside


def _refuse_unreachable(url: str) -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise BuildError(
                f"the Prefect server at {url} does not answer ({error}). Start it, or unset "
                "PREFECT_API_URL to let the build start its own."
            )
