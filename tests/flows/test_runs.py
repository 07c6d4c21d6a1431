"""Builds through the command line, on a real Prefect server, and looked at in a real browser."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.benches import AVFORGE, Bench, avforge, items_of
from tests.flows.clusters import alive, family, until, with_program
from tests.review.sittings import ACCEPT, judge
from tests.selftiming import Film


@contextmanager
def started(*arguments, **options):
    """A command in its own process group, as a terminal would start it."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*AVFORGE, *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The settings of a Prefect home that nothing else has used."""
    return os.environ | {"PREFECT_HOME": str(tmp_path_factory.mktemp("history"))}


@pytest.fixture(scope="module")
def built(tmp_path_factory, history):
    bench = Bench(tmp_path_factory.mktemp("runs"))
    for number in range(2):
        bench.add(Film(number, 6, events=((4.25, 5),)), f"class{number}")
    bench.row("v0", 0, 1, "too early")
    manifest = bench.manifest(categories=["onset"], settings={"onset": {"context_s": [5, 5]}})
    done = avforge("build", manifest, "--json", env=history)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert json.loads(done.stdout)["counts"] == {"onset": {"train": 2}}
    return bench


@pytest.fixture(scope="module")
def ui(built, history):
    with started("ui", "--port", 0, env=history) as process:
        yield re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        [server] = psutil.Process(process.pid).children()
        assert {each.laddr.ip for each in server.net_connections()} == {"127.0.0.1"}
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read(), server.is_running()) == (0, "", False)


def records(ui, kind):
    return httpx.post(f"{ui}/api/{kind}/filter", json={}, timeout=60).raise_for_status().json()


def test_every_state_of_a_build_was_recorded_before_its_server_stopped(ui):
    flows, tasks = records(ui, "flow_runs"), records(ui, "task_runs")
    stages = {"sources", "refine onset", "select and render", "publish"}
    assert {run["name"] for run in flows} == {"build bench.yaml", *stages}
    assert {"probe 2 of 2", "refine onset 1 of 2", "render 2 of 2"} < {run["name"] for run in tasks}
    assert {run["state_type"] for run in flows + tasks} == {"COMPLETED"}
    bars = [each["data"] for each in records(ui, "artifacts") if each["type"] == "progress"]
    assert bars == [100] * 5


def test_other_sites_cannot_read_the_api(ui):
    foreign = httpx.get(f"{ui}/api/health", headers={"Origin": "https://example.org"})
    assert "access-control-allow-origin" not in foreign.headers
    assert httpx.get(f"{ui}/api/health", headers={"Host": "example.org"}).status_code == 400


def test_the_ui_shows_the_run_and_its_tables(ui):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium")
    [table] = [each for each in records(ui, "artifacts") if each["key"] == "onset-rejected"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.route(lambda url: not url.startswith(ui), lambda route: route.abort())
        page.set_default_timeout(60_000)
        page.goto(f"{ui}/runs")
        page.get_by_role("link", name="build bench.yaml").first.click()
        page.get_by_role("tab", name="Subflow Runs").click()
        expect(page.get_by_text("select and render").first).to_be_visible(timeout=60_000)
        page.goto(f"{page.url.split('/runs')[0]}/artifacts/artifact/{table['id']}")
        expect(page.get_by_role("cell", name="onset_at_start")).to_be_visible(timeout=60_000)


def test_one_category_is_rebuilt_on_the_users_server_and_an_outage_is_retried(built, ui, tmp_path):
    flaky = f'mkdir {tmp_path}/failed 2>/dev/null && kill -9 $$\nexec {shutil.which("ffmpeg")} "$@"'
    (tmp_path / "ffmpeg").write_text(f"#!/bin/sh\n{flaky}\n")
    (tmp_path / "ffmpeg").chmod(0o755)
    env = os.environ | {"PREFECT_API_URL": f"{ui}/api", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    judge(built.latest, items_of(built.latest)[0], **ACCEPT)
    done = avforge("build", built.manifest(seed=1), "--only", "cat1", env=env)
    assert (done.returncode, "v0002" in done.stdout) == (0, True), done.stderr
    assert "onset of bench.yaml" in {run["name"] for run in records(ui, "flow_runs")}
    assert max(run["run_count"] for run in records(ui, "task_runs")) == 2
    tables = {a["key"]: json.loads(a["data"]) for a in records(ui, "artifacts") if a["key"]}
    assert {"name": "onset.seed", "old": "0", "new": "1"} in tables["diff-settings"]
    assert tables["diff"][0]["rerendered"] == 2
    assert tables["review-by-category"][0]["judged"] == 1


def test_a_build_that_cannot_succeed_exits_1_with_the_cause_alone(built, ui):
    env = os.environ | {"PREFECT_API_URL": f"{ui}/api"}
    before = items_of(built.latest)
    done = avforge("build", built.manifest(splits={"test": 3}), env=env)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "they need 3 items, and there are 2" in done.stderr.splitlines()[-1]
    assert items_of(built.latest) == before


@pytest.mark.parametrize(
    ("stop", "processes"), [(signal.SIGINT, False), (signal.SIGTERM, False), (signal.SIGKILL, True)]
)
def test_a_stopped_build_leaves_no_process_and_no_release(
    bench, built, history, tmp_path, stop, processes
):
    """The signal is for the build alone, as a batch system sends it, and ffmpeg would never end."""
    bench.add(Film(1, 6, events=((4.25, 5),)), "bell")
    manifest = bench.manifest(**built.settings | {"splits": {}, "run": {"processes": processes}})
    env = with_program(tmp_path, "ffmpeg", f": >{tmp_path}/began\nexec sleep 3600", history)
    with started("build", manifest, env=env) as build:
        until(lambda: (tmp_path / "began").exists() or build.poll() is not None)
        children = family(build)
        build.send_signal(stop)
        assert "Traceback" not in build.communicate(timeout=100)[1]
    until(lambda: not any(map(alive, children)), 60)
    assert (abs(build.returncode) % 128, bench.latest.exists()) == (stop, False)
    assert bench.build().counts == {"onset": {"train": 1}}
