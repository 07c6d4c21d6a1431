"""Runs are started and cancelled in Chromium, on a user's own Prefect server on PostgreSQL."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.benches import Bench
from tests.flows import clusters
from tests.flows.clusters import alive, contents, until
from tests.modelserver import ModelServer

HTTP = httpx.Client(timeout=60, trust_env=False)


@pytest.fixture(scope="module")
def database():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    if not found[-1]:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(found[-1]).parent, clusters.free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run([programs / "initdb", "-NU", "prefect", "-E", "UTF8", "db"], **options)
        settings = "-D", "db", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"
        with subprocess.Popen([programs / "postgres", *settings], **options) as server:
            ready = [programs / "pg_isready", "-qh", "127.0.0.1", "-p", str(port)]
            try:
                until(lambda: subprocess.run(ready).returncode == 0)
                yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(2)


@pytest.fixture(scope="module")
def prefect(database, tmp_path_factory):
    port, home = clusters.free_port(), tmp_path_factory.mktemp("server")
    url = f"http://127.0.0.1:{port}"
    env = os.environ | {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{url}/api",
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "DO_NOT_TRACK": "1",
    }
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1"]

    def healthy():
        try:
            return HTTP.get(f"{url}/api/health").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen([*command, "--port", str(port)], env=env) as server:
        try:
            until(healthy, every_s=0.5)
            yield url
        finally:
            clusters.stop(server)
    assert not list(home.glob("*.db"))


@pytest.fixture(scope="module")
def deployed(prefect, tmp_path_factory):
    """Its ffmpeg hangs while the file `hang` exists."""
    bench = clusters.lay_out(Bench(tmp_path_factory.mktemp("deployed")), films=2)
    folder, ffmpeg = bench.folder, shutil.which("ffmpeg")
    hang = f"[ -e {folder}/hang ] && echo $$ >{folder}/hung && exec sleep 3600"
    env = clusters.with_program(folder / "bin", "ffmpeg", f'{hang}\nexec {ffmpeg} "$@"')
    env["PREFECT_API_URL"] = f"{prefect}/api"
    with ModelServer(clusters.ANSWERS | {"": lambda call: "yes"}) as model:
        bench.build(models={"omni": model.entry(check=False)}, splits={"test": 1.0})
        log = folder / "deploy.log"
        with clusters.running("deploy", bench.manifest(), log=log, env=env) as process:
            until(lambda: "Start runs at" in log.read_text() or process.poll() is not None)
            assert f"{prefect}/deployments" in log.read_text()
            yield bench
        assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def page(prefect, deployed):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        page.route(lambda url: not url.startswith(prefect), lambda route: route.abort())
        page.set_default_timeout(45_000)
        expect.set_options(timeout=45_000)
        yield page


def records(prefect, kind, **filters):
    reply = HTTP.post(f"{prefect}/api/{kind}/filter", json=filters)
    return reply.raise_for_status().json()


def deployment(prefect, flow):
    [found] = records(prefect, "deployments", flows={"name": {"any_": [flow]}})
    return found["id"]


def ended(prefect, flow):
    def final():
        runs = records(prefect, "flow_runs", flows={"name": {"any_": [flow]}})
        return next((run for run in runs if run["end_time"]), None)

    return until(final, every_s=0.5)


def open_form(page, prefect, flow):
    page.goto(f"{prefect}/deployments/deployment/{deployment(prefect, flow)}")
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_text("Custom run").click()


def submit(page):
    with page.expect_response("**/create_flow_run") as created:
        page.get_by_role("button", name="Submit").click()
    assert created.value.ok, created.value.text()


def test_a_rebuild_is_started_in_the_ui_and_its_tasks_and_artifacts_appear(prefect, deployed, page):
    deployed.manifest(seed=1)
    open_form(page, prefect, "rebuild category")
    page.get_by_role("button", name="Select category").click()
    page.get_by_role("option", name="onset").click()
    expect(page.get_by_role("button", name="Select category")).to_have_text("onset")
    submit(page)
    run = ended(prefect, "rebuild category")
    assert (run["state_type"], run["parameters"]["category"]) == ("COMPLETED", "onset")
    assert deployed.latest.resolve().name == "v0002"

    page.goto(f"{prefect}/runs/flow-run/{run['id']}")
    page.get_by_role("tab", name="Artifacts").click()
    expect(page.get_by_role("link", name=re.compile("items")).first).to_be_visible()
    page.get_by_role("tab", name="Subflow Runs").click()
    page.get_by_role("link", name="select and render").first.click()
    expect(page.get_by_role("navigation").get_by_text("select and render")).to_be_visible()
    page.get_by_role("tab", name="Task Runs").click()
    expect(page.get_by_role("link", name="render 1 of 2")).to_be_visible()


def test_a_build_is_cancelled_in_the_ui_and_leaves_no_ffmpeg(prefect, deployed, page):
    before, hung = deployed.latest.resolve(), deployed.folder / "hung"
    deployed.manifest(seed=2)
    (deployed.folder / "hang").touch()
    open_form(page, prefect, "build release")
    submit(page)
    ffmpeg = psutil.Process(int(until(lambda: hung.exists() and hung.read_text())))
    [run] = records(prefect, "flow_runs", flows={"name": {"any_": ["build release"]}})
    page.goto(f"{prefect}/runs/flow-run/{run['id']}")
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Cancel").click()
    page.get_by_role("button", name="Cancel Flow Run").click()
    until(lambda: not alive(ffmpeg), 100)
    (deployed.folder / "hang").unlink()
    assert ended(prefect, "build release")["state_type"] == "CANCELLED"
    assert deployed.latest.resolve() == before


def test_an_evaluation_runs_with_its_default_parameters(prefect, deployed):
    (deployed.folder / "hang").unlink(missing_ok=True)
    url = f"{prefect}/api/deployments/{deployment(prefect, 'evaluate model')}/create_flow_run"
    HTTP.post(url, json={}).raise_for_status()
    run = ended(prefect, "evaluate model")
    assert run["state_type"] == "COMPLETED", run["state"]["message"]
    assert "scores" in {artifact["key"] for artifact in records(prefect, "artifacts")}


def test_with_no_server_a_deployment_builds_on_ray_behind_a_login(bench):
    expected = contents(clusters.lay_out(bench, films=1).build(categories=["sync"]).release)
    shutil.rmtree(bench.work)
    manifest = bench.manifest(cluster={"interface": "lo"}, run={"workers": 1})
    log, env = bench.folder / "deploy.log", os.environ | {"PREFECT_API_AUTH_STRING": "me:secret"}
    with clusters.running("deploy", manifest, "--port", 0, log=log, env=env):
        url = until(lambda: re.search(r"http://[\d.:]+", log.read_text()))[0]
        assert HTTP.post(f"{url}/api/deployments/filter", json={}).status_code == 401
        url = url.replace("//", "//me:secret@")
        build = deployment(url, "build release")
        HTTP.post(f"{url}/api/deployments/{build}/create_flow_run", json={})
        state = ended(url, "build release")["state"]
        assert state["type"] == "COMPLETED", state["message"]
        assert "render 1 of 1" in {run["name"] for run in records(url, "task_runs")}
    assert contents(bench.latest) == expected
