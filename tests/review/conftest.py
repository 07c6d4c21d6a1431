import copy
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.benches import Bench
from tests.modelserver import ModelServer
from tests.review.sittings import MARKUP
from tests.selftiming import Film
from tests.tasks.recipes.long_audio.planted import small_show
from tests.tasks.recipes.long_audio.studio import Studio


@pytest.fixture(scope="session")
def _first(tmp_path_factory):
    """Validation has two items of each category, and spares."""
    bench = Bench(tmp_path_factory.mktemp("reviewed") / "bench")
    for number in range(7):
        bench.add(Film(number, 7, events=((4.2, 5.2),)), f"class{number} {MARKUP}")
    bench.build(
        categories=["onset", "span"],
        splits={"validation": 2, "test": 1, "reserve": 0.5},
        render={"preset": "ultrafast"},
        rules="paper",
    )
    return bench


@pytest.fixture
def bench(_first, tmp_path):
    shutil.copytree(_first.folder, tmp_path / "bench", symlinks=True)
    return replace(copy.deepcopy(_first), folder=tmp_path / "bench")


@pytest.fixture
def show(tmp_path):
    """A recording whose questions wait for approval."""
    bench = Bench(tmp_path / "show")
    with ModelServer(Studio().handlers) as server:
        bench.build(**small_show(bench, server) | {"approval": ["long_audio"]})
        yield bench


@pytest.fixture
def page():
    """Fails the test if a script fails, or if anything is fetched from another host."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no Chromium")
    expect.set_options(timeout=60_000)
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(60_000)
        page.add_init_script("localStorage.setItem('autoplay', false)")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield page
    assert faults == []
