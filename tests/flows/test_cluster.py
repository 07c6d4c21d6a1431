"""A real Ray cluster on loopback. tests/live has the long fault run, Slurm and PostgreSQL."""

from tests.flows import clusters
from tests.flows.faults import Rig


def test_a_head_and_two_workers_give_the_local_release_despite_faults(bench):
    with Rig(clusters.lay_out(bench, films=2), seed=0) as rig:
        rig.run([("kill ffmpeg", 0), ("kill a worker", 0), ("SIGTERM", 4)])
    items, _ = rig.expected
    assert len(items) == 10
    assert (rig.exits, rig.releases, rig.repeated) == ({143: 1, 0: 1}, 1, [])
    assert rig.addresses == {"127.0.0.1"}
