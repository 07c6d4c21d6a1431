from fractions import Fraction

import numpy as np
import pytest

from avforge.categories import CATEGORIES, category_named
from avforge.core.clock import Span
from avforge.core.errors import Reject
from avforge.core.footage import Footage, MediaRef, Streams
from avforge.core.item import Draft
from avforge.core.timeline import Piece, Timeline
from avforge.gates import check_bundle
from avforge.tasks.release.verifying import verify
from tests.benches import items_of, rejections_of
from tests.paperwork import planned
from tests.selftiming import Film, beeps_in, flashes_in, frames_of, sound_of

_LEAD = Footage(MediaRef("lead", ""), Streams.nominal(10, Fraction(10)))
# Ten seconds of the scene, then two of filler.
CLIP = Timeline.of(_LEAD, [Piece(_LEAD.ref, 0, 100), Piece(MediaRef("filler", ""), 0, 20)])


def fault_of(category, answer, question="When?", **columns):
    try:
        draft = Draft(question, answer, "upstream", CLIP, columns)
        check_bundle(CATEGORIES.get(category), [draft], giveaways=True)
    except Reject as reject:
        return reject.reason
    return None


def assert_events_at(item, spans, film):
    """The clip's beeps and flashes are at these spans, and nowhere else."""
    assert np.array(beeps_in(sound_of(item["clip"]))) == pytest.approx(np.array(spans), abs=0.004)
    flashes = np.array(flashes_in(frames_of(item["clip"])))
    assert flashes == pytest.approx(np.array(spans), abs=1 / film.rate + 0.002)


def best_constant_guess(spans, durations):
    """The hit rate at an IoU of 0.5 of the best guess in seconds, or in tenths of the clip."""
    (starts, ends), durations = np.array(spans).T, np.array(durations)
    guesses = [(a, a + length) for a in range(0, 40, 2) for length in (2, 4, 6, 9, 13, 20, 30)]
    guesses += [(durations * a / 10, durations * b / 10) for b in range(11) for a in range(b)]
    return max(
        np.mean(
            np.minimum(ends, b) - np.maximum(starts, a)
            >= (np.maximum(ends, b) - np.minimum(starts, a)) / 2
        )
        for a, b in guesses
    )


@pytest.mark.parametrize("rules", ["strict", "paper"])
def test_every_beep_and_flash_is_in_the_answer_and_nothing_else(bench, rules):
    bench.add(Film(1, 8, Fraction(30000, 1001), ((0.513, 1.5), (4.0, 5.25)), 44_100), "Dog", "dog")
    bench.add(Film(2, 8, Fraction(15), ((6.171, 7.7),)), "take plate.", kind="step")
    bench.add(Film(3, 6, events=((2.25, 3.0),)), "Frying_(food)", modality="audio")
    bench.build(rules=rules, categories=["span"], settings={"span": {"context_s": [6, 9]}})
    items = {item["video_id"]: item for item in items_of(bench.latest)}
    assert items.keys() == bench.films.keys()
    for name, item in items.items():
        assert_events_at(item, [(s["start"], s["end"]) for s in item["answer"]], bench.films[name])
    assert '"take plate"' in items["v2"]["question"]
    assert '"frying food"' in items["v3"]["question"]
    assert verify(bench.latest).problems == []


def test_paper_rules_keep_the_source_and_pad_only_near_an_edge(bench):
    for number, (start, end) in enumerate(((0.5, 7.25), (1.25, 2.0), (3.25, 4.0))):
        bench.row(f"v{number}", start, end, f"class{number}")
    _, items = planned(bench, rules="paper", categories=["span"])
    found = {item["video_id"]: (item["answer"][0]["start"], item["duration"]) for item in items}
    assert found == {"v0": (3.5, pytest.approx(12.25, abs=0.04)), "v1": (1.25, 4), "v2": (3.25, 6)}


@pytest.mark.parametrize("length", [2, 25])
def test_no_constant_guess_does_well_although_every_source_span_is_the_same(bench, length):
    for number in range(200):
        bench.row(f"v{number}", length + 0.25, 2 * length, f"class{number}")
    _, items = planned(bench, categories=["span"])
    spans = [(item["answer"][0]["start"], item["answer"][0]["end"]) for item in items]
    assert len(spans) == 200
    assert best_constant_guess(spans, [item["duration"] for item in items]) < 0.35


def test_without_filler_a_scene_stands_alone_only_if_its_span_could_lie_anywhere(bench):
    for number in range(100):
        bench.row(f"v{number}", 30.25, 32, "bell rope")
        bench.row(f"v{number}", 60.25, 62, "bell tower")
    forecast, items = planned(bench, categories=["span"])
    assert forecast.rejected["span"]["no_context"] > 80
    # The second span ends 2 s before its source does. A few draws need no more than that.
    first = [item for item in items if "tower" not in item["question"]]
    places = [item["answer"][0]["start"] / item["duration"] for item in first]
    assert len(places) == 100
    assert min(np.histogram(places, 3, (0, 0.9))[0]) > 20


def test_two_classes_with_one_usual_phrase_are_asked_apart(bench):
    bench.row("v", 2.25, 3, "Violin_fiddle")
    bench.row("v", 4.25, 5, "violin")
    _, items = planned(bench, rules="paper", categories=["span"])
    found = {item["question"].split('"')[1]: item["answer"][0]["start"] for item in items}
    assert found == {"Violin fiddle": 2.25, "violin": 4.25}


def test_what_cannot_be_asked_is_rejected_with_its_reason(bench):
    bench.add(Film(1, 5, events=((0.25, 1.25), (2, 4))), "bell", "bell", name="long")
    bench.add(Film(2, 5, events=((2.25, 3),), sound="silence"), "bell", name="silent")
    bench.add(Film(3, 5, events=((6.25, 7),)), "bell", name="late")
    bench.add(Film(4, 5, events=((1.25, 2),)), "bell", name="doubt")
    bench.row("doubt", 4.5, 4, "Bell")
    bench.row("doubt", 3, 3.5, "Opening something", kind="step")
    bench.add(Film(5, 9, events=((4.25, 4.75),)), "bell", name="good")
    bench.build(categories=["span"])
    assert {(r["video_id"], r["reason"]) for r in rejections_of(bench.latest) if r["category"]} == {
        ("long", "fills_source"),
        ("silent", "silent"),
        ("late", "outside_media"),
        ("doubt", "unreadable_neighbour"),
        ("doubt", "unfilled_slot"),
    }
    [alone] = items_of(bench.latest)
    assert_events_at(alone, [tuple(alone["answer"][0].values())], bench.films["good"])


@pytest.mark.parametrize(
    ("spans", "reason"),
    [
        ([(1, 2), (3, 4)], None),
        ([], "empty_answer"),
        ([(1, 1)], "empty_span"),
        ([(9, 11)], "span_in_filler"),
        ([(3, 4), (1, 2)], "spans_out_of_order"),
        ([(0, 3), (4, 7)], "fills_clip"),
    ],
)
def test_checks(spans, reason):
    assert fault_of("span", tuple(Span(*span) for span in spans)) == reason


def test_an_answer_moves_to_another_clock():
    assert category_named("cat2").retimed((Span(1, 2),), lambda time: time + 3) == (Span(4, 5),)
