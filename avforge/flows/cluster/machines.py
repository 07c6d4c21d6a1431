"""The nodes of a Ray cluster, as a build sees them."""

from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


@dataclass(frozen=True, slots=True)
class Machine:
    id: str
    name: str
    address: str
    cpus: int
    gpus: int

    @property
    def pinned(self) -> dict[str, Any]:
        """Ray's options for work that runs here, and fails if this node dies."""
        return {"scheduling_strategy": NodeAffinitySchedulingStrategy(self.id, soft=False)}

    def __str__(self) -> str:
        return f"{self.name} ({self.address})"


def working_machines() -> list[Machine]:
    """Those that are alive and have something to give, which a bare head has not."""
    machines = [
        Machine(
            node["NodeID"],
            node["NodeManagerHostname"],
            node["NodeManagerAddress"],
            *(int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU")),
        )
        for node in ray.nodes()
        if node["Alive"]
    ]
    return [each for each in machines if each.cpus or each.gpus]
