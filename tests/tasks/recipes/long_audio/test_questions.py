"""Each way in which a writer can go wrong, and what becomes of the question."""

import json
import re

import pytest

from avforge.categories.long_audio import TASKS
from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project
from avforge.tasks.release.verifying import verify
from tests.benches import items_of
from tests.tasks.recipes.long_audio.planted import SMALL, Show, name_of, named_in, recordings
from tests.tasks.recipes.long_audio.studio import options_in
from tests.tasks.recipes.long_audio.truth import true_options


def assert_true(items, show, tasks):
    assert {item["task"] for item in items} == set(tasks)
    for item in items:
        assert true_options(item, show) == [item["answer"]], item


def test_a_small_show_gives_every_task(small):
    assert_true(items_of(small.latest), SMALL, TASKS)
    assert verify(small.latest).problems == []


def test_a_chinese_show_gives_every_task_in_chinese(retake):
    show = Show(200, "zh", scene_s=20)
    retake.build(sources=recordings(retake.bench, xinwen=show))
    assert_true(retake.items, show, TASKS)
    assert {item["language"] for item in retake.items} == {"zh"}
    assert not any(re.search("[a-z]", item["question"]) for item in retake.items)


def test_a_transcriber_and_a_text_model_build_the_tasks_that_words_can_serve(retake):
    told = []
    flaws = {"transcription": lambda call, said: told.append(call.body.get("language")) or said}
    retake.build(roles=("asr", "text"), flaws=flaws)
    assert_true(retake.items, SMALL, ("temporal", "semantic", "causal", "tracking"))
    # Only the remarks are sent, and once the screen has found their language, the server is told.
    assert told.count(b"en") == len(SMALL.planted) // 2


def reworded(question):
    return {"write": lambda call, said: said | {"question": f"{said['question']} {question}"}}


def swapped(call, said):
    if "distractors" not in said:
        return said | {"count": said["count"] + 1}
    wrong, *rest = said["distractors"]
    return said | {"answer": wrong, "distractors": [said["answer"], *rest[:2]]}


def on_one_hop(call, said):
    code = named_in(said["question"])[0]
    answer = said["answer"].partition(",")[0]
    return {"question": f"Why the {name_of(code)}?", "answer": answer, "distractors": OTHERS}


def second_opinion(call, said):
    """Finds an answer in a clip that lacks the moment."""
    wrong = [letter for letter, text in options_in(call.prompt).items() if text in OTHERS]
    return said if said["answer"] else {"answer": wrong[0]}


def calls_it(**claim):
    return {"write": lambda call, said: said | claim}


OTHERS = ["tan", "pink", "mauve"]
FLAWS = [
    ("semantic", reworded("See clip 3."), "cites_captions"),
    ("semantic", reworded("Ask Speaker 2."), "speaker_id"),
    ("semantic", reworded("Ask speaker B."), "speaker_id"),
    ("semantic", reworded("And how many times?"), "unchecked_claim"),
    ("semantic", reworded("是什么"), "wrong_language"),
    ("semantic", calls_it(question="Is it teal?", answer="teal"), "answer_in_question"),
    ("semantic", calls_it(distractors=["tan", "Tan.", "pink"]), "same_options"),
    ("semantic", calls_it(answer="a long account of the colour"), "length_marks_answer"),
    ("semantic", calls_it(unsure=True), "abstained"),
    ("semantic", calls_it(distractors=OTHERS) | {"listen": second_opinion}, "two_answers"),
    ("semantic", {"listen": lambda *_: {"answer": "A"}}, "unsupported"),
    ("acoustic", {"write": swapped}, "unsupported"),
    ("paralinguistic", calls_it(loudness="loud"), "contradicts_signal"),
    ("temporal", {"pick_event": lambda _, said: said | {"event": name_of(299)}}, "unsupported"),
    ("temporal", {"pick_event": lambda _, said: said | {"line": 40}}, "invalid_reply"),
    ("temporal", {"count": lambda *_: {"counts": [1]}}, "two_answers"),
    ("causal", {"write": on_one_hop}, "spare_hop"),
    ("causal", {"find_path": lambda _, said: said | {"clips": [0, 1, 5]}}, "hops_too_close"),
    ("causal", {"find_path": lambda _, said: said | {"clips": [0, 0]}}, "too_few_hops"),
    ("causal", {"find_path": lambda _, said: said | {"clips": [0, 99]}}, "unsupported"),
]


@pytest.mark.parametrize(("task", "flaws", "reason"), FLAWS)
def test_a_flawed_question_is_rejected(retake, task, flaws, reason):
    assert retake.outcomes({task: 15}, flaws=flaws) == {reason}


def test_a_claim_of_pitch_that_was_not_measured_is_rejected(retake):
    def opposite(call, said):
        return said | {"pitch": "low" if said["pitch"] == "high" else "high"}

    found = retake.outcomes({"paralinguistic": 90}, flaws={"write": opposite})
    assert found == {"contradicts_signal"}


def test_how_many_first_and_never_are_checked_against_every_clip(retake):
    """Each of these claims fits the clips that its writer saw."""
    seen = set()

    def careless(call, said):
        seen.update(named_in(call.prompt.partition("Captions from it")[2] + str(said)))
        unseen = [name_of(each.code) for each in SMALL.planted if each.code not in seen]
        if "never occurs" in call.prompt:
            return said | {"answer": unseen[-1]}
        return swapped(call, said)

    found = retake.outcomes({"tracking": 45}, flaws={"track": careless})
    assert found == {"miscounted", "unsupported"}


def test_the_papers_rules_guess_once_and_keep_a_question_with_a_spare_hop(retake):
    def never_right(call, said):
        return {"answer": next(k for k, text in options_in(call.prompt).items() if text in OTHERS)}

    flaws = {"write": on_one_hop, "guess": never_right}
    assert retake.outcomes({"causal": 15}, flaws=flaws, rules="paper") == {"kept"}
    asked = retake.server.stages()
    assert (asked.count("long_audio/guess"), asked.count("long_audio/listen")) == (1, 1)


def test_a_question_that_is_asked_again_in_other_words_is_dropped(retake):
    wordings = iter(["What colour, then, is the", "What colour is the", "And what colour is the"])
    code = next(each.code for each in SMALL.planted if each.pitch)

    def repeats(call, said):
        question = f"{next(wordings)} {name_of(code)}?"
        return {"question": question, "answer": "teal", "distractors": OTHERS}

    def agrees(call, said):
        return {"answer": next(k for k, text in options_in(call.prompt).items() if text == "teal")}

    built = retake.build(
        flaws={"write": repeats, "listen": agrees}, settings={"per_hour": {"semantic": 45}}
    )
    assert (len(retake.items), built.rejected["long_audio"]) == (1, {"near_duplicate": 2})


def test_temporal_options_are_alike_in_length(small):
    for item in items_of(small.latest):
        if item["task"] == "temporal":
            assert len({end - start for start, end in map(json.loads, item["options"])}) == 1


def test_plan_counts_the_calls_of_a_build_before_any_is_made(retake):
    forecast = plan(load_project(retake.manifest()))
    assert retake.server.requests == 0
    built = retake.build()
    assert forecast.model_stages.keys() == built.spent.keys()
    for stage, cost in built.spent.items():
        assert forecast.model_stages[stage].calls == pytest.approx(cost.calls, rel=0.3), stage
    assert plan(load_project(retake.manifest())).counts == built.counts
