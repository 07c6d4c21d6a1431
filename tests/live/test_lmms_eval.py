"""The real lmms-eval, in an environment of its own that has no avforge."""

import json
import os
import subprocess

import pytest

from avforge.categories import CATEGORIES
from avforge.tasks.evaluation.scores import score
from avforge.tasks.formats import export
from tests.gates.made import Made, made, write_release
from tests.selftiming import Film

# A model that finds the response to each clip in a file.
DRIVER = """
import json, sys
from pathlib import Path
from lmms_eval import evaluator
from lmms_eval.api.model import lmms
from lmms_eval.tasks import TaskManager

tasks, responses, out = sys.argv[1:]
said = json.loads(Path(responses).read_text())

class Replay(lmms):
    def generate_until(self, requests):
        replies = []
        for prompt, _, visual, number, task, split in (request.args for request in requests):
            [clip] = visual(self.task_dict[task][split][number])
            assert Path(clip).is_file(), clip
            wanted, reply = said[Path(clip).stem]
            assert wanted in prompt, prompt
            replies.append(reply)
        return replies

    loglikelihood = generate_until_multi_round = None

found = evaluator.simple_evaluate(
    model=Replay(),
    tasks=["made_up"],
    task_manager=TaskManager(include_path=tasks, include_defaults=False),
    force_simple=True,
)
Path(out).write_text(json.dumps(found["results"], default=str))
"""


def response(item):
    """Right, nearly right, another item's answer, or none."""
    other = Made(item.category, item.number, seed=1).answer
    near = json.loads(json.dumps(item.answer), parse_float=lambda text: float(text) + 0.6)
    texts = [json.dumps(each) for each in (item.answer, near, other)] + ["I cannot tell."]
    return f"<think>3 or B?</think>{item.rng.choice(texts)}"


def test_lmms_eval_loads_the_tasks_and_gets_our_scores(tmp_path):
    if not (python := os.environ.get("LMMS_PYTHON")):
        pytest.skip("scripts/test-live installs lmms-eval")
    items = [item for name in CATEGORIES.entries for item in made(name, 40)]
    clip, release = Film(0, 1).write(tmp_path / "clip.mp4"), tmp_path / "release"
    (release / "media").mkdir(parents=True)
    for item in items:
        item.columns["response_format"] = CATEGORIES.get(item.category).response_format
        if "task" in item.columns:
            item.columns["task"] = ("temporal", "causal")[item.number % 5 == 0]
        (release / item.row["media"]).hardlink_to(clip)
    tasks = export(write_release(release, items), "lmms-eval", tmp_path / "my [tasks]").out
    said = {item.row["id"]: (item.question, response(item)) for item in items}
    (tmp_path / "said.json").write_text(json.dumps(said))

    subprocess.run(
        [python, "-I", "-c", DRIVER, tasks, "said.json", "results.json"],
        cwd=tmp_path,
        env=os.environ | {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1"},
        check=True,
    )
    theirs = json.loads((tmp_path / "results.json").read_text())
    ours = score(release, [{"id": name, "response": text} for name, (_, text) in said.items()])
    for name, category in CATEGORIES.entries.items():
        found = theirs[f"made_up_{name}"]
        wanted = {metric: value for metric, value in ours[name].items() if metric != "n"}
        assert {metric: found[f"{metric},none"] for metric in wanted} == pytest.approx(wanted)
        assert 0 < wanted[category.primary] < 1
        assert found[f"{category.primary}_stderr_clustered,none"] > 0
