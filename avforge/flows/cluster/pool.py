"""The pool that is a Ray cluster. Only machines that have passed the preflight get work."""

import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import ray
from prefect_ray import RayTaskRunner
from prefect_ray.context import remote_options
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from avforge.core.endpoint import ModelEntry, Role
from avforge.core.errors import BuildError, Outage
from avforge.core.manifest import Cluster, Manifest
from avforge.core.workspace import Workspace
from avforge.flows.cluster.machines import Machine, working_machines
from avforge.flows.cluster.preflight import Survey, faults, surveyor
from avforge.flows.cluster.replicas import replicas
from avforge.flows.pool import Lost, Started
from avforge.tasks.scheduling import Progress

_LOOK_EVERY_S = 1.0
_HALT_LIMIT_S = 3.0


@dataclass(slots=True)
class RayPool:
    manifest: Manifest
    cluster: Cluster
    machines: list[Machine] = field(default_factory=list)
    _places: dict[Started, Machine] = field(default_factory=dict)
    _looked: float = 0.0
    _here: Survey | None = None

    def gather(self, least: int, progress: Progress | None = None) -> None:
        """Waits for machines, and checks those that are new."""
        deadline, shown = time.monotonic() + self.cluster.wait_s, None
        while len(found := working_machines()) < least:
            if progress and shown != len(found):
                progress("wait for nodes", shown := len(found), least)
            if time.monotonic() > deadline:
                names = "".join(f" {each}" for each in found) or " none"
                raise Outage(
                    f"{len(found)} of {least} nodes are there after `cluster.wait_s`, "
                    f"{self.cluster.wait_s:g} s:{names}. Each must run `avforge cluster join`."
                )
            time.sleep(0.2)
        gone = self._check([each for each in found if each not in self.machines])
        self.machines = [each for each in found if each not in gone]
        self._looked = time.monotonic()
        most = max(each.cpus for each in found)
        if most < self.cluster.cpus_per_shard:
            raise BuildError(f"cluster.cpus_per_shard: the largest node has only {most} CPUs")

    def runner(self) -> Any:
        return RayTaskRunner()

    def slots(self) -> int:
        return max(1, sum(each.cpus // self.cluster.cpus_per_shard for each in self.machines))

    def start(self, submit: Callable[[], Started], running: Collection[Started]) -> Started | None:
        if time.monotonic() > self._looked + _LOOK_EVERY_S:
            self.gather(1)
        each_takes, busy = self.cluster.cpus_per_shard, Counter(self._places.values())
        free = {each: each.cpus - each_takes * busy[each] for each in self.machines}
        if not free or free[place := max(free, key=free.__getitem__)] < each_takes:
            return None
        # Ray's own retries would be unknown to Prefect.
        with remote_options(num_cpus=each_takes, max_retries=0, **place.pinned):
            self._places[started := submit()] = place
        return started

    def finish(self, shard: Started) -> None:
        place = self._places.pop(shard)
        try:
            shard.result()
        except RayTaskError as error:
            raise Lost(f"a worker on {place} failed: {error.cause!r}") from None
        except RayError as error:
            self._looked = 0.0
            raise Lost(f"a worker on {place} died ({type(error).__name__})") from None
        except BuildError as error:
            raise type(error)(f"{error}, on {place}") from None

    def halt(self, running: Collection[Started]) -> None:
        if tasks := [shard.wrapped_future for shard in running]:
            self._places.clear()
            for task in tasks:
                ray.cancel(task)
            ray.wait(tasks, num_returns=len(tasks), timeout=_HALT_LIMIT_S)

    def serving(
        self, role: Role, entry: ModelEntry, workspace: Workspace
    ) -> AbstractContextManager[ModelEntry]:
        self.gather(1)
        places = [each for each in self.machines for _ in range(each.gpus // entry.serve.gpus)]
        if not places:
            most = max((each.gpus for each in self.machines), default=0)
            raise BuildError(
                f"models.{role}.serve.gpus: {entry.model} needs {entry.serve.gpus} GPUs on one "
                f"node, and the most that a node has is {most}"
            )
        return replicas(role, entry, workspace, places[: self.cluster.replicas.get(role)])

    def _check(self, new: list[Machine]) -> list[Machine]:
        """Those that died meanwhile."""
        if not new:
            return []
        survey = surveyor(self.manifest)
        task: Any = ray.remote(survey)
        asked = [task.options(num_cpus=0, max_retries=0, **each.pinned).remote() for each in new]
        self._here = self._here or survey()
        gone, lines = [], []
        for machine, answer in zip(new, asked, strict=True):
            try:
                there = ray.get(answer, timeout=self.cluster.wait_s)
                found = faults(there, self._here, self.manifest)
            except GetTimeoutError:
                found = ["does not answer"]
            except RayError:
                gone.append(machine)
                continue
            lines += [f"\n  {machine} {fault}" for fault in found]
        if lines:
            raise BuildError(f"the cluster fails its preflight:{''.join(lines)}")
        return gone
