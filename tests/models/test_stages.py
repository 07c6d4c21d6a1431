"""All seven categories from coarse and partly wrong labels, judged by the decoded clips."""

import json
import re
from collections import Counter
from fractions import Fraction
from types import SimpleNamespace

import pytest

from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project
from avforge.tasks.release.verifying import verify
from tests.benches import Bench, items_of, rejections_of
from tests.modelserver import ModelServer
from tests.oracle import Oracle
from tests.selftiming import Film, beeps_in, frames_of, sound_of
from tests.toy import write_prompts

RATE = Fraction(15000, 1001)
SHORT = {"context_s": [6, 8], "context_ratio": [1.5, 2]}
CHORES = (2.3, 3.6), (4.4, 5.7), (6.6, 7.8), (9.3, 10.6)


def lay_out(bench, oracle):
    def add(name, film, *names):
        bench.add(oracle.knows(film, *names), name=name)

    # Each label is rounded down to a second. The cat is not there, nor is the second bell.
    sounds = (7.7, 9.2), (10.6, 11.9), (18.4, 19.7), (23.4, 24.7)
    add("pets", Film(1, 26, RATE, sounds), "bell", "horn", "drum", "gong")
    for row in (7, 9, "bell"), (10, 12, "horn"), (18, 20, "drum"), (22, 23, "cat"), (1, 2, "bell"):
        bench.row("pets", *row)
    for question in "Who plays the drum?", "Who strikes the gong?":
        bench.row("pets", "", "", question, kind="question")

    add("tea", Film(2, 13, RATE, CHORES), "wash cup", "dry spoon", "boil water", "pour tea")
    for row in (2, 4, "wash cup"), (4, 6, "peel egg"), (6, 8, "boil water"), (9, 11, "pour tea"):
        bench.row("tea", *row, kind="step")
    add("jar", Film(3, 13, RATE, CHORES), "wash cup", "dry spoon", "boil water", "opening jar")
    for row in (2, 4, "wash cup"), (4, 6, "dry spoon"), (6, 8, "boil water"):
        bench.row("jar", *row, kind="step")
    bench.row("jar", 9, 11, "Opening something", kind="step")
    add("idle", Film(4, 9, RATE, CHORES[:1]), "wash cup")
    for row in (2, 4, "wash cup"), (6, 8, "fry fish"):
        bench.row("idle", *row, kind="step")
    oracle.narrated.add(4)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    bench, oracle = Bench(tmp_path_factory.mktemp("stages")), Oracle()
    lay_out(bench, oracle)
    with ModelServer(oracle.handlers) as omni, ModelServer(oracle.handlers, "test/text") as text:
        manifest = bench.manifest(
            # The longest film takes two windows.
            models={"omni": omni.entry(input={"window_s": 16}), "text": text.entry()},
            render={"preset": "ultrafast"},
            settings={
                "onset": {"context_s": [6, 8]},
                "span": SHORT | {"ambiguous_datasets": ["table"]},
                "sync": {"mechanisms": ["global_shift"], "clip_s": [4, 4], "region_s": [2, 2]},
                "cross_modal": SHORT,
                "chain": {"run_steps": [4]},
                "conditioned": SHORT | {"balance": False},
            },
        )
        forecast = plan(load_project(manifest))
        built = bench.build()
        watched, read = omni.stages(), text.stages()
        yield SimpleNamespace(**locals())


def truth(world, item):
    """(name, start, end) of what the released clip holds."""
    frames = frames_of(item["clip"])
    return [
        (world.oracle.name_at(min(frames, key=lambda f: abs(f.time - (a + b) / 2))), a, b)
        for a, b in beeps_in(sound_of(item["clip"]))
    ]


def about(name, start, end):
    return name, pytest.approx(start, abs=0.07), pytest.approx(end, abs=0.07)


def items(world, category):
    found = items_of(world.built.release, category)
    assert found
    return found


def rejected(world, category, reason):
    rows = rejections_of(world.built.release)
    return [row for row in rows if (row["category"], row["reason"]) == (category, reason)]


def named(item):
    return re.search('"(.*)"', item["question"])[1]


def test_all_seven_categories_build_and_verify(world):
    assert len(world.built.counts) == 7
    assert verify(world.built.release).problems == []
    assert set(world.read) == {
        *("span/judge", "chain/write", "conditioned/write"),
        *("cross_modal/write", "cross_modal/validate"),
    }


def test_onsets_are_where_the_sound_begins_and_keep_their_labels(world):
    found = items(world, "onset")
    assert sorted(map(named, found)) == ["drum", "horn"]
    for item in found:
        starts = [start for name, start, _ in truth(world, item) if name == named(item)]
        assert item["answer"] == pytest.approx(starts[0], abs=0.03)
        [label] = json.loads(item["upstream"])
        assert (label["start"], item["answer_origin"]) == (
            {"drum": 18, "horn": 10}[named(item)],
            "model",
        )
    assert "'cat'" in rejected(world, "onset", "event_absent")[0]["detail"]
    assert "'bell'" in rejected(world, "onset", "moved_away")[0]["detail"]


def test_false_spans_are_dropped_and_true_ones_keep_their_bounds(world):
    found = items(world, "span")
    for item in found:
        [span] = item["answer"]
        [(start, end)] = [(a, b) for name, a, b in truth(world, item) if name == named(item)]
        assert span["end"] - span["start"] == pytest.approx(2, abs=0.002)
        assert span["start"] <= (start + end) / 2 <= span["end"]
    [bell] = [item for item in found if named(item) == "bell"]
    assert (bell["answer_origin"], len(json.loads(bell["upstream"]))) == ("model", 2)
    [drum] = [item for item in found if named(item) == "drum"]
    assert "the models keep 1 of these, as audio" in drum["trail"]
    absent = [row["detail"].split("'")[1] for row in rejected(world, "span", "event_absent")]
    assert sorted(absent) == ["cat", "fry fish", "peel egg"]


def test_a_narrated_video_is_no_source_for_sync(world):
    assert "idle" not in {item["video_id"] for item in items(world, "sync")}
    assert [row["video_id"] for row in rejected(world, "sync", "voice_over")] == ["idle"]


def test_a_slot_is_filled_and_the_action_stays(world):
    by_video = {item["video_id"]: item for item in items(world, "next_step")}
    jar, tea = by_video["jar"], by_video["tea"]
    assert (jar["answer"], jar["answer_origin"]) == ({"action": "Opening jar"}, "model")
    assert json.loads(jar["upstream"])[-1]["label"] == "Opening something"
    assert truth(world, {"clip": world.built.release / jar["media_full"]})[-1][0] == "opening jar"
    assert (tea["answer_origin"], tea["upstream"]) == ("upstream", None)


def test_cross_modal_answers_in_the_other_sense(world):
    for item in items(world, "cross_modal"):
        answer = item["answer"]
        _, name, verb = answer["description"].split()
        assert about(name, answer["start"], answer["end"]) in truth(world, item)
        assert verb == {"audio_to_visual": "flashes", "visual_to_audio": "beeps"}[item["direction"]]
        assert verb not in item["question"]
    assert len(rejected(world, "cross_modal", "event_absent")) == 2


def test_a_chain_is_corrected_and_one_false_step_rejects_it(world):
    [item] = items(world, "chain")
    assert truth(world, item) == [about(s["label"], s["start"], s["end"]) for s in item["answer"]]
    assert json.loads(item["upstream"])[1] == {"label": "peel egg", "start": 4, "end": 6}
    assert item["question"] == "Which chores are done, and when?"
    assert [row["video_id"] for row in rejected(world, "chain", "unverified_step")] == ["idle"]


def test_conditioned_pairs_a_refined_anchor_with_a_neighbour_or_a_window(world):
    kinds = Counter()
    for item in items(world, "conditioned"):
        answer, held = item["answer"], truth(world, item)
        assert about(named(item), answer["anchor_start"], answer["anchor_end"]) in held
        start, end = answer["target_start"], answer["target_end"]
        if answer["answer"] == "stripes":
            assert end - start == pytest.approx(3, abs=0.002)
            assert not [a for _, a, b in held if a < end - 0.07 and start + 0.07 < b]
        else:
            assert about(answer["answer"], start, end) in held
        untimed = json.loads(item["upstream"])[0]["start"] is None
        kinds["untimed" if untimed else "window" if answer["answer"] == "stripes" else "pair"] += 1
    assert kinds.keys() == {"untimed", "window", "pair"}
    assert len(rejected(world, "conditioned", "event_absent")) == 6
    assert len(rejected(world, "conditioned", "same_question")) == 2


def test_the_plan_counts_the_calls_of_every_stage_before_any_is_made(world):
    planned, spent = world.forecast.model_stages, world.built.spent
    assert planned.keys() == spent.keys()
    assert {stage: cost.calls for stage, cost in spent.items()} == Counter(
        world.watched + world.read
    )
    for stage in "onset/locate", "span/observe_span", "span/judge", "chain/verify", "sync/probe":
        assert planned[stage].calls == spent[stage].calls
    paid = sum(cost.prompt_tokens for cost in spent.values())
    assert paid < world.forecast.model_tokens < 2.5 * paid
    assert plan(load_project(world.manifest)).model_calls == 0


def test_a_rebuild_makes_no_request_and_the_release_holds_no_address(world):
    before = world.omni.requests, world.text.requests
    again = world.bench.build()
    assert (again.new, again.rendered, again.spent) == (False, 0, {})
    assert (world.omni.requests, world.text.requests) == before
    assert "127.0.0.1" not in (again.release / "release.json").read_text()


def test_an_edited_prompt_repeats_its_own_calls_and_those_whose_input_changed(world):
    def observe(call):
        names = world.oracle.names(call)
        return {"seen": names, "heard": names + " and a hum" * (names == "drum")}

    world.omni.handlers["span/observe_span"] = observe
    edited = {"span/observe_span": 'Is "{{ label }}" really there?'}
    world.bench.build(prompts=write_prompts(world.bench.folder / "prompts", edited))
    assert world.omni.stages() == ["span/observe_span"] * world.watched.count("span/observe_span")
    assert world.text.stages() == ["span/judge"]
