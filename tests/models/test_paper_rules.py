"""What AVTrace's gates make of a model's replies, under `rules: paper`."""

from collections import Counter

import pytest

from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project
from tests.benches import items_of, rejections_of
from tests.models.test_faults import omni
from tests.modelserver import RATE, ModelServer
from tests.oracle import Oracle, quoted
from tests.paperwork import planned
from tests.selftiming import Film


def reasons(built):
    return Counter(row["reason"] for row in rejections_of(built.release))


def test_the_limit_at_the_start_holds_for_the_models_onset_and_not_for_a_coarse_label(onsets):
    bench, heard = onsets(), {"bell": 4.3, "hiss": 0.05}
    for label in heard:
        bench.row("v1", 0, 6, label)
    handlers = {"onset/locate": lambda call: {"heard": True, "seconds": heard[quoted(call)[0]]}}
    with ModelServer(handlers) as server:
        built = bench.build(models=omni(server))
        strict = plan(load_project(bench.manifest(rules="strict")))
    assert [item["answer"] for item in items_of(built.release)] == [4.3]
    assert reasons(built) == {"onset_at_start": 1}
    assert (strict.rejected["onset"], strict.model_calls) == ({"onset_at_start": 2}, 0)


def test_cross_modal_keeps_a_single_short_event_that_needs_both_senses(onsets):
    flaws = {
        "bell": {},
        "drum": {"count": 2},
        "gong": {"unsure": True},
        "horn": {"when": {"start": 1, "end": 2}},
        "harp": {"when": {"start": 5, "end": 9}},
        # The film lasts 7 s, of which 60% is 4.2 s.
        "lute": {"when": {"start": 2, "end": 6.1}},
        "oboe": {"when": {"start": 2, "end": 6.3}},
        "tuba": {},
        "fife": {},
    }

    def describe(call):
        label = quoted(call)[0]
        words = {"seen": f"a {label} moves", "heard": f"a {label} plays"}
        return {"count": 1, "when": {"start": 4.3, "end": 5.5}, **words} | flaws[label]

    def validate(call):
        sense = "audio" if "tuba" in call.prompt else "visual"
        return {"needs_both": "fife" not in call.prompt, "answer_sense": sense}

    handlers = {
        "cross_modal/describe": describe,
        "cross_modal/write": lambda call: {"question": f"What is seen as {quoted(call)[0]}?"},
        "cross_modal/validate": validate,
    }
    settings = {"cross_modal": {"audio_to_visual_share": 1}}
    with ModelServer(handlers) as server:
        bench = onsets(*flaws)
        built = bench.build(categories=["cross_modal"], models=omni(server), settings=settings)
    answers = {item["answer"]["description"] for item in items_of(built.release)}
    assert answers == {"a bell moves", "a lute moves"}
    assert reasons(built) == Counter(
        [
            *("event_repeats", "abstained", "moved_away", "time_outside_clip"),
            *("fills_source", "wrong_modality", "one_sense"),
        ]
    )


def test_a_video_in_which_the_model_hears_speech_gets_no_shift(onsets):
    bench = onsets("bell")
    bench.add(Film(2, 7, events=((4, 6),)), "bell")
    settings = {"sync": {"speech_replaced_share": 0}}
    with ModelServer(Oracle(narrated={2}).handlers) as server:
        built = bench.build(categories=["sync"], models=omni(server), settings=settings)
    assert [i["video_id"] for i in items_of(built.release) if i["answer"] == "no"] == ["v1"]
    assert reasons(built) == {"speech": 1, "unbalanced": 1}


@pytest.mark.parametrize(("standard", "shown"), [([], [5, 7, 5]), (["table"], [1, 1, 1])])
def test_a_step_is_shown_with_its_neighbours_unless_its_label_is_standard(onsets, standard, shown):
    bench, seconds = onsets(), dict.fromkeys(("wash cup", "dry spoon", "pour tea"))
    for start, label in zip((1, 3, 5), seconds, strict=True):
        bench.row("v1", start, start + 1, label, kind="step")

    def verify(call):
        seconds[quoted(call)[0]] = round(len(call.sound) / RATE)
        return {"verdict": "confirmed"}

    settings = {"chain": {"run_steps": [3], "standard_datasets": standard}}
    with ModelServer(Oracle().handlers | {"chain/verify": verify}) as server:
        bench.build(categories=["chain"], models=omni(server), settings=settings)
    assert list(seconds.values()) == shown


def test_a_target_window_is_as_long_as_its_anchor_within_3_and_10_s(bench):
    for name, length in {"short": 1, "middling": 6.2, "long": 15}.items():
        bench.row(name, 20, 20 + length, "bell")
    _, items = planned(
        bench,
        rules="paper",
        categories=["conditioned"],
        models={"omni": {"model": "m"}},
        settings={"conditioned": {"relations": ["before"]}},
    )
    answers = {item["video_id"]: item["answer"] for item in items}
    assert all(each["target_end"] == each["anchor_start"] for each in answers.values())
    lengths = {name: each["target_end"] - each["target_start"] for name, each in answers.items()}
    assert lengths == pytest.approx({"short": 3, "middling": 6, "long": 10})


def test_an_answer_that_the_text_model_takes_for_an_abstention_is_rejected(onsets):
    handlers = {
        "conditioned/verify": lambda call: {"verdict": "confirmed"},
        "conditioned/answer": lambda call: {"answer": "stripes pass"},
        "conditioned/write": lambda call: {"abstains": "horn" in call.prompt, "question": "What?"},
    }
    settings = {"conditioned": {"relations": ["before"]}}
    with ModelServer(handlers) as server:
        bench = onsets("bell", "horn")
        built = bench.build(categories=["conditioned"], models=omni(server), settings=settings)
    assert (built.counts, reasons(built)) == ({"conditioned": {"train": 1}}, {"abstained": 1})
