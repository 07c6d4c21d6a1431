"""SmolVLM2 answers demo items through a real server, from the command line to the report."""

import json

from avforge.core.state import Reply
from avforge.demo import lay_out_demo
from avforge.tasks.pipeline.building import build
from avforge.tasks.project import load_project
from avforge.tasks.scheduling import Threads
from tests.benches import avforge
from tests.live.small_models import smolvlm_at

FRAMES, TOKENS_A_FRAME = 4, 16


def test_smolvlm2_is_evaluated_on_the_demo(tmp_path, transformers_serve):
    smolvlm = transformers_serve.entry(str(smolvlm_at(256, tmp_path)), max_tokens=24)
    project = load_project(lay_out_demo(tmp_path / "demo"))
    with project.workspace.claimed():
        release = build(project, Threads()).release
    manifest = tmp_path / "models.yaml"
    manifest.write_text(
        json.dumps({"models": {"omni": smolvlm}, "profile": {"max_frames": FRAMES}})
    )
    done = avforge("evaluate", release, "--manifest", manifest, "--limit", 2, "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)

    asked = {name: result[name]["n"] for name in result["strict"]}
    assert {"onset", "span", "sync", "next_step", "chain"} <= asked.keys()
    replies = list(map(Reply.read, tmp_path.glob("work/state/replies/*/*.json")))
    assert len(replies) == sum(asked.values()) and not any(result["missing"].values())
    assert all(reply.text.strip() for reply in replies)
    assert max(reply.prompt_tokens for reply in replies) > FRAMES * TOKENS_A_FRAME
    assert result["sync"]["valid_rate"] > 0

    page = tmp_path / "evaluation.html"
    assert avforge("report", release, result["folder"], "--out", page).returncode == 0
    assert "SmolVLM2-256M" in page.read_text(encoding="utf-8")
