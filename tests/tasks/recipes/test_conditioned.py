from collections import Counter
from fractions import Fraction

import pytest

from avforge.categories import category_named
from avforge.categories.conditioned import Grounded
from avforge.tasks.release.verifying import verify
from tests.benches import items_of
from tests.paperwork import planned
from tests.selftiming import Film, frames_of
from tests.tasks.recipes.test_next_step import add_steps
from tests.tasks.recipes.test_span import assert_events_at, best_constant_guess, fault_of


def span_of(item, role):
    return item["answer"][f"{role}_start"], item["answer"][f"{role}_end"]


def asked(bench, relation, **settings):
    """The answers to questions about `dog`, and the reasons for all rejections."""
    bench.row("lender", 30.25, 31, "kettle")
    only = {"conditioned": {"relations": [relation]}}
    forecast, items = planned(bench, categories=["conditioned"], settings=only, **settings)
    about = [item for item in items if '"dog"' in item["question"]]
    return about, forecast.rejected.get("conditioned", {})


@pytest.mark.parametrize("rules", ["strict", "paper"])
def test_anchor_and_target_are_where_the_answer_says(bench, rules):
    bench.add(Film(1, 7, Fraction(30000, 1001), ((0.513, 1.5), (2.2, 4.0))), "dog", "bell")
    bench.add(Film(2, 7, Fraction(15), ((2.25, 3.0), (5.1, 6.5))), "wash", "dry", kind="step")
    bench.add(Film(3, 8, events=((1.25, 4.0),)), "rain")
    bench.row("v3", 2.0, 3.0, "knock")
    short = {"conditioned": {"context_s": [5, 7]}}
    bench.build(rules=rules, categories=["conditioned"], settings=short)
    rows, found = {row["label"]: row for row in bench.rows}, set()
    for item in items_of(bench.latest):
        film, frames = bench.films[item["video_id"]], frames_of(item["clip"])
        names = {"anchor": item["question"].split('"')[1], "target": item["answer"]["answer"]}
        found.add((names["target"], item["relation"], names["anchor"]))
        spans = sorted(span_of(item, role) for role in names)
        assert_events_at(item, spans[: len(film.events)], film)
        for role, label in names.items():
            for time, edge in zip(span_of(item, role), ("start", "end"), strict=True):
                frame = min(frames, key=lambda frame: abs(frame.time - time))
                assert frame.number == film.number
                assert abs(frame.frame / film.rate - rows[label][edge]) <= 1 / film.rate
    assert found == {
        ("bell", "after", "dog"),
        ("dog", "before", "bell"),
        ("dry", "after", "wash"),
        ("wash", "before", "dry"),
        ("knock", "during", "rain"),
    }
    assert verify(bench.latest).problems == []


@pytest.mark.parametrize(("start", "items"), [(6.1, 1), (9.1, 1), (9.2, 0), (6.0, 0)])
def test_a_target_begins_within_reach_and_not_before_the_anchor_ends(bench, start, items):
    bench.row("v", 4, 6.1, "dog")
    bench.row("v", start, 11, "bell")
    assert len(asked(bench, "after")[0]) == items


@pytest.mark.parametrize(
    ("relation", "rows", "reason"),
    [
        ("after", [(13, 14, "Bark")], "same_class"),
        ("after", [(13, 14, "bell"), (14.5, 16, "door")], "two_answers"),
        ("after", [(13, 14, "bell"), (11, 16, "door")], "two_answers"),
        ("before", [(8.5, 9, "bell"), (5, 7.5, "door")], "two_answers"),
        ("during", [(10.5, 11, "bell"), (5, 17, "door")], "two_answers"),
        ("after", [(13, 20, "bell"), (17, 18, "dog")], "anchor_repeats"),
        ("after", [(14, 15, "bell"), (13, 12.5, "door")], "unreadable_neighbour"),
        ("after", [(13, 20, "bell"), (18, 17, "dog")], "unreadable_neighbour"),
        ("after", [(13, 14, "event")], "answer_in_question"),
    ],
)
def test_strict_rules_reject_the_doubts_that_paper_rules_keep(bench, relation, rows, reason):
    for row in ((10, 12.25, "dog"), *rows):
        bench.row("v", *row)
    items, reasons = asked(bench, relation)
    assert items == []
    assert reason in reasons
    assert asked(bench, relation, rules="paper")[0]


def test_a_sound_has_no_rival_in_what_is_only_seen(bench):
    bench.row("v", 10, 12.25, "dog", modality="audio")
    bench.row("v", 13, 14, "bell", modality="audio")
    bench.row("v", 13, 15, "door", modality="visual")
    found = {i["answer"]["answer"]: "on-screen" in i["question"] for i in asked(bench, "after")[0]}
    assert found == {"bell": False, "door": True}


def test_the_clip_stops_short_of_the_anchors_other_occurrences(bench):
    for number in range(20):
        steps = (5, 9.25, "dog"), (10, 11, "dog"), (12, 13, "bell"), (15, 40, "dog")
        add_steps(bench, f"v{number}", *steps)
    items = [item for item in asked(bench, "after")[0] if item["answer"]["answer"] == "bell"]
    assert len(items) == 20
    for item in items:
        timeline = item["timeline"]
        [scene] = [piece for piece in timeline["picture"] if piece["source"] == timeline["lead"]]
        assert 9.25 <= scene["start"] / 30 < (scene["start"] + scene["length"]) / 30 <= 15


def test_before_and_after_are_balanced_and_the_anchor_has_no_usual_place(bench):
    for number in range(150):
        bench.row(f"v{number}", 2.25, 4, f"first{number}")
        bench.row(f"v{number}", 5, 9, f"second{number}")
        if number % 3 == 0:
            # A second answer to "before the second", and none to "after the first".
            bench.row(f"v{number}", 1, 3, f"third{number}")
    forecast, items = planned(bench, categories=["conditioned"], splits={"test": 40})
    counts = Counter((item["split"], item["relation"]) for item in items)
    assert counts["test", "before"] == counts["test", "after"] == 20
    assert counts["train", "before"] == counts["train", "after"] > 50
    assert forecast.rejected["conditioned"]["unbalanced"]
    anchors = [span_of(item, "anchor") for item in items]
    assert best_constant_guess(anchors, [item["duration"] for item in items]) < 0.25


def test_a_frequent_answer_is_rare_in_test(bench):
    for number in range(200):
        bench.row(f"v{number}", 2.25, 6, f"first{number}")
        bench.row(f"v{number}", 3, 4, "speech" if number % 2 else f"second{number}")
    bench.row("lender", 30.25, 31, "kettle")
    _, items = planned(bench, categories=["conditioned"], splits={"test": 50})
    answers = Counter(item["answer"]["answer"] for item in items if item["split"] == "test")
    assert answers.total() == 50
    assert answers["speech"] <= 10


def test_a_step_with_a_slot_is_neither_anchor_nor_target(bench):
    add_steps(bench, "v", (1, 2, "wash"), (3, 4, "Opening something"))
    forecast, _ = planned(bench, rules="paper", categories=["conditioned"])
    assert forecast.rejected["conditioned"] == {"unfilled_slot": 2}


@pytest.mark.parametrize(
    ("answer", "relation", "reason"),
    [
        ((1, 2, 2, 3, "bell"), "after", None),
        ((1, 2, 2, 3, "bell"), "before", "wrong_geometry"),
        ((1, 3, 2, 4, "bell"), "after", "wrong_geometry"),
        ((1, 3, 2, 4, "bell"), "during", "wrong_geometry"),
        ((1, 2, 2, 3, ""), "after", "empty_answer"),
        ((8, 9, 10, 11, "bell"), "after", "span_in_filler"),
        ((1, 2, 2, 3, "Dog"), "after", "answer_in_question"),
        ((1, 9, 2, 3, "bell"), "during", "fills_clip"),
    ],
)
def test_checks(answer, relation, reason):
    assert fault_of("conditioned", Grounded(*answer), "And the dog?", relation=relation) == reason


def test_an_answer_moves_to_another_clock():
    moved = category_named("cat7").retimed(Grounded(1, 2, 3, 4, "bell"), lambda time: time + 3)
    assert moved == Grounded(4, 5, 6, 7, "bell")
