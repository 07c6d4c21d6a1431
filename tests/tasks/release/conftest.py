import shutil

import pytest

from avforge.tasks.formats import export
from tests.benches import MINE, Bench
from tests.selftiming import Film

MARKUP = "<img src=x onerror=alert(1)> [a](b) | x"


def build_published(folder):
    bench = Bench(folder)
    for number in range(6):
        start = 4.2 + number / 5
        bench.add(
            Film(number, 8, events=((start, start + 0.8),)), f"class{number}" if number else MARKUP
        )
    for step in range(4):
        bench.row("v0", step / 2, step / 2 + 0.3, f"step{step}", kind="step")
    bench.build(
        about={"description": f"About {MARKUP}", "url": "https://example.org/bench"},
        categories=["onset", "sync", "next_step"],
        sources=[MINE | {"license": "CC BY-NC 4.0"}],
        seed=10**18,
        splits={"test": 0.5},
        caps={"per_category": {"sync": 16}},
        settings={"onset": {"context_s": [7, 9]}, "sync": {"clip_s": [3, 4]}},
        render={"preset": "ultrafast"},
    )
    return bench


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """A bench that tests only read."""
    return build_published(tmp_path_factory.mktemp("published") / "bench")


@pytest.fixture(scope="session")
def media_free(published):
    return export(published.latest, "media-free", published.folder.parent / "media-free").out


@pytest.fixture
def release(published, tmp_path):
    return shutil.copytree(published.latest, tmp_path / "release", copy_function=shutil.copyfile)
