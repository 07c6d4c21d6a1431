"""What is sent, to whom, and when a stored reply serves in its place."""

import asyncio
import json
import os
import threading
import time
from dataclasses import replace

import pytest

from avforge.core.clock import Span
from avforge.core.effects import Ask, Soundtrack
from avforge.core.endpoint import ModelEntry
from avforge.core.errors import BuildError, InputError
from avforge.core.footage import MediaRef
from avforge.models.client import connect
from avforge.models.dispatch import dispatch
from avforge.models.requests import chat_body
from avforge.prompts import Prompts
from avforge.renderers.testcard import TestCard as Card
from avforge.tasks.asking.checking import Beeps
from avforge.tasks.pipeline.planning import plan
from avforge.tasks.pipeline.sampling import sample
from avforge.tasks.project import load_project
from tests.benches import avforge, items_of
from tests.models.stand_in_vllm import HANDLERS
from tests.modelserver import CHECK, RATE, ModelServer, Refusal
from tests.selftiming import Film
from tests.toy import write_prompts


def omni(server, **settings):
    return {"omni": server.entry(**{"check": False, **settings})}


def test_only_what_can_change_a_reply_is_paid_for_again(onsets):
    bench, moved = onsets("bell"), "http://127.0.0.1:1/v1"
    with ModelServer(HANDLERS) as server:
        bench.build(models=omni(server))

        def calls(**change):
            return plan(load_project(bench.manifest(models=omni(server, **change)))).model_calls

        same = {"url": moved, "concurrency": 2, "timeout_s": 9, "transport": "shared_path"}
        assert calls(**same, max_tokens=99, input={"window_s": 60}) == 0
        for change in (
            {"model": "test/other"},
            {"revision": "2"},
            {"temperature": 0.5},
            {"transport": "frames"},
            {"input": {"fps": 1}},
            {"extra_body": {"seed": 1}},
            {"serve": {"args": ["--quantization", "fp8"]}},
        ):
            assert calls(**change) == 1, change

        server.weights = "/weights/b"
        bench.row("v1", 4, 6, "horn")
        with pytest.raises(BuildError, match=r"runs /weights/b .* are from /weights/a"):
            bench.build(models=omni(server))


def test_a_notebook_with_its_own_event_loop_can_build(onsets):
    async def cell(server):
        return onsets("bell").build(models=omni(server, check=True))

    with ModelServer(HANDLERS) as server:
        assert asyncio.run(cell(server)).counts == {"onset": {"train": 1}}


def test_a_clips_calls_go_to_one_replica_and_no_more_than_its_slots(tmp_path):
    card = MediaRef("card", "")
    files = {Soundtrack(card, (Span(0, n),)): Card(n, "red").sound(tmp_path) for n in range(1, 9)}
    ask = Ask("", "omni", "count", "How many?", Beeps)
    asks = [replace(ask, key=f"{n} {shown}", shown=shown) for n in range(3) for shown in files]
    slots, kept = [threading.BoundedSemaphore(2) for _ in range(2)], []

    def count_with(slot):
        def count(call):
            if not slot.acquire(blocking=False):
                return Refusal(400, "more requests than slots")
            time.sleep(0.03)
            slot.release()
            return {"beeps": len(call.beeps)}

        return {"count": count}

    async def keep(ask, reply):
        kept.append(reply.text)

    async def ask_all(entry):
        async with connect("omni", entry) as replicas:
            await dispatch(replicas, asks, files, keep)

    with ModelServer(count_with(slots[0])) as one, ModelServer(count_with(slots[1])) as other:
        asyncio.run(ask_all(ModelEntry(**one.entry(url=[one.url, other.url], concurrency=2))))
    first, second = ({media for *_, media in each.calls} for each in (one, other))
    assert (bool(first), bool(second), first & second) == (True, True, set())
    assert kept == ['{"beeps": 3}'] * len(asks)


def test_a_clip_with_more_frames_than_vllm_keeps_is_windowed(bench):
    bench.add(Film(1, 36, events=((33.3, 34.5),)))
    bench.row("v1", 33, 35, "bell")

    def locate(call):
        lit = [t for t, frame in call.frames if frame.to_ndarray(format="gray")[-4].mean() > 125]
        return {"heard": bool(lit), "seconds": lit[0] if lit else None}

    with ModelServer({"onset/locate": locate}, max_model_len=65536) as server:
        models = omni(server, input={"fps": 25, "preset": "ultrafast"})
        project = load_project(bench.manifest(models=models, categories=["onset"], rules="paper"))
        [trial] = sample(project, 1).trials
    assert len(trial.exchanges) == 2
    assert "the model first hears it at 33.32 s" in trial.notes


def test_a_sample_shows_its_calls_and_a_build_reuses_them(onsets):
    bench = onsets("bell", "horn", "drum", "gong")
    with ModelServer(HANDLERS) as server:
        done = avforge("build", bench.manifest(models=omni(server)), "--sample", 3)
        assert done.stdout.count('< {"heard": true, "seconds": 4.') == 3, done.stderr
        assert done.stdout.count("> At what time does the sound of") == 3
        assert "3 of 3 candidates were kept. Nothing was published." in done.stdout
        assert (len(server.stages()), (bench.work / "releases").exists()) == (3, False)
        assert plan(load_project(bench.manifest())).model_calls == 1
        assert (bench.build().counts, len(server.stages())) == ({"onset": {"train": 4}}, 1)


def test_labels_and_replies_are_never_evaluated(onsets):
    label, summary = "{{ 6 * 7 }} bell", "{% include 'x' %} {{ label }}"
    bench = onsets(label)
    handlers = HANDLERS | {
        "onset/summarise": lambda call: {"summary": summary},
        "onset/rewrite": lambda call: {"question": call.prompt},
    }
    prompts = write_prompts(bench.folder / "own", {"onset/rewrite": "{{ label }} / {{ summary }}?"})
    with ModelServer(handlers) as server:
        settings = {"onset": {"vague_datasets": ["table"]}}
        built = bench.build(models=omni(server), prompts=prompts, settings=settings)
    assert items_of(built.release)[0]["question"] == f"{label} / {summary}?"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("onset/locate", "{{ lable }}", "'lable' is undefined. It may use label"),
        ("onset/locate", "{% if label %}", r"onset/locate\.j2: Unexpected end"),
        ("onset/locate", "{{ 1 // 0 }}", r"onset/locate\.j2: .*by zero"),
        ("onset/locate", " \n", "is empty"),
        ("onset/locat", "When?", "Did you mean 'onset/locate'"),
        ("onsets/locate", "When?", "Did you mean 'onset/locate'"),
        ("locate", "When?", "overrides no prompt"),
    ],
)
def test_a_wrong_override_is_named(tmp_path, name, text, words):
    write_prompts(tmp_path, {name: text})
    with pytest.raises(InputError, match=words):
        Prompts.load(tmp_path).render("onset/locate", label="bell")


def test_an_override_saved_on_windows_is_the_same_prompt(tmp_path):
    (tmp_path / "onset").mkdir()
    (tmp_path / "onset/locate.j2").write_bytes("\ufeffÉcoute.\r\n{{ label }}?\r\n".encode())
    assert Prompts.load(tmp_path).render("onset/locate", label="bell") == "Écoute.\nbell?"


def test_a_key_that_a_server_repeats_reaches_neither_output_nor_prefect(onsets, prefect_home):
    bench, key = onsets("bell"), "sk-" + "0123456789"
    echo = {"onset/locate": lambda call: Refusal(403, f"{key} is over its quota")}
    with ModelServer(echo, key=key) as server:
        manifest = bench.manifest(models=omni(server, api_key_env="OMNI_KEY"))
        done = avforge("build", manifest, env=os.environ | {"OMNI_KEY": key, "OPENAI_LOG": "debug"})
    assert (done.returncode, "*** is over its quota" in done.stderr) == (1, True)
    files = [*prefect_home.rglob("*"), *bench.folder.rglob("*")]
    written = b"".join(path.read_bytes() for path in files if path.is_file())
    assert b"*** is over its quota" in written
    assert key.encode() not in written + json.dumps([done.stdout, done.stderr]).encode()


def test_frames_and_sound_of_any_size_and_path_reach_the_server_whole(tmp_path):
    card, seen = Card(12.0, "green"), []
    entry = ModelEntry(model="test/omni", transport="frames", input={"max_pixels": 3000})
    clip = card.clip(tmp_path / "a:b, 'c' [d]; 100%\\é", entry.input)
    with ModelServer({"look": lambda call: seen.append(call) or "seen"}) as server:
        server.chat(chat_body(entry, "look", "", Beeps, clip))
    [call] = seen
    assert [time for time, _ in call.frames] == [n / 2 for n in range(24)]
    assert CHECK["check/colour"](call) == {"colour": "green"}
    assert [start for start, _ in call.beeps] == pytest.approx(card.beeps, abs=0.011)
    assert len(call.sound) / RATE == pytest.approx(12, abs=0.03)
