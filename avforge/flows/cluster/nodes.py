"""Ray nodes of our own: the head that a build starts, and the workers that join it."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NoReturn

from avforge.core.errors import BuildError, InputError
from avforge.core.files import replacing
from avforge.core.manifest import Cluster, Manifest
from avforge.core.workspace import Workspace
from avforge.flows.cluster import require_ray
from avforge.flows.cluster.network import answers, own_address
from avforge.tasks.scheduling import usable_cores

_SETTINGS = {
    "RAY_AUTH_MODE": "token",
    "RAY_enable_metrics_collection": "0",
    # Each worker's ffmpeg then ends with it.
    "RAY_process_group_cleanup_enabled": "1",
}


@dataclass(frozen=True, slots=True)
class Invitation:
    """How a build tells workers where its head is. Only its owner can read the file."""

    address: str
    token: str

    @classmethod
    def read(cls, workspace: Workspace) -> "Invitation | None":
        try:
            # On NFS, listing a folder ends the caching of a name's absence.
            found = [path for path in workspace.scratch.iterdir() if path.name == "head.json"]
            return cls(**json.loads(found[0].read_bytes())) if found else None
        except OSError:
            return None

    def write(self, workspace: Workspace) -> None:
        with replacing(workspace.scratch / "head.json") as partial:
            partial.touch(mode=0o600)
            partial.write_text(json.dumps(asdict(self)), encoding="utf-8")


@dataclass(frozen=True, slots=True)
class RayNode:
    process: subprocess.Popen[bytes]
    log: Path

    def await_ready(self) -> str:
        """The head's address."""
        assert self.process.stdout
        if address := self.process.stdout.readline().decode().strip():
            return address
        ending = self.log.read_text(errors="replace").strip()[-1500:]
        raise BuildError(f"Ray did not start. The end of {self.log}:\n{ending}")


@contextmanager
def ray_node(workspace: Workspace, token: str, **settings: object) -> Iterator[RayNode]:
    """It is still starting when the block begins. `settings` are Ray's own."""
    log = workspace.server_log(f"ray-{socket.gethostname()}")
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "avforge.flows.cluster.node", json.dumps(settings)],
            env=os.environ | _SETTINGS | {"RAY_AUTH_TOKEN": token},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,
        )
    with process:
        try:
            yield RayNode(process, log)
        finally:
            process.terminate()
            process.wait()


def cluster_of(manifest: Manifest) -> Cluster:
    if manifest.cluster is None:
        raise InputError("the manifest has no `cluster`. Add one, such as `cluster: {nodes: 4}`.")
    return manifest.cluster


def join(
    manifest: Manifest, say: Callable[[str], None], *, cpus: int | None, gpus: int | None
) -> NoReturn:
    """Lends this machine to one build of the workspace after another."""
    cluster, workspace = cluster_of(manifest), Workspace(manifest.workspace)
    if cluster.address:
        raise InputError("cluster.address: that cluster's nodes are started with `ray start`")
    if not workspace.root.is_dir():
        raise BuildError(
            f"there is no workspace {workspace.root} here. Mount it, or run "
            "`avforge cluster prepare` if it is new."
        )
    require_ray()
    address = own_address(cluster)
    while True:
        say(f"waits for a build in {workspace.root}")
        # A build that was killed leaves its invitation behind.
        while not ((invitation := Invitation.read(workspace)) and answers(invitation.address)):
            time.sleep(0.5)
        with ray_node(
            workspace,
            invitation.token,
            gcs_address=invitation.address,
            node_ip_address=address,
            num_cpus=usable_cores() if cpus is None else cpus,
            num_gpus=gpus,
        ) as node:
            say(f"joins the build at {invitation.address}")
            # Ray would take a minute to notice that the head has gone.
            while node.process.poll() is None and answers(invitation.address):
                time.sleep(1)
            if node.process.poll() and answers(invitation.address):
                node.await_ready()
