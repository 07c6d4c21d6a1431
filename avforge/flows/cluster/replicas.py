"""vLLM on the cluster's GPUs: as many replicas of one model as they hold."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError, RayTaskError

from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import AvforgeError, Outage
from avforge.core.workspace import Workspace
from avforge.flows.cluster.machines import Machine
from avforge.flows.cluster.network import bypass_proxy
from avforge.models.serving import serving

_KEY = "AVFORGE_REPLICA_KEY"


class _Replica:
    """A Ray actor. Ray shows it only its own GPUs, and vLLM ends with it however it dies."""

    def __init__(self) -> None:
        self._server = ExitStack()

    def start(
        self, role: Role, entry: ModelEntry, workspace: Workspace, host: str, number: int, key: str
    ) -> str:
        os.environ[_KEY] = key
        log = workspace.server_log(f"{role}-{number}")
        server = serving(role, entry, clips=workspace.clips, log=log, host=host)
        return self._server.enter_context(server).url

    def stop(self) -> None:
        self._server.close()


@contextmanager
def replicas(
    role: Role, entry: ModelEntry, workspace: Workspace, places: Sequence[Machine]
) -> Iterator[ModelEntry]:
    """One on each of `places`. They take a key that is made for this run."""
    key = os.environ.setdefault(_KEY, secrets.token_urlsafe())
    entry = entry.model_copy(update={"api_key_env": _KEY})
    kind: Any = ray.remote(_Replica)
    actors = [
        kind.options(num_cpus=0, num_gpus=entry.serve.gpus, **place.pinned).remote()
        for place in places
    ]
    try:
        starting = [
            actor.start.remote(role, entry, workspace, place.address, number, key)
            for number, (actor, place) in enumerate(zip(actors, places, strict=True), 1)
        ]
        urls = tuple(_url(each, place) for each, place in zip(starting, places, strict=True))
        for url in urls:
            bypass_proxy(str(urlsplit(url).hostname))
        yield entry.model_copy(update={"url": urls})
        # The next model needs the memory, so this one must really be gone.
        for stopping in [actor.stop.remote() for actor in actors]:
            with suppress(RayError):
                ray.get(stopping)
    finally:
        for actor in actors:
            ray.kill(actor)


def _url(starting: object, place: Machine) -> str:
    try:
        return str(ray.get(starting))
    except RayTaskError as error:
        if isinstance(error.cause, AvforgeError):
            raise type(error.cause)(f"{place}: {error.cause}") from None
        raise
    except RayError:
        raise Outage(f"{place} was lost while it started vLLM") from None
