import json
from fractions import Fraction

import pytest

from avforge.tasks.formats import export
from tests.scoring.releases import write_release
from tests.selftiming import Film

BEEPS = (31.3, 33.1), (40.2, 42.6)
FILM = Film(1, 60.06, Fraction(15000, 1001), BEEPS)


def records_of(file):
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def write_bench(folder, rows):
    """Someone else's release, whose items are all on one film."""
    FILM.write(folder / "media/1.mp4")
    usual = {"media": "media/1.mp4", "duration": FILM.seconds, "split": "train"}
    write_release(folder, [usual | row for row in rows], files=["media/1.mp4"])
    return folder


@pytest.fixture(scope="session")
def onsets(tmp_path_factory):
    """A training set of six onsets, whose release holds one more out."""
    folder, onset = tmp_path_factory.mktemp("onsets"), {"category": "onset", "answer": BEEPS[0][0]}
    rows = [onset | {"question": f"When is beep {n}?", "origin_id": f"o{n}"} for n in range(7)]
    write_bench(folder / "release", [*rows[:6], rows[6] | {"split": "test"}])
    return export(folder / "release", "sft", folder / "set", window=6).out
