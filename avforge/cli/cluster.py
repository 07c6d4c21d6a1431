"""Commands for a cluster, and for starting runs from the Prefect UI."""

import socket
import sys
from contextlib import suppress
from typing import Annotated, Literal

import typer

from avforge.cli.arguments import MANIFEST, AsJson, ManifestFile
from avforge.cli.output import progress_bars, show_json, show_table
from avforge.core.errors import AvforgeError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Build on several machines.")


@app.command()
def prepare(manifest: ManifestFile = MANIFEST, as_json: AsJson = False) -> None:
    """Download a build's models, for nodes that have no internet."""
    from avforge.flows.cluster import batch
    from avforge.tasks.project import load_project

    models = dict(batch.prepare(load_project(manifest)))
    if as_json:
        show_json(models)
    else:
        show_table(("model", "is in"), models.items())


@app.command()
def job(
    system: Annotated[Literal["slurm", "pbs"], typer.Argument(metavar="slurm|pbs")],
    manifest: ManifestFile = MANIFEST,
    cpus: Annotated[int, typer.Option(min=1, help="Of each node.")] = 32,
    gpus: Annotated[
        int | None,
        typer.Option(min=0, help="Of each node. By default, what the largest model needs."),
    ] = None,
    hours: Annotated[int, typer.Option(min=1, help="The time limit.")] = 12,
) -> None:
    """Print a job script that runs Ray, the model servers and the build."""
    from avforge.flows.cluster.batch import job_script
    from avforge.tasks.project import load_project

    print(job_script(load_project(manifest), system, cpus=cpus, gpus=gpus, hours=hours), end="")


@app.command()
def join(
    manifest: ManifestFile = MANIFEST,
    cpus: Annotated[int | None, typer.Option(min=0, help="By default, all.")] = None,
    gpus: Annotated[int | None, typer.Option(min=0, help="By default, all.")] = None,
) -> None:
    """Lend this machine to the manifest's builds, until Ctrl-C."""
    from avforge.core.manifest import load_manifest
    from avforge.flows.cluster import nodes

    host = socket.gethostname()

    def say(what: str) -> None:
        print(host, what, file=sys.stderr)

    try:
        with suppress(KeyboardInterrupt):
            nodes.join(load_manifest(manifest), say, cpus=cpus, gpus=gpus)
    except AvforgeError as error:
        # All of a job's nodes write to one log.
        raise type(error)(f"{host}: {error}") from None


@app.command()
def check(manifest: ManifestFile = MANIFEST, as_json: AsJson = False) -> None:
    """Run a build's preflight, and list the nodes."""
    from avforge.flows.launch import check_cluster

    with progress_bars() as watch:
        machines = check_cluster(manifest, watch)
    if as_json:
        show_json(machines)
    else:
        rows = [(each.name, each.address, each.cpus, each.gpus) for each in machines]
        show_table(("node", "address", "CPUs", "GPUs"), rows)


def deploy(
    manifest: ManifestFile = MANIFEST,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="Of the UI, if you have no server. 0 takes any.")
    ] = 4200,
) -> None:
    """Offer the build, a category's rebuild and evaluation in the Prefect UI, until Ctrl-C."""
    from avforge.flows import deployments

    def ready(ui: str) -> None:
        print(f"Start runs at {ui.rstrip('/')}/deployments (Ctrl-C stops them)", flush=True)

    with suppress(KeyboardInterrupt):
        deployments.deploy(manifest, ready, port=port)
