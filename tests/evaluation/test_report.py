"""The report, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from avforge.core.audit import Audit
from avforge.core.errors import InputError
from avforge.core.release import AUDIT
from avforge.tasks.evaluation.report import write_report
from tests.benches import avforge
from tests.evaluation.conftest import Lab
from tests.scoring.releases import made_up, write_lines, write_release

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
