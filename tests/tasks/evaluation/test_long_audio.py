"""VoiceGiraffe's three ways to put a recording to a model, judged by what arrived."""

import json
import re

import pytest

from avforge.tasks.evaluation.report import write_report
from avforge.tasks.evaluation.runs import Outside
from tests.modelserver import RATE
from tests.scoring.releases import write_release
from tests.tasks.evaluation.conftest import write_recording

OPTIONS = ["[0, 30]", "[30, 60]", "[60, 75]", "Never"]


def hear_or_read(call):
    if call.prompt.startswith("Caption"):
        return f"<think>Listen.</think>{'A beep.' if call.beeps else 'Silence.'}"
    if "Who speaks?" in call.prompt:
        return "A or B"
    starts = [start for start, _ in call.beeps] or [
        60 * int(minutes) + int(seconds)
        for minutes, seconds in re.findall(r"\[0:(\d\d):(\d\d) to .*\] A beep", call.prompt)
    ]
    return f"<think>D?</think>The answer is {'ABC'[int(starts[0] // 30)] if starts else 'D'}."


@pytest.fixture
def lab(lab, tmp_path):
    lab.release, lab.model, rows = tmp_path / "recordings", hear_or_read, []
    for beep, letter in (40, "B"), (70, "C"):
        write_recording(lab.release / f"media/{beep}.flac", 75, beep)
        rows.append(
            {"category": "long_audio", "media": f"media/{beep}.flac", "duration": 75.0}
            | {"question": "When is the beep?", "options": OPTIONS, "answer": letter}
            | {"task": "temporal", "aspect": None, "language": "en", "domain": "news"}
            | {"evidence": json.dumps([{"start": beep, "end": beep + 1}])}
        )
    pitch = {"question": "Who speaks?", "task": "paralinguistic", "aspect": "pitch"}
    rows.append(rows[0] | pitch | {"language": "zh", "domain": "sport", "evidence": None})
    rows.append(rows[-1] | {"aspect": "emotion", "task": "causal"})
    write_release(lab.release, rows, files=["media/40.flac", "media/70.flac"])
    return lab


def heard_s(lab):
    return sorted(round(len(call.sound) / RATE) for call in lab.arrived)


def test_end_to_end_sends_the_whole_recording(lab):
    done = lab.run(manifest=lab.manifest(roles=["normalizer"]))
    assert heard_s(lab) == [75] * 3
    assert all(f"B: {OPTIONS[1]}" in call.prompt for call in lab.arrived)
    figures = done.scores["long_audio"]
    assert (figures["accuracy"], figures["macro_accuracy"]) == (1 / 2, pytest.approx(1 / 3))

    write_report(lab.release, [done.folder], page := lab.folder / "report.html")
    for words in "accuracy by task", "accuracy by tier", "by language", "by domain", "by aspect":
        assert words in page.read_text(encoding="utf-8")


def test_evidence_past_what_was_heard_is_counted(lab):
    done = lab.run(manifest=lab.manifest(profile={"sound_s": 60}))
    assert (heard_s(lab), done.run.outside) == ([60] * 3, {"long_audio": Outside(1, 0)})


def test_captions_are_made_once_and_read_by_the_same_or_another_model(lab):
    assert lab.run(mode="cascaded").scores["long_audio"]["accuracy"] == 1 / 2
    # Each recording's parts, and then three different questions with no sound.
    assert [seconds for seconds in heard_s(lab) if seconds] == [15, 15, 30, 30, 30, 30]
    assert heard_s(lab).count(0) == 3
    assert any("[0:01:00 to 0:01:15] A beep.\n" in call.prompt for call in lab.arrived)

    manifest = lab.manifest(roles=["text"])
    document = json.loads(manifest.read_text())
    document["models"]["text"]["revision"] = "reasons"
    manifest.write_text(json.dumps(document))
    done = lab.run(manifest=manifest, mode="reasoned")
    assert (heard_s(lab), done.scores["long_audio"]["accuracy"]) == ([0] * 3, 1 / 2)
    assert done.run.models.keys() == {"omni", "text"}
