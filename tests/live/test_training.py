"""A few steps of the recipe, on SmolVLM2's real weights and on Gemma 4's architecture."""

import json
import math
import os
import shutil
import subprocess
import sys
import time

import pytest
import soundfile
import torch
from peft import PeftModel
from PIL import Image
from rapidfuzz.distance import Levenshtein
from safetensors.torch import load_file
from transformers import AutoModelForMultimodalLM, AutoProcessor

from avforge.core.errors import InputError
from avforge.scoring.text import tokens
from avforge.tasks.training.batches import Batcher
from avforge.tasks.training.records import read_records
from avforge.tasks.training.retention import retention
from avforge.tasks.training.runs import Training, train
from avforge.tasks.training.settings import TrainSettings
from avforge.tasks.training.task_scores import METRICS
from tests.benches import AVFORGE, avforge
from tests.live.small_models import random_gemma, smolvlm_at
from tests.scoring.releases import write_lines
from tests.tasks.evaluation.conftest import write_recording
from tests.tasks.training.conftest import onsets, records_of  # noqa: F401

FEW = {"rank": 4, "alpha": 8, "frames": 4, "batch": 2, "workers": 0, "checkpoint_every": 2}
RANK = """
import os, sys, torch
from avforge.cli import main
place = {"rank": int(os.environ["RANK"]), "world_size": 2}
torch.distributed.init_process_group("gloo", f"file://{sys.argv.pop(1)}", **place)
main()
"""
PROJECTIONS = {f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")}


@pytest.fixture(scope="module")
def smolvlm(tmp_path_factory):
    folder = smolvlm_at(128, tmp_path_factory.mktemp("smolvlm"))
    return TrainSettings(model=str(folder), sound_s=0, steps=6, learning_rate=2e-3, **FEW)


@pytest.fixture(scope="module")
def gemma(tmp_path_factory):
    folder = random_gemma(tmp_path_factory.mktemp("gemma"))
    return TrainSettings(model=str(folder), steps=3, learning_rate=1e-2, **FEW | {"dropout": 0})


@pytest.fixture(scope="module")
def dataset(request):
    return request.getfixturevalue("onsets")


@pytest.fixture(scope="module")
def run(smolvlm, dataset, tmp_path_factory):
    train(dataset, out := tmp_path_factory.mktemp("run"), smolvlm)
    return out


def outcome_of(run):
    return Training.read(run / "training.json").outcome


def adapter_of(run):
    return load_file(run / "adapter/adapter_model.safetensors")


def command(dataset, out, settings):
    (file := out.with_suffix(".yaml")).write_text(settings.model_dump_json())
    return ["train", str(dataset), "--out", str(out), "--settings", str(file), "--json"]


def in_two_processes(arguments, store):
    """What each prints. They meet through a file, since torchrun listens on every interface."""
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", RANK, store, *arguments],
            env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    try:
        said = [process.communicate(timeout=600)[0] for process in processes]
        assert [process.returncode for process in processes] == [0, 0]
        return said
    finally:
        for process in processes:
            process.kill()


def changed_weights(settings, run):
    before, after = (
        AutoModelForMultimodalLM.from_pretrained(folder, dtype=torch.float32).state_dict()
        for folder in (settings.model, run / outcome_of(run).merged)
    )
    assert before.keys() == after.keys()
    return {name for name in before if not torch.equal(before[name], after[name])}


def test_the_loss_falls(run, smolvlm, dataset):
    losses = outcome_of(run).losses
    # Three steps are one pass over the records.
    assert len(losses) == 6 and sum(losses[3:]) < 0.8 * sum(losses[:3])
    [own] = retention(run, [dataset / "train.jsonl"])
    assert own.adapter < own.base / 2


def test_only_adapted_weights_change(run, smolvlm):
    changed = changed_weights(smolvlm, run)
    decoder = {name for name in changed if name.startswith("model.text_model.layers.")}
    assert changed - decoder == {"model.connector.modality_projection.proj.weight"}
    assert (len(decoder), {name.split(".")[-2] for name in decoder}) == (30 * 7, PROJECTIONS)
    assert all(".lora_" in name for name in adapter_of(run))


def test_a_killed_run_resumes_and_ends_where_an_unbroken_one_does(run, smolvlm, dataset, tmp_path):
    arguments = command(dataset, out := tmp_path / "run", smolvlm)
    with subprocess.Popen([*AVFORGE, *arguments]) as process:
        while not (out / "checkpoints/checkpoint-4").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    # As if it had died while it wrote the second checkpoint.
    (out / "checkpoints/checkpoint-4/trainer_state.json").write_text('{"global')
    with pytest.raises(InputError, match="is a run with rank 4, not 8"):
        train(dataset, out, smolvlm.model_copy(update={"rank": 8}))
    done = avforge(*arguments)
    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)["outcome"]
    assert outcome["resumed_from"] == "checkpoint-2"
    assert outcome["losses"] == pytest.approx(outcome_of(run).losses, rel=1e-4)
    torch.testing.assert_close(adapter_of(out), adapter_of(run))


def direct_perplexity(model, processor, turns, end):
    """With transformers' own loader and loss, and all the logits."""
    total = count = 0
    for media, prompt, target in turns:
        asked = [{"role": "user", "content": [media, {"type": "text", "text": prompt}]}]
        answered = [*asked, {"role": "assistant", "content": [{"type": "text", "text": target}]}]
        options = {"tokenize": True, "return_dict": True, "return_tensors": "pt"}
        start = processor.apply_chat_template(asked, add_generation_prompt=True, **options)
        whole = processor.apply_chat_template(answered, **options)
        labels, first = torch.full_like(whole["input_ids"], -100), start["input_ids"].shape[1]
        labels[:, first:-1] = whole["input_ids"][:, first:-1]
        assert processor.decode(labels[0, first:-1]).strip() == target + end
        with torch.no_grad():
            total += float(model(**whole, labels=labels).loss) * (labels.shape[1] - 1 - first)
        count += labels.shape[1] - 1 - first
    return count, pytest.approx(math.exp(total / count), rel=1e-3)


def assert_direct(found, settings, run, turns, end):
    processor = AutoProcessor.from_pretrained(settings.model)
    base, merged = (
        AutoModelForMultimodalLM.from_pretrained(folder, dtype=torch.float32)
        for folder in (settings.model, run / outcome_of(run).merged)
    )
    assert (found["tokens"], found["base"]) == direct_perplexity(base, processor, turns, end)
    for model in merged, PeftModel.from_pretrained(base, run / "adapter"):
        assert found["adapter"] == direct_perplexity(model, processor, turns, end)[1]
    assert found["adapter"] != pytest.approx(found["base"], rel=2e-3)


def test_perplexity_is_that_of_a_direct_calculation(run, smolvlm, tmp_path):
    targets = {"red": "Red.", "blue": "It is a plain blue square, with nothing on it at all."}
    for colour in targets:
        Image.new("RGB", (90, 60), colour).save(tmp_path / f"{colour}.png")
    rows = [{"image": f"{c}.png", "prompt": "What is it?", "target": t} for c, t in targets.items()]
    done = avforge("retention", run, write_lines(tmp_path / "colours.jsonl", rows), "--json")
    assert done.returncode == 0, done.stderr
    turns = [
        ({"type": "image", "path": str(tmp_path / row["image"])}, row["prompt"], row["target"])
        for row in rows
    ]
    assert_direct(json.loads(done.stdout)[0], smolvlm, run, turns, "<end_of_utterance>")


def test_task_scores_are_of_what_each_model_answers(gemma, dataset, tmp_path):
    train(dataset, run := tmp_path / "run", gemma)
    write_recording(tmp_path / "beep.flac", 3, 1)
    row = {"audio": "beep.flac", "prompt": "What is heard?", "target": "One beep. " * 3}
    task = write_lines(tmp_path / "sounds.jsonl", [row | {"metric": "wer"}])
    done = avforge("retention", run, task, "--json")
    assert done.returncode == 0, done.stderr
    [found] = json.loads(done.stdout)

    processor = AutoProcessor.from_pretrained(gemma.model)
    sound = {"type": "audio", "audio": soundfile.read(tmp_path / "beep.flac", dtype="float32")[0]}
    turn = {"role": "user", "content": [sound, {"type": "text", "text": row["prompt"]}]}
    given = processor.apply_chat_template(
        [turn], add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    for side, folder in ("base", gemma.model), ("adapter", run / outcome_of(run).merged):
        model = AutoModelForMultimodalLM.from_pretrained(folder, dtype=torch.float32)
        [ids] = model.generate(**given, do_sample=False, max_new_tokens=2 * found["tokens"] + 128)
        said = processor.decode(ids[given["input_ids"].shape[1] :], skip_special_tokens=True)
        errors = Levenshtein.distance(tokens(row["target"]), tokens(said))
        assert found["score"][side] == errors / 6
    assert found["score"]["base"] != found["score"]["adapter"]


@pytest.mark.parametrize(
    ("metric", "answered", "expected"),
    [
        ("wer", {"Good morning, all.": "good evening all", "Yes": "yes sir"}, 2 / 4),
        ("edit_distance", {"abcd": "abxd", "ab": ""}, (1 / 4 + 1) / 2),
        ("bleu", {"a b c d e": "a b c d"}, 100 * math.exp(1 - 5 / 4)),
        ("rouge_l", {"a b c d": "a c"}, 2 / 3),
        ("accuracy", {"42": "42.", "7": "17"}, 1 / 2),
    ],
)
def test_task_metrics_on_worked_examples(tmp_path, metric, answered, expected):
    rows = [{"prompt": "Well?", "target": target} for target in answered]
    records = read_records(write_lines(tmp_path / "task.jsonl", rows))
    found = METRICS[metric](list(zip(records, answered.values(), strict=True)))
    assert found == pytest.approx(expected)


def test_the_merged_model_is_served_and_scored(run, dataset, transformers_serve):
    manifest = json.loads((run / "models.yaml").read_text())
    manifest["models"]["omni"] |= transformers_serve.entry(manifest["models"]["omni"]["model"])
    manifest["models"]["omni"]["max_tokens"] = 12
    (run / "served.yaml").write_text(json.dumps(manifest))
    release = dataset.with_name("release")
    done = avforge("evaluate", release, "--manifest", run / "served.yaml", "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["run"]["name"], result["onset"]["valid_rate"]) == (outcome_of(run).merged, 1)


def test_what_would_train_less_than_was_asked_is_refused(smolvlm, dataset, tmp_path):
    for change, message in (
        ({"targets": ("q_proj", "vproj")}, "'vproj' matches no layer.*Did you mean 'v_proj'"),
        ({"targets": ("fc1",)}, "'fc1' matches no layer in the decoder"),
        ({"sound_s": 30}, "takes no audio. To leave it out, set `sound_s: 0`"),
        ({"batch": 3, "device_batch": 2}, "no multiple of"),
        ({"model": str(dataset)}, "cannot be loaded"),
    ):
        with pytest.raises(InputError, match=message):
            train(dataset, tmp_path / "run", smolvlm.model_copy(update=change))
        assert not (tmp_path / "run").exists()


def test_gemma_gets_timed_frames_and_sound_and_is_scored_on_the_answer(gemma, dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "set")
    [first, *_] = records_of(file := tmp_path / "set/train.jsonl")
    first["messages"][0]["content"][2]["text"] = "When is <|audio|> heard?<turn|>"
    processor = AutoProcessor.from_pretrained(gemma.model)
    settings = gemma.model_copy(update={"frames": 30, "sound_s": 4})
    batch = Batcher(processor, settings, tmp_path / "cache")(
        read_records(write_lines(file, [first]))
    )
    ids = batch["input_ids"][0].tolist()
    text = processor.decode(ids)
    assert [f"00:0{second} " in text for second in range(7)] == [True] * 6 + [False]
    # A token is 40 ms. The question's own words add none.
    assert ids.count(processor.audio_token_id) == 100
    assert processor.decode(batch["labels"][0, 1:]) == first["answer"] + "<turn|>"
    assert [ids[place + 1] for place in batch["logits_to_keep"]] == batch["labels"][0, 1:].tolist()


def test_transformers_reads_a_record_as_it_is(gemma, dataset, monkeypatch):
    monkeypatch.chdir(dataset)
    processor, [record, *_] = (
        AutoProcessor.from_pretrained(gemma.model),
        records_of(dataset / "train.jsonl"),
    )
    inputs = processor.apply_chat_template(record["messages"], tokenize=True, return_dict=True)
    assert {"pixel_values_videos", "input_features"} <= inputs.keys()


def test_gemmas_towers_stay_frozen_however_a_step_is_divided(gemma, dataset, tmp_path):
    train(dataset, one := tmp_path / "one", gemma)
    changed = changed_weights(gemma, one)
    decoder = {name for name in changed if name.startswith("model.language_model.layers.")}
    assert {name.split(".")[-2] for name in decoder} == PROJECTIONS
    assert {name.split(".")[1] for name in changed - decoder} == {"embed_vision", "embed_audio"}

    train(dataset, padded := tmp_path / "padded", gemma.model_copy(update={"device_batch": 2}))
    arguments = command(dataset, two := tmp_path / "two", gemma.model_copy(update={"workers": 1}))
    assert [bool(said) for said in in_two_processes(arguments, tmp_path / "store")] == [True, False]
    for other in padded, two:
        assert outcome_of(other).losses == pytest.approx(outcome_of(one).losses, rel=1e-4)
        torch.testing.assert_close(adapter_of(other), adapter_of(one), atol=1e-3, rtol=0)

    write_recording(tmp_path / "beep.flac", 3, 1)
    row = {"audio": "beep.flac", "prompt": "What is heard?", "target": "One beep."}
    [found] = retention(one, [write_lines(tmp_path / "sounds.jsonl", [row])])
    sound = {"type": "audio", "audio": soundfile.read(tmp_path / "beep.flac", dtype="float32")[0]}
    found = {"tokens": found.tokens, "base": found.base, "adapter": found.adapter}
    assert_direct(found, gemma, one, [(sound, row["prompt"], row["target"])], "<turn|>")
