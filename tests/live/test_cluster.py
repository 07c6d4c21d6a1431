"""Ray clusters on loopback: a long run of faults, model replicas, and the preflight."""

import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from avforge.core.workspace import Workspace
from avforge.flows.cluster.network import LOOPBACK
from avforge.flows.cluster.nodes import ray_node
from tests.benches import avforge
from tests.flows import clusters
from tests.flows.clusters import TWO_HERE, contents, running, with_program
from tests.flows.faults import GATES, Rig
from tests.models import stand_in_vllm

PARTS = 6
SEED = int(os.environ.get("FAULT_SEED", 0))
TIMES = dict.fromkeys(GATES, 2) | {
    "kill ffmpeg": 6,
    "kill a worker": 4,
    "model slow": 3,
    "truncate a cache file": 3,
}


def seeded_faults():
    """In a seeded order, and at seeded gates."""
    chance, names = random.Random(SEED), [name for name, n in TIMES.items() for _ in range(n)]
    chance.shuffle(names)
    return [(name, chance.randrange(3 if "ffmpeg" in GATES[name] else 2)) for name in names]


@contextmanager
def small_disk(folder):
    folder.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder]).returncode:
        pytest.skip("filling a disk needs the right to mount one")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("part", range(PARTS))
def test_seeded_faults_end_in_the_local_release(bench, part):
    faults = seeded_faults()[part::PARTS]
    with (
        small_disk(bench.work),
        Rig(clusters.lay_out(bench, films=2), seed=f"{SEED} {part}") as rig,
    ):
        rig.run(faults)
    print(f"exits {dict(rig.exits)}, releases {rig.releases}, seconds to stop {rig.stops_s}")
    assert (rig.struck.total(), rig.repeated) == (len(faults), [])
    assert rig.addresses == {"127.0.0.1"}


@contextmanager
def workers(bench, *environments, options=("--cpus", 1)):
    bench.work.mkdir(exist_ok=True)
    arguments = "cluster", "join", bench.folder / "bench.yaml", *options
    with ExitStack() as stack:
        for env in environments:
            stack.enter_context(running(*arguments, log=bench.folder / "join.log", env=env))
        yield


def test_each_node_runs_a_replica_of_one_model_after_another(bench, tmp_path):
    clusters.lay_out(bench, films=4)
    gpus = [tmp_path / name for name in ("here", "one", "other")]
    for folder in gpus:
        folder.mkdir()
    script = f'exec {sys.executable} -m {stand_in_vllm.__name__} "$GPUS" "$@"'
    serve = {"command": ["sh", "-c", script, "vllm"]}
    models = {role: {"model": role, "serve": serve, "check": False} for role in ("omni", "text")}
    settings = {"onset": {"context_s": [5, 5], "vague_datasets": ["table"]}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUS", str(gpus[0]))
        expected = contents(
            bench.build(categories=["onset"], models=models, settings=settings).release
        )
    shutil.rmtree(bench.work)

    manifest = bench.manifest(cluster=TWO_HERE)
    nodes = (os.environ | {"GPUS": str(folder)} for folder in gpus[1:])
    with workers(bench, *nodes, options=("--cpus", 1, "--gpus", 1)):
        done = avforge("build", manifest)
        assert done.returncode == 0, done.stderr
        for folder in gpus[1:]:
            assert (folder / "loaded").read_text() == (gpus[0] / "loaded").read_text()
            stand_in_vllm.seize(folder).close()
    assert (gpus[0] / "loaded").read_text().split()[:2] == ["omni", "text"]
    assert contents(bench.latest) == expected


def test_the_preflight_names_what_each_node_lacks(bench, tmp_path):
    manifest = clusters.lay_out(bench, films=1).manifest(cluster=TWO_HERE)
    shutil.copytree("avforge", other := tmp_path / "other" / "avforge")
    (other / "patch.py").write_text("# An edit that the version does not show.\n")
    bare = with_program(tmp_path / "bin", "ffmpeg", "exit 127")
    # A proxy on this node leads nowhere, and the build does not know to avoid it.
    proxy = f"http://127.0.0.1:{clusters.free_port()}"
    odd = os.environ | {"PYTHONPATH": str(other.parent), "http_proxy": proxy}
    with running("ui", "--port", port := clusters.free_port(), log=(log := tmp_path / "ui.log")):
        clusters.until(lambda: "is at" in log.read_text())
        env = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
        env = {name: value for name, value in env.items() if name.lower() != "no_proxy"}
        odd = {name: value for name, value in odd.items() if name.lower() != "no_proxy"}
        with workers(bench, bare, odd):
            # Ray puts the build's folder on each worker's module path, and ours holds avforge.
            done = avforge("cluster", "check", manifest, env=env, cwd=bench.folder)
    node = f"{os.uname().nodename} (127.0.0.1)"
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    for fault in ("has no ffmpeg", "has avforge 0", "has no route to Prefect"):
        assert done.stderr.count(f"{node} {fault}") == 1, done.stderr


def test_a_cluster_that_runs_already_is_used_at_its_address(bench):
    clusters.lay_out(bench, films=1)
    with ray_node(Workspace(bench.folder), "secret", node_ip_address=LOOPBACK, num_cpus=3) as head:
        manifest = bench.manifest(cluster={"address": head.await_ready()})
        env = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "secret"}
        done = avforge("cluster", "check", manifest, "--json", env=env)
    assert done.returncode == 0, done.stderr
    assert [(node["address"], node["cpus"]) for node in json.loads(done.stdout)] == [(LOOPBACK, 3)]
