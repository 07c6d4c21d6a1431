import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from avforge.core.errors import BuildError, InputError
from avforge.tasks.evaluation import score
from avforge.tasks.evaluation.runs import Outside
from tests.benches import avforge
from tests.modelserver import RATE, Said
from tests.scoring.releases import write_release
from tests.selftiming import _read
from tests.tasks.evaluation.conftest import listen

# Prefect takes seconds to start, so only the run that resumes is the command.
WITHOUT_PREFECT = """
import pathlib, sys
from avforge.tasks.evaluation.running import evaluate, prepare
from avforge.tasks.scheduling import Threads
exam, setup = prepare(pathlib.Path(sys.argv[1]), "test", {"manifest": sys.argv[2]})
with setup.project.workspace.claimed():
    evaluate(exam, setup, Threads())
"""


def longest(lab):
    call = max(lab.arrived, key=lambda call: len(call.sound))
    return call, [_read(frame).frame / 25 for _, frame in call.frames]


def test_a_model_that_hears_scores_perfectly_and_is_asked_once(lab):
    done = lab.run()
    assert (done.scores["onset"]["acc@0.5s"], done.scores["span"]["f1@0.7"]) == (1, 1)
    assert done.run.outside == {"onset": Outside(0, 0), "span": Outside(0, 0)}
    assert done.spent["evaluate/question"].calls == len(lab.arrived) == 4
    assert score(lab.release, done.folder / "predictions.jsonl")["onset"] == done.scores["onset"]
    assert lab.run().folder == done.folder and not lab.arrived
    assert lab.run(limit=1).scores["onset"]["n"] == 1 and not lab.arrived
    assert lab.run(manifest=lab.manifest(max_tokens=2)).run.cut_off == 1


def test_a_cached_input_that_was_cut_short_is_made_again(lab):
    lab.run()
    heard = sorted(len(call.sound) for call in lab.arrived)
    inputs = list(lab.folder.glob("work/cache/clips/*/*.mp4"))
    for path in inputs:
        os.truncate(path, path.stat().st_size // 2)
    lab.run(manifest=lab.manifest(revision="2"))
    assert inputs and sorted(len(call.sound) for call in lab.arrived) == heard


def test_a_system_that_takes_the_first_30_s_gets_no_more(lab):
    done = lab.run(profile="gemma4-e4b")
    call, times = longest(lab)
    assert (len(times), max(times) < 30) == (30, True)
    assert len(call.sound) / RATE == pytest.approx(30, abs=0.03)
    assert done.run.outside == {"onset": Outside(1, 0), "span": Outside(0, 1)}
    assert done.scores["onset"]["acc@1s"] == pytest.approx(2 / 3)


def test_a_frame_cap_spreads_frames_over_the_clip_on_a_true_clock(lab):
    lab.run(manifest=lab.manifest(profile={"max_frames": 10, "sound_s": 20}), only=["span"])
    call, times = longest(lab)
    assert [time for time, _ in call.frames] == list(range(0, 40, 4))
    assert times == pytest.approx(range(2, 40, 4), abs=0.05)
    assert len(call.sound) / RATE == pytest.approx(20, abs=0.03)


def test_the_normalizer_is_blind_and_its_scores_stand_apart(lab):
    replies = {"first": "It begins at 0:05.", "last": Said(None, refusal="No.")}
    lab.model = lambda call: replies[call.prompt.split()[3]]
    manifest = lab.manifest(roles=["normalizer"])
    done = lab.run(manifest=manifest, only=["onset"])
    result = done.as_dict()
    assert (result["parser"], result["strict"]["onset"]["valid_rate"]) == ("normalizer", 0)
    assert (result["onset"]["valid_rate"], result["onset"]["mae"]) == (2 / 3, 11.5)
    asked = [call for call in lab.arrived if call.stage == "evaluate/normalize"]
    assert len(asked) == 2 and not any(call.frames or len(call.sound) for call in asked)
    # One item's answer is 5 and the other's 28. Their prompts differ in the duration alone.
    assert len({call.prompt.replace("12.0", "40.0") for call in asked}) == 1

    given = [{"id": "i2", "response": "From 0:28 on."}, {"id": "i3", "response": "Who knows?"}]
    scores = score(lab.release, given, only="onset", normalizer=manifest)
    assert scores["onset"]["acc@1s"] == 1 / 3
    assert scores.invalid["onset"] == {"missing": 1, "no answer that the normalizer found": 1}


def test_a_server_that_drops_the_sound_is_caught_before_it_is_asked(lab):
    lab.server.drops_sound = True
    with pytest.raises(BuildError, match="hears"):
        lab.run(manifest=lab.manifest(check=True, input={"window_s": 8}))
    assert not lab.arrived


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": "gemma4"}, "Did you mean 'gemma4-e4b'"),
        ({"mode": "reasoned"}, "needs a --manifest with `models.text`"),
        ({"only": ["chain"]}, "has no chain items in test"),
        ({"url": "localhost:8000"}, "expected an address"),
    ],
)
def test_bad_options_are_refused(lab, options, message):
    with pytest.raises(InputError, match=message):
        lab.run(**options)


def test_nothing_is_written_into_the_release(lab):
    with pytest.raises(InputError, match="is inside the release"):
        lab.run(workspace=lab.release / "work")


@pytest.mark.parametrize(
    ("media", "listed", "message"),
    [
        ("../secret.mp4", True, "not one of its files"),
        ("media/1.mp4", False, "does not hold the media"),
        ("media/1.mp4", True, "cannot be shown to a model"),
    ],
)
def test_a_release_with_bad_media_sends_nothing(lab, tmp_path, media, listed, message):
    (tmp_path / "other" / "media").mkdir(parents=True)
    (tmp_path / "other" / "media" / "1.mp4").write_bytes(b"not a video")
    shutil.copyfile(lab.release / "media" / "1.mp4", tmp_path / "secret.mp4")
    lab.release = tmp_path / "other"
    row = {"category": "onset", "answer": 1.0, "media": media}
    write_release(lab.release, [row], files=[media] * listed)
    with pytest.raises(InputError, match=message):
        lab.run()
    assert not lab.arrived


def test_a_killed_run_resumes_and_repeats_no_finished_call(lab):
    hung, killed = threading.Event(), threading.Event()

    def hang_on_the_third(call):
        if len(lab.arrived) == 3:
            hung.set()
            killed.wait(120)
        return listen(call)

    lab.model = hang_on_the_third
    manifest = lab.manifest(concurrency=1)
    first = [sys.executable, "-c", WITHOUT_PREFECT, lab.release, manifest]
    with subprocess.Popen(first, start_new_session=True) as process:
        assert hung.wait(120)
        os.killpg(process.pid, signal.SIGKILL)
    killed.set()
    done = avforge("evaluate", lab.release, "--manifest", manifest, "--json")
    assert done.returncode == 0, done.stderr
    asked = [(call.prompt, call.media_id) for call in lab.arrived]
    assert (len(asked), len(set(asked)), asked[2]) == (5, 4, asked[3])
    result = json.loads(done.stdout)
    assert (result["onset"]["acc@0.5s"], result["spent"]["evaluate/question"]["calls"]) == (1, 2)
