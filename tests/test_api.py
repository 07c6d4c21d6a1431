import re
import subprocess
import sys
from pathlib import Path

import pytest

from avforge import api
from tests.benches import items_of
from tests.selftiming import Film

PAGE = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")


@pytest.fixture
def bench(bench):
    for number, start in enumerate((4.2, 6.0)):
        bench.add(Film(number, 8, events=((start, start + 1),)), f"class{number}")
    bench.manifest(rules="paper", categories=["onset"], splits={"test": 1.0}, seed=10**18)
    return bench


def test_the_documented_example_scores_a_model(bench):
    bench.manifest().rename(bench.folder / "avforge.yaml")
    [example] = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
    # The example's model is right about one of the two films.
    said = subprocess.check_output([sys.executable, "-c", example], cwd=bench.folder, text=True)
    assert said == "0.5\n"


def test_the_page_has_every_call_and_no_other():
    calls = {name for name in api.__all__ if name.islower()}
    assert set(re.findall(r"(?:^\| |, )`(\w+)\(", PAGE, re.MULTILINE)) == calls


def test_the_calls_take_strings_and_questions_hold_no_answer(bench, tmp_path):
    release = str(bench.build().release)
    assert api.plan(str(bench.manifest())).counts == {"onset": {"test": 2}}
    questions = api.questions(release, only="onset")
    assert [set(each) for each in questions] == [
        {"id", "release", "category", "prompt", "media"}
    ] * 2
    assert [each["media"] for each in questions] == [
        str(i["clip"]) for i in items_of(Path(release))
    ]
    assert api.verify(release).ok and api.audit(release).passed
    assert api.explain(release, questions[0]["id"])[0].status == "test"

    free = api.export(release, "media-free", str(tmp_path / "free"), exclude="mine/v1")
    with pytest.raises(api.InputError, match="materialize"):
        api.questions(free.out)
    again = api.materialize(str(free.out), str(bench.folder / "videos"), str(tmp_path / "again"))
    assert len(api.diff(release, str(again.release)).items["removed"]) == 1
    with pytest.raises(api.InputError, match="for another release"):
        api.score(again.release, [each | {"response": "1"} for each in questions])
