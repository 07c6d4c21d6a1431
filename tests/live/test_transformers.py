"""Builds whose stages are answered by real small models, through `transformers serve`."""

import pytest

from avforge.core.errors import BuildError
from avforge.core.state import Reply
from avforge.tasks.pipeline.sampling import sample
from avforge.tasks.project import load_project
from avforge.tasks.release.verifying import verify
from tests.benches import items_of
from tests.modelserver import ModelServer
from tests.oracle import Oracle
from tests.selftiming import Film
from tests.toy import write_prompts

QUESTION = "Which steps are done, and when?"


def replies_of(bench, model):
    replies = map(Reply.read, bench.work.glob("state/replies/*/*.json"))
    return [reply for reply in replies if reply.model == model]


def test_a_real_text_model_words_a_chains_question(bench, transformers_serve):
    oracle, steps = Oracle(), ("wash cup", "pour tea")
    bench.add(oracle.knows(Film(1, 8, events=((1, 3), (4, 6))), *steps), *steps, kind="step")
    with ModelServer(oracle.handlers) as omni:
        models = {"omni": omni.entry(), "text": transformers_serve.entry(transformers_serve.TEXT)}
        # With no schema to hold it, a model this small answers our own prompt in prose.
        with pytest.raises(BuildError, match="invalid_reply"):
            bench.build(models=models, categories=["chain"])
        assert omni.stages() == ["chain/verify"] * 2

        easier = f'Repeat this JSON exactly, and nothing else:\n{{"question": "{QUESTION}"}}'
        built = bench.build(prompts=write_prompts(bench.folder / "own", {"chain/write": easier}))
        assert omni.stages() == []
    [item] = items_of(built.release)
    assert (item["question"], verify(built.release).problems) == (QUESTION, [])
    cost = built.spent["chain/write"]
    assert (cost.calls, cost.prompt_tokens > 20, cost.completion_tokens > 5) == (1, True, True)
    assert (len(replies_of(bench, transformers_serve.TEXT)), bench.build().spent) == (2, {})


def test_a_real_vision_model_is_shown_timestamped_frames(bench, transformers_serve):
    # The model cuts a frame into tiles, and a wide one takes the fewest.
    Film(1, 4, events=((2, 3),)).write(bench.folder / "videos/v1.mp4", "-s", "512x64")
    bench.row("v1", 2, 3, "bell")
    omni = transformers_serve.entry(transformers_serve.VISION, input={"fps": 1}, max_tokens=24)
    manifest = bench.manifest(models={"omni": omni}, categories=["onset"], rules="paper")
    [trial] = sample(load_project(manifest), 1).trials
    [reply] = replies_of(bench, transformers_serve.VISION)
    assert reply.text.strip()
    assert [(each.stage, each.reply) for each in trial.exchanges] == [("onset/locate", reply.text)]
    # Four frames, of five tiles, of 64 tokens.
    assert reply.prompt_tokens > 4 * 5 * 64


def test_the_check_stops_a_model_that_neither_sees_nor_hears(bench, transformers_serve):
    bench.add(Film(1, 4, events=((2, 3),)), "bell")
    blind = transformers_serve.entry(transformers_serve.TEXT, check=True, max_tokens=16)
    with pytest.raises(BuildError, match=r"(?s)fails its check.*hears: .*sees: "):
        bench.build(models={"omni": blind}, categories=["onset"], rules="paper")
    assert replies_of(bench, transformers_serve.TEXT) == []
