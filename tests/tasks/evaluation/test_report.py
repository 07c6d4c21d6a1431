"""The report, in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from avforge.core.audit import Audit
from avforge.core.errors import InputError
from avforge.core.release import AUDIT
from avforge.tasks.evaluation.exam import open_exam
from avforge.tasks.evaluation.report import write_report
from avforge.tasks.evaluation.runs import PREDICTIONS, RUN, Run
from tests.benches import avforge
from tests.scoring.releases import made_up, write_lines, write_release
from tests.tasks.evaluation.conftest import Lab

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def runs(release, tmp_path_factory):
    with Lab(release, tmp_path_factory.mktemp("runs")) as lab:
        return lab.run(profile="gemma4-e4b", only=["onset"]).folder, lab.run(["text-only"]).folder


@pytest.fixture(scope="module")
def page(runs):
    """After the runs, which cannot start their event loop inside Playwright's."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page()
        browser.close()


def cells(page, section, label):
    rows = page.locator("section", has=page.get_by_role("heading", name=section, exact=True))
    return rows.locator("tr", has_text=label).first.locator("td").all_inner_texts()


def test_predictions_and_people_are_compared_on_one_page(page, tmp_path):
    rows, responses = made_up(12)
    rows = write_release(tmp_path, [rows[0] | {"dataset": HOSTILE}, *rows[1:]], name=HOSTILE)
    right = [{"id": row["id"], "response": row["answer"]} for row in rows]
    files = (
        write_lines(tmp_path / "blurred.jsonl", responses),
        write_lines(tmp_path / "b.jsonl", []),
    )
    ann = write_lines(tmp_path / "ann.jsonl", right[:3])
    bo = write_lines(tmp_path / "bo.jsonl", [{"id": right[0]["id"], "response": "-9"}])
    out = tmp_path / "report.html"
    done = avforge("report", tmp_path, *files, "--human", ann, "--human", bo, "--out", out)
    assert done.returncode == 0, done.stderr

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(out.as_uri())
    assert requests == [out.as_uri()]
    expect(page.locator("h1")).to_have_text(f"{HOSTILE} v0001")
    expect(page.locator("img")).to_have_count(0)
    assert cells(page, "Scores", "items") == ["items", "12", "12", "4"]
    _, _, empty, people = cells(page, "Scores", "acc@1s")
    assert (empty, people[:5]) == ("0.000 [0.000, 0.000]", "0.750")
    captions = " ".join(page.locator("figcaption").all_inner_texts())
    for plot in ("source", "duration", "mechanism", "offset", "chain length", "upper left"):
        assert plot in captions
    expect(page.locator("polyline")).to_have_count(3)


def test_the_share_of_yes_stands_beside_that_of_the_right_answers(page, tmp_path):
    labels, said = ["yes", "no", "no", "no", "no"], ["yes", "yes", "yes", "no", "perhaps"]
    write_release(tmp_path, [{"category": "sync", "answer": label} for label in labels])
    lines = ({"id": f"i{n}", "response": each} for n, each in enumerate(said))
    write_report(tmp_path, [write_lines(tmp_path / "a.jsonl", lines)], out := tmp_path / "a.html")
    page.goto(out.as_uri())
    shares = [[cell[:5] for cell in cells(page, "Answers given", each)] for each in ("yes", "no")]
    assert shares == [["yes", "0.600", "0.200"], ["no", "0.200", "0.800"]]


def test_the_language_gap_is_given_for_each_task_and_over_all_items(page, tmp_path):
    said = {("causal", "en"): "AAAB", ("causal", "zh"): "AB", ("semantic", "zh"): "AA"}
    usual = {"category": "long_audio", "answer": "A", "options": ["w", "x", "y", "z"]}
    rows = [
        usual | {"task": task, "language": language, "response": letter}
        for (task, language), letters in said.items()
        for letter in letters
    ]
    lines = ({key: r[key] for key in ("id", "response")} for r in write_release(tmp_path, rows))
    write_report(tmp_path, [write_lines(tmp_path / "a.jsonl", lines)], out := tmp_path / "a.html")
    page.goto(out.as_uri())
    found = page.locator("section", has_text="en less zh").locator("td").all_inner_texts()
    assert dict(zip(found[::2], (cell[:5] for cell in found[1::2]), strict=True)) == {
        **{"causal, en": "0.750", "causal, zh": "0.500", "causal, en less zh": "0.250"},
        **{"all, en": "0.750", "all, zh": "0.750", "all, en less zh": "0.000"},
    }


def test_items_are_coloured_by_their_direction(page, tmp_path):
    answer = {"start": 1.0, "end": 2.0, "description": "a dog"}
    directions = "visual_to_audio", "audio_to_visual"
    write_release(
        tmp_path,
        [{"category": "cross_modal", "answer": answer, "direction": each} for each in directions],
    )
    said = answer, answer | {"start": 5.0, "end": 6.0}
    lines = ({"id": f"i{n}", "response": each} for n, each in enumerate(said))
    write_report(tmp_path, [write_lines(tmp_path / "a.jsonl", lines)], out := tmp_path / "a.html")
    page.goto(out.as_uri())
    section = page.locator("section", has_text="1 of 2 at the upper left")
    assert section.locator(".legend span").all_inner_texts() == sorted(directions)
    mistimed, right = (int(section.locator(f".s{n} circle").get_attribute("cx")) for n in (0, 1))
    assert mistimed < right


def test_modes_are_compared_model_by_model(page, tmp_path):
    usual = {"category": "long_audio", "answer": "A", "options": ["w", "x", "y", "z"]}
    tasks = "semantic", "semantic", "causal", "tracking"
    write_release(tmp_path, [usual | {"task": task} for task in tasks])
    edition = open_exam(tmp_path, "test").edition
    said = {
        ("small", "cascaded"): "ABBB",
        ("small", "reasoned"): "AAAB",
        ("large", "cascaded"): "AAAA",
        ("large", "reasoned"): "AAB",
    }
    folders = []
    for (model, mode), letters in said.items():
        names = {"omni": model} | ({"text": "lab/thinker"} if mode == "reasoned" else {})
        models = {role: {"model": name, "revision": ""} for role, name in names.items()}
        usual = {"split": "test", "checked": True, "profile": {}, "outside": {}, "cut_off": 0}
        folders.append(folder := tmp_path / f"{model}-{mode}")
        Run(name=folder.name, release=edition, models=models, mode=mode, **usual).write(
            folder / RUN
        )
        lines = ({"id": f"i{n}", "response": each} for n, each in enumerate(letters))
        write_lines(folder / PREDICTIONS, lines)
    write_report(tmp_path, folders, out := tmp_path / "a.html")
    page.goto(out.as_uri())

    def gains(part):
        return [cell.split()[0] for cell in cells(page, "Modes", part)[1:]]

    assert (gains("single_hop"), gains("multi_hop")) == (["0.500", "0.000"], ["0.500", "-1.000"])
    assert gains(re.compile("^all")) == ["0.500", "-0.333"]
    plot = page.locator("section", has_text="reasoned by thinker").locator("svg g")
    assert plot.all_text_contents()[-2:] == ["0.625 (n = 2)", "0.708 (n = 2)"]
    dots = page.locator("section", has_text="On the diagonal").locator("circle")
    places = [[float(dot.get_attribute(axis)) for axis in ("cx", "cy")] for dot in dots.all()]
    neither, causal, both = places
    assert (causal[0], causal[1]) == (both[0], neither[1]) != tuple(both)


def test_runs_bring_their_inputs_and_perturbations(page, release, runs, tmp_path):
    write_report(release, runs, out := tmp_path / "report.html")
    page.goto(out.as_uri())
    assert cells(page, "Scores", "items") == ["items", "3"]
    assert cells(page, "Inputs", "gemma4-e4b")[3] == "onset: 1 wholly, 0 partly"
    expect(page.locator("svg", has_text="text-only").locator("g")).to_have_text("-1.000 (n = 1)")

    write_release(tmp_path / "other", [{"category": "onset", "answer": 1.0}])
    with pytest.raises(InputError, match="a run on another release"):
        write_report(tmp_path / "other", runs, out)


def test_the_audits_best_guess_stands_beside_a_score(page, tmp_path):
    usual = {"low": None, "high": None, "items": 9, "groups": 1, "fitted_on": "train"}
    usual |= {"category": "onset", "metric": "acc@1s", "ceiling": 0.3, "p": 1, "advisory": False}
    guesses = {"early": 0.1, "middle": 0.2, "late": 0.15}
    findings = [usual | {"baseline": name, "score": score} for name, score in guesses.items()]
    audit = Audit(
        passed=True, settings={}, splits=["test"], findings=findings, leaks=(), untested={}
    )
    audit.write(tmp_path / AUDIT)
    write_release(tmp_path, [{"category": "onset", "answer": 1.0}], files=[AUDIT])
    file = write_lines(tmp_path / "mine.jsonl", [{"id": "i0", "response": "1"}])
    write_report(tmp_path, [file], out := tmp_path / "report.html")
    page.goto(out.as_uri())
    assert cells(page, "Scores", "acc@1s") == ["acc@1s", "1.000", "middle 0.200"]
