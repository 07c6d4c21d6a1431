"""The job scripts: under a real Slurm of one node, and with a stand-in for PBS's launcher."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from tests.benches import avforge
from tests.flows import clusters
from tests.flows.clusters import alive, contents, family, until, with_program
from tests.models import stand_in_vllm

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
SelectType=select/cons_tres
GresTypes=gpu
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=1 RealMemory=4000 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture
def slurm():
    """Runs a command in a network that has only loopback, since srun listens on all it finds."""
    if os.geteuid() or not all(map(shutil.which, ("slurmd", "slurmctld", "sbatch", "munged"))):
        pytest.skip("it needs root, and Debian's slurmctld, slurmd, slurm-client and munge")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        folder.chmod(0o755)
        host = os.uname().nodename.partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "key").write_bytes(os.urandom(64))
        settings = {"SLURM_CONF": str(folder / "slurm.conf")}

        def daemon(*command):
            process = subprocess.Popen(command, env=os.environ | settings)
            stack.callback(clusters.stop, process)
            return process

        # With no address but 127.0.0.1, the C library resolves no name for Slurm.
        network = "ip link set lo up && ip address add 127.0.0.2/8 dev lo"
        munged = (
            f"munged --foreground --force --key-file={folder}/key --socket={folder}/munge.socket "
            f"--pid-file={folder}/munged.pid --seed-file={folder}/seed"
        )
        munge = daemon("unshare", "--net", "sh", "-c", f"{network} && exec {munged}")
        until((folder / "munge.socket").exists, 60)
        inside = "nsenter", "--net", "--target", str(munge.pid)
        daemon(*inside, "slurmctld", "-D")
        daemon(*inside, "slurmd", "-D")

        def run(*command, env=os.environ, **options):
            command = [*inside, *map(str, command)]
            return subprocess.check_output(command, env=env | settings, text=True, **options)

        until(lambda: "idle" in run("sinfo"), 100)
        stack.callback(run, "scancel", "--me")
        yield run


@pytest.fixture
def job(bench, tmp_path):
    """Gives a system's script, and what a local build holds."""

    def write(system):
        serve = {"command": stand_in_vllm.command(tmp_path / "gpus")}
        (weights := tmp_path / "weights").mkdir()
        models = {"omni": {"model": str(weights), "serve": serve, "check": False}}
        local = clusters.lay_out(bench, films=2).build(categories=["onset"], models=models)
        expected = contents(local.release)
        shutil.rmtree(bench.work)
        manifest = bench.manifest(cluster={"nodes": 1})
        assert avforge("cluster", "prepare", manifest).returncode == 0
        script = tmp_path / "job.sh"
        script.write_text(avforge("cluster", "job", system, manifest, "--cpus", 1).stdout)
        return script, expected

    return write


def test_a_slurm_job_that_runs_out_of_time_is_requeued_and_resumes(slurm, job, bench, tmp_path):
    script, expected = job("slurm")
    # Once the model has been asked, the first run's ffmpeg never ends.
    first = f'[ -z "$SLURM_RESTART_COUNT" ] && [ -d {bench.work}/state/replies ]'
    hang = f"{first} && echo $$ >{tmp_path}/hung && exec sleep 3600"
    env = with_program(tmp_path / "bin", "ffmpeg", f'{hang}\nexec {shutil.which("ffmpeg")} "$@"')
    log = tmp_path / "job.log"
    number = slurm("sbatch", "--parsable", "--output", log, script, env=env).strip()

    def state():
        return slurm("squeue", "--states=all", "--noheader", "--format=%T").strip()

    until(lambda: (tmp_path / "hung").exists() or state() == "FAILED", every_s=0.5)
    assert state() == "RUNNING", log.read_text()
    ffmpeg = psutil.Process(int(until((tmp_path / "hung").read_text)))
    first_run = family(batch_shell(tmp_path), ffmpeg)
    slurm("scancel", "--batch", "--signal=USR1", number)
    until(lambda: not any(map(alive, first_run)), 100)
    assert not bench.latest.exists()

    until(lambda: state() in ("COMPLETED", "FAILED"), every_s=0.5)
    assert (state(), "Traceback" in log.read_text()) == ("COMPLETED", False), log.read_text()
    assert "Restarts=1" in slurm("scontrol", "show", "job", number)
    assert contents(bench.latest) == expected
    # By the local build and by the first run. The second has every reply, and needs no server.
    assert len((tmp_path / "gpus/loaded").read_text().splitlines()) == 2


def batch_shell(folder):
    for process in psutil.process_iter(["name"]):
        if process.info["name"] == "slurm_script" and str(folder) in process.environ()["PATH"]:
            return process
    return None


def test_the_pbs_script_builds_when_its_launcher_passes_no_environment(job, bench, tmp_path):
    script, expected = job("pbs")
    env = with_program(tmp_path / "bin", "pbsdsh", 'shift; exec env -i "$@"')
    done = subprocess.run(["bash", script], env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert contents(bench.latest) == expected
    assert not list(bench.folder.glob(".environment.*"))
