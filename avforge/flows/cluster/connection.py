"""Connects a build to Ray: to a head of its own, or to the user's cluster."""

import logging
import os
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from avforge.core.errors import BuildError
from avforge.core.manifest import Manifest
from avforge.core.workspace import Workspace
from avforge.flows import NO_TELEMETRY
from avforge.flows.cluster import require_ray
from avforge.flows.cluster.network import answers, own_address
from avforge.flows.cluster.nodes import Invitation, cluster_of, ray_node
from avforge.tasks.scheduling import Progress, usable_cores

if TYPE_CHECKING:
    from avforge.flows.cluster.pool import RayPool


@contextmanager
def ray_pool(manifest: Manifest, progress: Progress) -> Iterator["RayPool"]:
    """The caller holds the workspace. Ray is imported late, since it reads its token only once."""
    cluster, workspace = cluster_of(manifest), Workspace(manifest.workspace)
    require_ray()
    progress("start Ray", 0, 1)
    with ExitStack() as stack:
        if cluster.address:
            _init(cluster.address)
        else:
            os.environ["RAY_AUTH_MODE"] = "token"
            token = os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
            # With workers, the head only leads. One of them may well be on the same machine.
            share = {"num_cpus": manifest.run.workers or usable_cores()}
            share = {"num_cpus": 0, "num_gpus": 0} if cluster.nodes else share
            node = ray_node(workspace, token, node_ip_address=own_address(cluster), **share)
            address = stack.enter_context(node).await_ready()
            Invitation(address, token).write(workspace)
            _init(address)
        import ray

        from avforge.flows.cluster.pool import RayPool

        stack.callback(ray.shutdown)
        progress("start Ray", 1, 1)
        pool = RayPool(manifest, cluster)
        pool.gather(max(1, cluster.nodes), progress)
        yield pool


def _init(address: str) -> None:
    import ray

    if address != "auto" and not answers(address):
        raise BuildError(f"cluster.address: no Ray cluster answers at {address}")
    passed = {name: os.environ[name] for name in (*NO_TELEMETRY, "no_proxy") if name in os.environ}
    # A worker that did not know the server's address would start one.
    passed["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "false"
    on_stop = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            address,
            runtime_env={"env_vars": passed},
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except ConnectionError as error:
        raise BuildError(
            f"cluster.address: {error}. The build must run on one of that cluster's nodes."
        ) from None
    finally:
        # Ray's handler would turn a cancellation from the Prefect UI into a crash.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_stop)
