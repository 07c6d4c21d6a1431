from collections import Counter
from fractions import Fraction

import pytest

from avforge.tasks.release.verifying import verify
from tests.benches import items_of
from tests.paperwork import planned
from tests.selftiming import Film, beeps_in, frames_of, sound_of

NAMED = (2.5, 3.5, "wash cup"), (4, 5, "dry cup"), (5.5, 6.51, "boil water")


def add_steps(bench, video, *steps):
    for step in steps:
        bench.row(video, *step, kind="step")


@pytest.mark.parametrize(("target", "ends"), [(6.51, 6.41), (7.0, 6.51), (8.0, 7.0), (10.0, 8.51)])
def test_the_prefix_holds_no_frame_or_sample_of_the_target(bench, target, ends):
    film = Film(1, 12, Fraction(30000, 1001), ((target, 11.0),))
    bench.add(film, "pour tea", kind="step")
    add_steps(bench, "v1", *NAMED)
    bench.build(categories=["next_step"])
    [item] = items_of(bench.latest)
    assert item["answer"] == {"action": "pour tea"}
    assert all(label in item["question"] for *_, label in NAMED)

    frames = frames_of(item["clip"], hidden=True)
    assert not any(frame.flash for frame in frames)
    assert beeps_in(sound_of(item["clip"])) == []
    assert frames[0].frame / film.rate == pytest.approx(0.5, abs=float(1 / film.rate))
    assert (frames[-1].frame + 1) / film.rate == pytest.approx(ends, abs=float(1 / film.rate))
    [beep] = beeps_in(sound_of(bench.latest / item["media_full"]))
    assert beep == pytest.approx((item["target_start"], item["target_end"]), abs=0.003)
    assert verify(bench.latest).problems == []


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        ([(6.0, 8, "pour tea")], "target_shown"),
        ([(1, 2, "pour tea"), (7, 8, "Pour tea.")], "target_shown"),
        ([(7, 8, "Wash_cup")], "answer_in_question"),
        ([(7, 8, "boil")], "answer_in_question"),
        ([(7, 8, "pour tea"), (7.1, 9, "add milk")], "two_answers"),
    ],
)
def test_strict_rules_reject_the_giveaways_that_paper_rules_keep(bench, extra, reason):
    add_steps(bench, "v", *NAMED, *extra)
    strict, _ = planned(bench, categories=["next_step"])
    paper, _ = planned(bench, rules="paper")
    assert reason in strict.rejected["next_step"]
    assert paper.counts == {"next_step": {"train": len(extra)}}


def test_slots_and_unreadable_rows_between_the_steps_reject_a_window(bench):
    add_steps(bench, "slot", *NAMED, (7, 8, "Opening something"))
    add_steps(bench, "doubt", *NAMED, (7.5, 7, "add milk"), (8, 9, "pour tea"))
    forecast, _ = planned(bench, rules="paper", categories=["next_step"])
    assert forecast.rejected["next_step"] == {"unfilled_slot": 1, "unreadable_neighbour": 1}


def test_held_out_items_are_those_that_a_lookup_gets_wrong_and_no_answer_is_frequent(bench):
    for number in range(120):
        answer = "pour tea" if number < 70 else "add milk" if number < 100 else f"take jar{number}"
        add_steps(bench, f"v{number}", *NAMED, (8, 9, answer))
    _, items = planned(bench, categories=["next_step"], splits={"test": 20})
    answers = Counter(item["answer"]["action"] for item in items if item["split"] == "test")
    assert answers.total() == 20
    assert "pour tea" not in answers
    assert max(answers.values()) <= 2
