import random
from fractions import Fraction
from statistics import median

import pytest

from avforge.categories import category_named
from avforge.categories.chain import TimedStep
from avforge.tasks.release.verifying import verify
from tests.benches import items_of
from tests.paperwork import planned
from tests.selftiming import Film
from tests.tasks.recipes.test_next_step import add_steps
from tests.tasks.recipes.test_span import assert_events_at, fault_of

PAIRS = {"chain": {"run_steps": [2]}}


def labels_of(item):
    return [step["label"] for step in item["answer"]]


@pytest.mark.parametrize("rules", ["strict", "paper"])
def test_the_steps_beep_and_flash_where_the_answer_says(bench, rules):
    film = Film(1, 12, Fraction(30000, 1001), ((0.5, 1.51), (2.0, 3.3), (6.13, 7.0), (8.0, 9.77)))
    bench.add(film, "wash_cup", "take plate.", "切菜", "pour tea", kind="step")
    bench.build(rules=rules, categories=["chain"], settings=PAIRS)
    items = items_of(bench.latest)
    assert sorted(map(labels_of, items)) == [["wash cup", "take plate"], ["切菜", "pour tea"]]
    for item in items:
        assert_events_at(item, [(step["start"], step["end"]) for step in item["answer"]], film)
    assert verify(bench.latest).problems == []


def overlapping_steps(count):
    rng, time = random.Random(0), 0
    for number in range(count):
        time += rng.uniform(0.2, 6)
        yield round(time, 2), round(time + rng.uniform(0.5, 3), 2), f"move{number}"


@pytest.mark.parametrize(("rules", "complete"), [("strict", True), ("paper", False)])
def test_only_strict_rules_list_every_step_that_a_clip_shows(bench, rules, complete):
    add_steps(bench, "v", *(steps := list(overlapping_steps(300))))
    _, items = planned(bench, rules=rules, categories=["chain"])
    shown = []
    for item in items:
        [piece] = item["timeline"]["picture"]
        start, end = piece["start"] / 30, (piece["start"] + piece["length"]) / 30
        shown.append([label for a, b, label in steps if a < end and start < b])
    assert (shown == [labels_of(item) for item in items]) == complete
    assert sum(len(item["answer"]) for item in items) == len(steps)
    assert median(len(item["answer"]) for item in items) in (3, 4)
    assert (len({round(item["answer"][0]["start"], 1) for item in items}) > 10) == complete


def test_most_items_outlast_the_removal_of_an_early_row(bench):
    add_steps(bench, "v", *overlapping_steps(300))
    before = {item["id"]: item["answer"] for item in planned(bench, categories=["chain"])[1]}
    del bench.rows[0]
    after = {item["id"]: item["answer"] for item in planned(bench)[1]}
    assert sum(after.get(name) == answer for name, answer in before.items()) > 0.9 * len(before)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([(1, 2, "wash"), (200, 201, "dry")], "single_step"),
        ([(1, 90, "wash"), (80, 170, "dry")], "too_long"),
        ([(1, 2, "wash"), (1, 3, "dry")], "no_order"),
        ([(1, 2, "wash"), (3, 4, "Opening something")], "unfilled_slot"),
        ([(1, 2, "wash"), (2.8, 2.4, "rinse"), (3, 4, "dry")], "unreadable_neighbour"),
    ],
)
def test_what_is_no_chain_is_rejected_with_its_reason(bench, steps, reason):
    add_steps(bench, "v", *steps)
    forecast, items = planned(bench, categories=["chain"])
    assert (list(forecast.rejected["chain"]), items) == ([reason], [])


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ([(1.5, 4, "dry")], None),
        ([], "single_step"),
        ([(3, 4, " ")], "empty_answer"),
        ([(3, 3, "dry")], "empty_span"),
        ([(0, 4, "dry")], "no_order"),
        ([(3, 4, "Rinse")], "answer_in_question"),
    ],
)
def test_checks(second, reason):
    answer = tuple(TimedStep(*step) for step in [(1, 2, "wash"), *second])
    assert fault_of("chain", answer, "When do they wash and rinse?") == reason


def test_an_answer_moves_to_another_clock():
    moved = category_named("cat6").retimed((TimedStep(1, 2, "wash"),), lambda time: time + 3)
    assert moved == (TimedStep(4, 5, "wash"),)
