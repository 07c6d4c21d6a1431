import json
from collections import Counter
from fractions import Fraction

import pytest

from avforge.tasks.release.verifying import verify
from tests.benches import MINE, Bench, items_of, rejections_of
from tests.paperwork import planned
from tests.selftiming import Film, beeps_in, flashes_in, frames_of, sound_of

FILMS = {
    "Dog": Film(1, 8, events=((0.62, 2.0),)),
    "Bark": Film(2, 8, Fraction(30000, 1001), ((2.513, 3.0), (5.0, 6.0)), 44_100),
    "door": Film(3, 8, Fraction(24), ((6.771, 7.9),)),
    "kettle": Film(4, 8, Fraction(15), ((4.05, 4.25),)),
}


@pytest.fixture(scope="module", params=["strict", "paper"])
def built(request, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("onset"))
    for label, film in FILMS.items():
        bench.add(film, label, label)
    bench.build(rules=request.param, categories=["onset"])
    return bench


def test_the_first_beep_and_flash_begin_at_the_answer(built):
    items = items_of(built.latest)
    assert len(items) == len(FILMS)
    for item in items:
        frame = 1 / built.films[item["video_id"]].rate
        assert beeps_in(sound_of(item["clip"]))[0][0] == pytest.approx(item["answer"], abs=0.003)
        assert -0.001 <= flashes_in(frames_of(item["clip"]))[0][0] - item["answer"] <= frame
    assert verify(built.latest).problems == []


def test_filler_shows_no_event_and_no_related_class(built):
    dogs, borrowed = {1, 2}, 0
    for item in items_of(built.latest):
        own = built.films[item["video_id"]].number
        filler = [frame for frame in frames_of(item["clip"]) if frame.number != own]
        borrowed += bool(filler)
        assert not any(frame.flash for frame in filler)
        assert own not in dogs or not dogs & {frame.number for frame in filler}
    assert borrowed == (4 if built.settings["rules"] == "strict" else 2)


def test_paper_rules_pad_only_early_onsets(bench):
    for number, start in enumerate((0.5, 2.95, 3.05, 7.25)):
        bench.row(f"v{number}", start, start + 1, f"class{number}")
    _, items = planned(bench, rules="paper", categories=["onset"])
    answers = {item["video_id"]: item["answer"] for item in items}
    assert answers == {"v0": 3.5, "v1": 5.95, "v2": 3.05, "v3": 7.25}


def test_no_constant_guess_does_well_although_every_source_onset_is_the_same(bench):
    for number in range(400):
        bench.row(f"v{number}", 2.25, 4.0, f"class{number}")
    _, items = planned(bench, categories=["onset"])
    for guess in (lambda g, item: g / 2, lambda g, item: item["duration"] * g / 60):
        hits = [sum(abs(i["answer"] - guess(g, i)) <= 1 for i in items) for g in range(60)]
        assert max(hits) / len(items) < 0.2
    pieces = Counter(len(item["timeline"]["picture"]) for item in items)
    assert min(pieces) >= 3


def test_a_whole_second_label_moves_to_its_attack_only_within_its_resolution(bench):
    for number, (label, true) in enumerate(((5, 5.37), (5, 4.62), (5, 3.9))):
        bench.add(Film(number, 9, events=((true, 8.0),)))
        bench.row(f"v{number}", label, 8, "beep")
    bench.build(rules="paper", categories=["onset"])
    found = {i["video_id"]: (i["answer"], i["answer_origin"]) for i in items_of(bench.latest)}
    assert found == {
        "v0": (pytest.approx(5.37, abs=0.01), "signal"),
        "v1": (pytest.approx(4.62, abs=0.01), "signal"),
        "v2": (5.0, "upstream"),
    }


def test_each_sense_has_its_own_first_time(bench):
    bench.row("v", 4.25, 9, "dog", modality="audio")
    bench.row("v", 6.25, 8, "Dog", modality="both")
    bench.row("v", 5.25, 7, "dog", modality="visual")
    _, items = planned(bench, rules="paper", categories=["onset"])
    assert sorted(item["answer"] for item in items) == [4.25, 5.25, 5.25]


@pytest.mark.parametrize(("category", "kept"), [("onset", {"b", "c", "d"}), ("span", {"c", "d"})])
def test_a_class_is_not_asked_where_a_kind_of_it_fits_as_well(bench, category, kept):
    kinds = {
        "a": (2, 3, "audio"),
        "b": (9, 10, "both"),
        "c": (6.5, 7, "audio"),
        "d": (2, 3, "visual"),
    }
    for video, (start, end, modality) in kinds.items():
        bench.row(video, 6.25, 7.25, "music", modality="audio")
        bench.row(video, start, end, "Piano music", modality=modality)
    settings = {category: {"random_context": False, "pad_within_s": 0}}
    forecast, items = planned(bench, categories=[category], settings=settings)
    assert {item["video_id"] for item in items if '"music"' in item["question"]} == kept
    assert forecast.rejected[category]["two_answers"] == len(kinds) - len(kept)


def test_filler_holds_no_class_that_another_table_gives_the_same_file(bench):
    bench.add(Film(1, 8, events=((1.25, 2.0),)), "bell")
    bench.add(Film(2, 8, events=((0.25, 1.0), (4.25, 6.0))), "door")
    (bench.folder / "bells.csv").write_text("video,start,end,label\nv2,4.25,6,bell\n")
    sources = [MINE, MINE | {"name": "bells", "annotations": "bells.csv"}]
    bench.build(categories=["onset"], sources=sources)
    assert [item["video_id"] for item in items_of(bench.latest) if "bell" in item["question"]] == [
        "v2"
    ]
    reasons = {(r["dataset"], r["video_id"]): r["reason"] for r in rejections_of(bench.latest)}
    assert reasons["mine", "v1"] == "no_context"


def test_what_cannot_be_asked_is_rejected_with_its_reason(bench):
    bench.add(Film(1, 8, events=((5.25, 6.0),)), "bell")
    bench.add(Film(2, 6, events=((0.1, 1.0),)), "bell", name="start")
    bench.add(Film(3, 6, events=((1.25, 2.0),)), "bell", name="early")
    bench.add(Film(4, 6, events=((4.25, 5.0),), sound="silence"), "bell", name="silent")
    bench.add(Film(5, 6, events=((7.25, 9.0),)), "bell", name="late")
    bench.add(Film(6, 6, events=((4.25, 5.0),)), "bell", name="doubt")
    bench.row("doubt", 3, 1, "bell")
    bench.build(categories=["onset"])
    reasons = {r["video_id"]: r["reason"] for r in rejections_of(bench.latest) if r["category"]}
    assert reasons == {
        "start": "onset_at_start",
        "early": "no_context",
        "silent": "silent",
        "late": "outside_media",
        "doubt": "unreadable_neighbour",
    }
    [alone] = items_of(bench.latest)
    assert len(json.loads(alone["timeline"])["picture"]) == 1
    assert beeps_in(sound_of(alone["clip"]))[0][0] == pytest.approx(alone["answer"], abs=0.003)


def test_filler_never_holds_real_speech(bench, shared):
    bench.add(Film(1, 8, events=((1.25, 2.0),)), "bell")
    bench.add(Film(2, 8, events=((7.25, 8.0),)), "door")
    talk = shared / "media/video/lrs3_C8zY0oAdQrs_00018.mp4"
    (bench.folder / "videos/talk.mp4").symlink_to(talk)
    bench.row("talk", 0.01, 0.02, "cut", modality="visual")
    bench.build(categories=["onset"])
    assert len(items := items_of(bench.latest)) == 2
    assert not any("mine/talk" in item["timeline"] for item in items)
