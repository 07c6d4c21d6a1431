"""What is settled before Ray starts."""

import shutil
import subprocess
from importlib.resources import files

import pytest

from avforge.core.errors import BuildError, InputError
from avforge.core.manifest import Cluster
from avforge.flows.cluster import network, nodes
from avforge.flows.cluster.batch import job_script
from avforge.tasks.project import load_project
from tests.flows.clusters import with_program


@pytest.fixture
def preset(tmp_path):
    folder = tmp_path / "it's $(here) `now`"
    for name in ("coin", "unav100"):
        (folder / name).mkdir(parents=True)
    shutil.copy(files("avforge") / "data_manifests/cluster.yaml", folder)
    return load_project(folder / "cluster.yaml")


@pytest.mark.parametrize(
    ("system", "launcher", "request_"),
    [("slurm", "srun", "--gres=gpu:8\n"), ("pbs", "pbsdsh", "select=4:ncpus=16:ngpus=8\n")],
)
def test_a_job_asks_for_the_largest_models_gpus_and_ends_as_its_build_does(
    preset, tmp_path, monkeypatch, system, launcher, request_
):
    python = f'[ "$4" = build ] && printf %s "$5" >{tmp_path}/built && exit 7\nexec sleep 600'
    env = with_program(tmp_path / "bin", "python", python)
    env = with_program(tmp_path / "bin", launcher, "exec sleep 600", env) | {
        "TMPDIR": str(tmp_path)
    }
    monkeypatch.setattr("sys.executable", str(tmp_path / "bin/python"))
    script = job_script(preset, system, cpus=16, gpus=None, hours=2)
    done = subprocess.run(["bash"], input=script, env=env, text=True, timeout=120)
    assert (done.returncode, (tmp_path / "built").read_text()) == (7, str(preset.file))
    assert request_ in script


def test_only_several_nodes_take_services_off_loopback(monkeypatch):
    monkeypatch.setattr("socket.gethostbyname", lambda _: "192.0.2.7")
    given = None, Cluster(), Cluster(nodes=1), Cluster(nodes=2), Cluster(nodes=2, interface="lo")
    assert [network.own_address(each) for each in given] == [
        *["127.0.0.1"] * 3,
        "192.0.2.7",
        "127.0.0.1",
    ]
    with pytest.raises(InputError, match="no IPv4 address on 'l0'"):
        network.own_address(Cluster(interface="l0"))
    monkeypatch.setattr("socket.gethostbyname", lambda _: "127.0.1.1")
    with pytest.raises(InputError, match="no address that other machines can reach"):
        network.own_address(Cluster(nodes=2))


def test_a_node_without_the_workspace_does_not_wait_for_a_build(preset):
    with pytest.raises(BuildError, match="there is no workspace"):
        nodes.join(preset.manifest, print, cpus=1, gpus=0)


def test_only_its_owner_can_read_the_token_and_it_goes_with_the_build(preset):
    workspace, invitation = preset.workspace, nodes.Invitation("127.0.0.1:1", "secret")
    with workspace.claimed():
        invitation.write(workspace)
        assert nodes.Invitation.read(workspace) == invitation
        assert [file.stat().st_mode & 0o77 for file in workspace.scratch.iterdir()] == [0]
    assert nodes.Invitation.read(workspace) is None
