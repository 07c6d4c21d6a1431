"""A manifest's flows as Prefect deployments, to be started and cancelled in the UI."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avforge.core.errors import InputError
from avforge.flows.cluster.network import LOOPBACK, own_address
from avforge.flows.launch import connected, users_server
from avforge.tasks.project import Project, load_project

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

_POLL_S = 2.0


def deploy(manifest: Path, ready: Callable[[str], None], *, port: int = 4200) -> None:
    """Runs them here, one at a time, until it is stopped. `ready` takes the address of the UI."""
    project = load_project(manifest)
    exposed = own_address(project.manifest.cluster) != LOOPBACK
    if exposed and not users_server() and "PREFECT_API_AUTH_STRING" not in os.environ:
        raise InputError(
            "the cluster's nodes must reach Prefect, so it needs a login. Set "
            "PREFECT_API_AUTH_STRING to NAME:PASSWORD, or PREFECT_API_URL to your own server."
        )
    with connected(project, ui_port=port) as ui:
        from prefect.runner import Runner

        # A workspace takes one run at a time, so the next waits its turn.
        runner = Runner(limit=1, query_seconds=_POLL_S, pause_on_shutdown=False)
        for deployment in _deployments(project):
            runner.add_deployment(deployment)
        ready(ui)
        asyncio.run(runner.start())


def _deployments(project: Project) -> list["RunnerDeployment"]:
    from prefect.types.entrypoint import EntrypointType

    from avforge.flows.evaluation import evaluate_model
    from avforge.flows.release import build_release, rebuild_category

    file, latest = str(project.file.absolute()), str(project.workspace.releases / "latest")
    flows: list[tuple[Any, dict[str, object]]] = [
        (build_release, {"manifest": file}),
        (rebuild_category, {"manifest": file}),
        (evaluate_model, {"release": latest, "options": {"manifest": file}}),
    ]
    deployments = [
        flow.to_deployment(
            project.manifest.name, parameters=given, entrypoint_type=EntrypointType.MODULE_PATH
        )
        for flow, given in flows
    ]
    # The UI then offers a list.
    deployments[1]._parameter_openapi_schema.properties["category"]["enum"] = [*project.orders]
    return deployments
