"""`models check`, `models serve`, and servers that a build owns."""

import json
import re
import signal
import subprocess
import time
from contextlib import suppress

import httpx
import pytest

from avforge.core.endpoint import ModelEntry
from avforge.core.errors import BuildError
from avforge.core.workspace import Workspace
from avforge.prompts import Prompts
from avforge.tasks.asking.checking import examine
from avforge.tasks.asking.endpoints import check_manifest, serve_role
from tests.benches import AVFORGE, avforge, items_of
from tests.models import stand_in_vllm
from tests.modelserver import ModelServer


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("cards"))


@pytest.mark.parametrize(
    ("server", "settings", "failed", "advice"),
    [
        ({}, {}, None, None),
        ({"takes_video": False}, {"transport": "frames"}, None, None),
        ({"assumes_1_fps": True}, {"input": {"fps": 1}}, None, None),
        ({"assumes_1_fps": True}, {}, "tells time", "input: {fps: 1}"),
        ({"drops_sound": True}, {}, "hears", "transport: frames"),
        ({"trusts_kwargs": False}, {}, "takes requests", "--trust-request-mm-kwargs"),
        ({"takes_video": False}, {}, "takes requests", "transport: frames"),
        ({}, {"transport": "shared_path"}, "takes requests", "Start vLLM with --allowed-local"),
        ({"max_model_len": 8192}, {}, "has room", "--max-model-len 29496"),
        ({}, {"model": "test/other"}, "takes requests", "Check `model`"),
    ],
)
def test_the_check_names_what_to_change(workspace, server, settings, failed, advice):
    with ModelServer(**server) as omni:
        entry = ModelEntry(**omni.entry(**settings))
        findings = examine("omni", entry, "video", workspace, Prompts())
    if failed is None:
        assert {each.test for each in findings} >= {"sees", "hears", "tells time"}
        assert all(each.passed for each in findings)
    else:
        first = next(each for each in findings if not each.passed)
        assert (first.test, advice in first.detail) == (failed, True)


def test_the_command_checks_every_replica(onsets):
    with ModelServer() as dead:
        pass
    with ModelServer() as sound, ModelServer(drops_sound=True) as deaf:
        entry = sound.entry(url=[sound.url, deaf.url, dead.url])
        done = avforge("models", "check", onsets().manifest(models={"omni": entry}), "--json")
    failed = {(f["url"], f["test"]) for f in json.loads(done.stdout) if not f["passed"]}
    assert failed == {(deaf.url, "hears"), (deaf.url, "tells time"), (dead.url, "answers")}
    assert done.returncode == 1


def test_a_build_spends_nothing_on_a_server_that_fails_the_check(onsets):
    bench = onsets("bell")
    with ModelServer(stand_in_vllm.HANDLERS, assumes_1_fps=True) as omni:
        with pytest.raises(BuildError, match=r"tells time: .* --trust-request-mm-kwargs"):
            bench.build(models={"omni": omni.entry()})
        assert (omni.stages(), bench.latest.exists()) == ([], False)


@pytest.fixture
def gpus(tmp_path, request, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    return tmp_path / "gpus"


def owned(gpus, model, **settings):
    return {"model": model, "serve": {"command": stand_in_vllm.command(gpus)}, **settings}


def test_a_build_serves_one_role_after_another_on_the_same_gpus(onsets, gpus, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "sk-own")
    bench = onsets("bell")
    omni = owned(gpus, "big/omni", transport="shared_path", api_key_env="OWN_KEY")
    built = bench.build(
        models={"omni": omni, "text": owned(gpus, "big/text")},
        settings={"onset": {"vague_datasets": ["table"]}},
    )
    [item] = items_of(built.release)
    assert (item["question"], item["answer"]) == (
        "When does it ring?",
        pytest.approx(4.3, abs=0.03),
    )
    assert not bench.build().new
    assert (gpus / "loaded").read_text().split() == ["big/omni", "big/text", "big/omni"]
    stand_in_vllm.seize(gpus).close()
    files = [path for path in bench.work.rglob("*") if path.is_file()]
    assert not [path for path in files if b"sk-own" in path.read_bytes()]


def test_a_server_that_cannot_start_says_why(onsets, gpus):
    bench = onsets()
    with pytest.raises(BuildError, match=r"(?s)vLLM for omni stopped.*CUDA out of memory"):
        check_manifest(bench.manifest(models={"omni": owned(gpus, "too/large")}))
    absent = {"model": "m", "serve": {"command": "no-such-vllm"}}
    with pytest.raises(BuildError, match=r"is not installed.*\[gpu\]"):
        check_manifest(bench.manifest(models={"omni": absent}))
    with ModelServer() as other:
        manifest = bench.manifest(models={"omni": owned(gpus, "m", url=other.url)})
        with pytest.raises(BuildError, match="cannot listen"), serve_role("omni", manifest, None):
            pass


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_serve_frees_the_gpus_however_it_ends(onsets, gpus, stop, status):
    manifest = onsets().manifest(models={"omni": owned(gpus, "big/omni")})
    command = [*AVFORGE, "models", "serve", "omni", manifest, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/v1", process.stdout.readline())[0]
            assert httpx.get(f"{url}/models", trust_env=False).json()["data"][0]["id"] == "big/omni"
        finally:
            process.send_signal(stop)
        assert process.wait(60) == status
    for _ in range(300):
        with suppress(BlockingIOError):
            stand_in_vllm.seize(gpus).close()
            return
        time.sleep(0.1)
    pytest.fail("a process of the server is left")
