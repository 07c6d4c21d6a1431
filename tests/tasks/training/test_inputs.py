"""What `train` and `retention` refuse before they load a model. The rest is in the live tier."""

import json
import shutil

import pytest

from avforge.core.errors import InputError
from avforge.tasks.asking.endpoints import check_manifest
from avforge.tasks.training.records import read_records
from avforge.tasks.training.retention import retention
from avforge.tasks.training.runs import Outcome, Run, train, write_manifest
from avforge.tasks.training.settings import TrainSettings, load_settings
from avforge.tasks.training.task_scores import METRICS, metric_of
from tests.benches import avforge
from tests.models import stand_in_vllm
from tests.scoring.releases import write_lines, write_release
from tests.tasks.training.conftest import records_of


@pytest.fixture
def file(onsets, tmp_path):
    return shutil.copytree(onsets, tmp_path / "set") / "train.jsonl"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"group_id": "g6"}, "group_id g6 is in the test split of made-up v0001"),
        ({"origin_id": "o6"}, "origin_id o6 is in the test split"),
        ({"id": "i6"}, "id i6 is in the test split"),
        ({"split": "validation"}, "its split is validation"),
    ],
)
def test_held_out_material_stops_training(file, tmp_path, change, cause):
    records = records_of(file)
    write_lines(file, [*records, records[0] | change])
    with pytest.raises(InputError, match=f"train.jsonl, line 7: {cause}"):
        train(file.parent, tmp_path / "run", TrainSettings())
    assert not (tmp_path / "run").exists()


def test_a_set_is_always_checked_against_a_release(file, tmp_path):
    file.with_name("holdout.json").unlink()
    with pytest.raises(InputError, match="Name the --release"):
        train(file, tmp_path / "run", TrainSettings())
    row = {"category": "onset", "answer": 1.0, "split": "validation", "origin_id": "o3"}
    write_release(tmp_path / "other", [row | {"id": "x", "group_id": "y"}], name="other")
    done = avforge("train", file, "--out", tmp_path / "run", "--release", tmp_path / "other")
    assert done.returncode == 2
    assert "line 4: origin_id o3 is in the validation split of other" in done.stderr


def test_someone_elses_folder_is_left_alone(file):
    with pytest.raises(InputError, match="neither empty nor a training run"):
        train(file, file.parent, TrainSettings())
    with pytest.raises(InputError, match="not the folder of a finished training run"):
        retention(file.parent, [file])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"question": "?", "answer": "!"}, "expected `messages`, or `prompt` and `target`"),
        ({"prompt": "?", "target": " "}, "the answer must be text, and not empty"),
        ({"prompt": "?", "target": "!", "image": "gone.png"}, "there is no file .*gone.png"),
        ({"prompt": "?", "target": "!", "images": ["a.png"]}, "write `image`"),
        ({"prompt": "?", "target": "!", "audio_path": "a.wav"}, "write `audio`"),
        ({"messages": [{"role": "user", "content": "?"}]}, "expected a prompt, and then"),
        ({"messages": [{"role": "user", "content": [{"type": "image"}]}]}, ".*needs `path`"),
    ],
)
def test_a_wrong_record_is_named(tmp_path, record, message):
    file = write_lines(tmp_path / "task.jsonl", [{"prompt": "1 + 1?", "target": 2}, record])
    with pytest.raises(InputError, match=f"line 2: {message}"):
        read_records(file)


def test_settings_are_laid_over_the_papers(tmp_path):
    (tmp_path / "base").mkdir()
    (file := tmp_path / "few.yaml").write_text("model: base\nlearning_rate: 1e-4\n")
    settings = load_settings(file)
    assert settings == TrainSettings(model=str(tmp_path / "base"), learning_rate=0.0001)
    file.write_text("lr: 1e-4\n")
    with pytest.raises(InputError, match="lr: unknown key"):
        load_settings(file)


def test_a_runs_manifest_starts_a_server_for_its_merged_model(tmp_path, request, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    write_manifest(run := Run(tmp_path), TrainSettings(), Outcome(1, None, 1, [1.0], "base-1a"))
    document = json.loads(run.manifest.read_text())
    assert document["profile"] == {"fps": 1, "max_frames": 30, "first_s": 30, "sound_s": 30}
    document["models"]["omni"] |= {"serve": {"command": stand_in_vllm.command(tmp_path / "gpus")}}
    document["models"]["omni"]["input"]["window_s"] = 8
    run.manifest.write_text(json.dumps(document))
    assert all(finding.passed for finding in check_manifest(run.manifest))
    assert (tmp_path / "gpus/loaded").read_text().strip() == str(tmp_path / "base-1a")


def test_a_tasks_metric_and_options_are_checked_and_a_choice_is_read(tmp_path):
    def task(*rows):
        usual = {"prompt": "A: cat, or B: dog?", "target": "B", "options": ["cat", "dog"]}
        return read_records(write_lines(tmp_path / "task.jsonl", [usual | row for row in rows]))

    records = task({"metric": "accuracy"}, {}, {})
    answered = list(zip(records, ["It is a dog.", "A", "A or B"], strict=True))
    assert METRICS[metric_of(records)](answered) == 1 / 3
    for rows, cause in [
        ([{"metric": "WER"}], "Did you mean 'wer'"),
        ([{}, {"metric": "wer"}], "line 2: a task has one"),
        ([{"metric": "accuracy"}, {"target": "C"}], "line 2: `options`"),
        ([{"metric": "accuracy", "options": 4}], "line 1: `options`"),
    ]:
        with pytest.raises(InputError, match=cause):
            metric_of(task(*rows))
