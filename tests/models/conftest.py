import shutil

import pytest

from tests.benches import Bench
from tests.selftiming import Film

BELL = Film(1, 7, events=((4.3, 5.5),))


@pytest.fixture(scope="session")
def _filmed(tmp_path_factory):
    return BELL.write(tmp_path_factory.mktemp("bell") / "v1.mp4")


@pytest.fixture
def onsets(tmp_path, _filmed):
    """Makes a bench of one film. Each label is an onset candidate that takes one call."""

    def lay_out(*labels):
        bench = Bench(tmp_path / "bench")
        (bench.folder / "videos").mkdir(parents=True)
        shutil.copy(_filmed, bench.folder / "videos")
        for label in labels:
            bench.row("v1", 4, 6, label)
        bench.settings |= {
            "categories": ["onset"],
            "rules": "paper",
            "render": {"preset": "ultrafast"},
        }
        return bench

    return lay_out
