"""What a build makes of verdicts, and what `diff` and `explain` then say."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest

from avforge.core.clock import Span
from avforge.core.errors import InputError, Reject
from avforge.core.footage import MediaRef
from avforge.core.item import Draft, Item
from avforge.core.journal import Journal
from avforge.core.timeline import Piece, Timeline
from avforge.core.verdict import Verdict
from avforge.review.artifacts import review_tables
from avforge.review.diff import Edit, diff
from avforge.review.trail import explain
from avforge.tasks.formats import export
from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project
from avforge.tasks.release.tables import item_of
from avforge.tasks.verdicts import Verdicts, posed, scene_of
from tests.benches import items_of, rejections_of
from tests.review.sittings import ACCEPT, INVALID, WRONG, desk_at, judge, shifted
from tests.selftiming import Film
from tests.toy import write_prompts

VIDEO = MediaRef("mine/v1", "abc")
CLIP = Timeline(VIDEO, Fraction(25), (Piece(VIDEO, 0, 250),), (Piece(VIDEO, 0, 480_000),))
DRAFT = Draft("When?", 4.0, "upstream", CLIP)
ITEM = Item("i", "onset", "train", "g", "b", "mine", "v1", "v1", "CC0", DRAFT, ())
FILLER = MediaRef("mine/v2", "xyz")
# Two seconds of filler, and then the video from its first second on.
RECUT = Timeline(
    VIDEO,
    Fraction(25),
    (Piece(FILLER, 0, 50), Piece(VIDEO, 25, 225)),
    (Piece(FILLER, 0, 96_000), Piece(VIDEO, 48_000, 432_000)),
)
SECRET_SEED = 10**19 - 1
STORED = (
    '{"format_version":1,"reviewer":"ana","time":"2027-01-04T12:00:00Z","release":"v0001",'
    '"item":"i","bundle":"b","category":"onset","dataset":"mine","split":"train",'
    '"posed":"77b16a9c378c9a032339883b","answer":"4.0","valid":true,"correct":false,'
    '"errors":["timing"],"notes":"","corrected":"5.0"}'
)


def outcome(*said, item=ITEM):
    """Each is a reviewer, the answer that they saw, and a verdict or their own answer."""
    verdicts = []
    for minute, (reviewer, seen, verdict) in enumerate(said):
        fields = verdict if isinstance(verdict, dict) else WRONG | {"corrected": str(verdict)}
        time = datetime(2027, 1, 4, tzinfo=UTC) + timedelta(minutes=minute)
        given = {"reviewer": reviewer, "answer": str(seen), "time": time, "posed": posed(ITEM)}
        given |= {"correct": None, "corrected": None, "errors": (), "scene": scene_of(ITEM)}
        given |= fields
        verdicts.append(Verdict.model_validate_json(STORED).model_copy(update=given))
    try:
        [settled] = Verdicts.among(reversed(verdicts)).applied((item,), giveaways=True)
    except Reject as reject:
        return reject.reason
    return settled.draft.answer


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ([("a", 4.0, ACCEPT)], 4.0),
        ([("a", 4.0, WRONG), ("b", 4.0, ACCEPT)], "rejected_in_review"),
        ([("a", 4.0, INVALID), ("b", 4.0, 5.0)], "rejected_in_review"),
        ([("a", 4.0, INVALID), ("a", 4.0, ACCEPT)], 4.0),
        ([("a", 4.0, INVALID), ("a", 4.0, {"valid": None})], 4.0),
        ([("a", 4.0, 5.0), ("b", 4.0, ACCEPT)], 5.0),
        ([("a", 4.0, 5.0), ("b", 4.0, 5.25)], 5.25),
        ([("a", 4.0, 5.0), ("b", 4.0, 7.0)], "disputed_in_review"),
        ([("a", 4.0, 5.0), ("b", 5.0, 7.0)], 7.0),
        ([("a", 4.0, 5.0), ("b", 5.0, INVALID)], "rejected_in_review"),
        ([("a", 4.0, 5.0), ("a", 5.0, 4.0)], 4.0),
        ([("a", 4.0, 11.0)], "outside_clip"),
        ([("a", 4.5, INVALID)], 4.0),
    ],
)
def test_the_gravest_standing_verdict_wins(said, expected):
    assert outcome(*said) == expected


RECUT_ONLY = {"timeline": RECUT, "answer": 5.0}
REWORDED = {"question": "When, then?"}
REPLACED = {"timeline": replace(CLIP, lead=MediaRef("mine/v1", "def"))} | REWORDED


@pytest.mark.parametrize(
    ("said", "change", "expected"),
    [
        ([("a", 4.0, WRONG)], RECUT_ONLY, "rejected_in_review"),
        ([("a", 4.0, WRONG)], RECUT_ONLY | {"answer": 5.02}, "rejected_in_review"),
        ([("a", 4.0, INVALID)], RECUT_ONLY | REWORDED, "rejected_in_review"),
        ([("a", 4.0, 5.0)], RECUT_ONLY, 6.0),
        ([("a", 4.0, 5.0), ("b", 5.0, 7.0)], RECUT_ONLY | REWORDED, 8.0),
        ([("a", 4.0, 0.5)], RECUT_ONLY, "onset_in_filler"),
        ([("a", 4.0, WRONG), ("a", 4.0, ACCEPT)], RECUT_ONLY, 5.0),
        ([("a", 4.0, WRONG)], RECUT_ONLY | {"answer": 4.0}, 4.0),
        ([("a", 4.0, WRONG)], REPLACED, 4.0),
        ([("a", 4.0, INVALID | {"errors": ("wording",)})], REWORDED, 4.0),
        ([("a", 4.0, INVALID | {"errors": ("wording",)})], RECUT_ONLY, "rejected_in_review"),
        ([("a", 4.0, INVALID | {"errors": ("media",)})], RECUT_ONLY, 5.0),
        ([("a", 4.0, INVALID | {"errors": ("media",)})], REWORDED, "rejected_in_review"),
        ([("a", 4.0, INVALID | {"errors": ("wording", "absent")})], REWORDED, "rejected_in_review"),
    ],
)
def test_a_fault_stands_until_what_was_at_fault_changes(said, change, expected):
    assert outcome(*said, item=replace(ITEM, draft=replace(DRAFT, **change))) == expected


def on_form(**change):
    item = replace(ITEM, draft=replace(DRAFT, **change))
    return {"posed": posed(item), "scene": scene_of(item)}


BAD_MEDIA = ("a", 4.0, INVALID | {"errors": ("media",)})
BAD_WORDING = ("a", 4.0, INVALID | {"errors": ("wording",)})
ON_RECUT, ON_REWORDED = on_form(**RECUT_ONLY), on_form(**REWORDED)


@pytest.mark.parametrize(
    ("said", "change", "expected"),
    [
        ([BAD_MEDIA, ("a", 5.0, ACCEPT | ON_RECUT)], {}, "rejected_in_review"),
        (
            [BAD_MEDIA, ("a", 5.0, WRONG | ON_RECUT | {"corrected": "6.0"})],
            {},
            "rejected_in_review",
        ),
        ([BAD_WORDING, ("a", 4.0, ACCEPT | ON_REWORDED)], RECUT_ONLY, "rejected_in_review"),
        ([("a", 4.0, WRONG), ("a", 5.0, ACCEPT | ON_RECUT)], RECUT_ONLY, 5.0),
        ([("a", 4.0, 4.04), ("a", 4.04, ACCEPT)], RECUT_ONLY, 5.04),
        ([("a", 4.0, 6.0), ("a", 5.0, WRONG | ON_RECUT | {"corrected": "8.0"})], REWORDED, 7.0),
    ],
)
def test_a_verdict_on_another_form_takes_no_fault_back(said, change, expected):
    assert outcome(*said, item=replace(ITEM, draft=replace(DRAFT, **change))) == expected


@pytest.mark.parametrize(("then", "now"), [("upstream", "model"), ("model", "upstream")])
def test_a_correction_is_not_given_to_a_question_that_a_model_may_have_changed(then, now):
    """It may now ask for what is heard, where the reviewer timed what is seen."""
    said = "a", 4.0, WRONG | {"corrected": "5.0"} | on_form(answer_origin=then)
    for change, expected in (REWORDED, "rejected_in_review"), (RECUT_ONLY, 6.0):
        item = replace(ITEM, draft=replace(DRAFT, answer_origin=now, **change))
        assert outcome(said, item=item) == expected


def test_an_approval_holds_only_for_the_question_and_clip_that_were_seen():
    correction = Verdict.model_validate_json(STORED).model_copy(update={"scene": scene_of(ITEM)})
    acceptance = correction.model_copy(update={"correct": True, "corrected": None})
    moved = replace(ITEM, split="test", trail=("new",))
    recut = replace(ITEM, draft=replace(DRAFT, **RECUT_ONLY))
    for given in (correction, acceptance):
        verdicts = Verdicts.among([given])
        settled = [verdicts.applied((item,), giveaways=True)[0] for item in (moved, recut)]
        assert [verdicts.approves(item) for item in settled] == [True, False]


def test_a_verdict_of_format_1_still_applies():
    verdicts = Verdicts.among([Verdict.parse(STORED.encode(), "stored")])
    [item] = verdicts.applied((ITEM,), giveaways=True)
    assert (item.draft.answer, item.draft.answer_origin) == (5.0, "human")
    assert verdicts.approves(item) and not verdicts.approves(ITEM)


def test_its_scene_still_finds_the_item_in_a_new_cut():
    scene = '{"question":"When?","fingerprint":"abc","offset_s":0.0,"answer_origin":"upstream"}'
    verdict = Verdict.parse(f'{STORED[:-1]},"scene":{scene}}}'.encode(), "stored")
    recut = replace(ITEM, draft=replace(DRAFT, **RECUT_ONLY))
    assert Verdicts.among([verdict]).applied((recut,), giveaways=True)[0].draft.answer == 6.0


def test_a_bundle_is_dropped_whole():
    verdict = Verdict.model_validate_json(STORED).model_copy(update={"corrected": None})
    with pytest.raises(Reject, match=r"a wrong answer in i \(timing\)"):
        Verdicts.among([verdict]).applied((replace(ITEM, id="sibling"), ITEM), giveaways=True)


def changes(old, new):
    found = diff(old, new).items.items()
    return {kind: sorted(change.id for change in each) for kind, each in found if each}


def in_train(bench, category="span"):
    return [item for item in items_of(bench.latest, category) if item["split"] == "train"]


def test_a_change_of_mind_counts_though_the_clock_has_gone_back(bench):
    [item, *_] = in_train(bench)
    judge(bench.latest, item, **INVALID)
    journal = Journal(bench.work / "state/verdicts", Verdict)
    journal.append(journal.read()[0].model_copy(update={"time": datetime(2999, 1, 1, tzinfo=UTC)}))
    judge(bench.latest, item, **ACCEPT)
    assert not bench.build().new


def test_verdicts_on_a_carried_category_wait_and_then_stay_applied(bench):
    old, (bad, off, *_) = bench.latest.resolve(), in_train(bench)
    judge(old, bad, "Zoë Private", **WRONG, notes="a secret")
    judge(old, off, "Zoë Private", **WRONG, answer=shifted(off, 0.25), notes="a secret")
    carried = bench.build(only="onset")
    assert (carried.new, carried.unapplied) == (False, {"span": 2})
    assert plan(load_project(bench.manifest())).rejected["span"]["rejected_in_review"] == 1

    built = bench.build()
    assert changes(old, built.release) == {"removed": [bad["id"]], "relabelled": [off["id"]]}
    assert (built.rendered, built.lapsed, bench.build().new) == (0, {}, False)
    published = str([items_of(built.release), rejections_of(built.release)])
    assert "Private" not in published and "secret" not in published
    assert bench.build(only="onset").unapplied == {}
    [trail] = explain(built.release, off["id"][:8])
    assert [(each.outcome, each.lapsed) for each in trail.verdicts] == [("corrected", False)]


def test_a_new_wording_lapses_a_complaint_about_the_wording_and_shows_in_the_diff(bench):
    old, [bad, *_] = bench.latest.resolve(), in_train(bench)
    judge(old, bad, **INVALID, errors=("wording",))
    prompts = write_prompts(bench.folder / "prompts", {"span/both": "Spans of {{ label }}?"})
    built = bench.build(only="span", prompts=prompts, settings={"onset": {"context_s": [7, 7]}})
    assert built.lapsed == {"span": 1}
    assert [row["id"] for row in desk_at(built.release, lapsed=True).sample("ana")] == [bad["id"]]
    found = diff(old, built.release)
    assert changes(old, built.release) == {"reworded": [i["id"] for i in items_of(old, "span")]}
    assert found.prompts["span/both"].endswith("\n+Spans of {{ label }}?")
    assert found.settings == [], "onset was carried over, and so was not made with its new setting"


def test_faults_outlast_new_context_and_new_words(bench):
    old, (bad, off, *_) = bench.latest.resolve(), in_train(bench)
    judge(old, bad, **WRONG)
    judge(old, off, **WRONG, answer=shifted(off, 0.25))
    prompts = write_prompts(bench.folder / "prompts", {"span/both": "Spans of {{ label }}?"})
    context = {"random_context": True, "context_s": [3, 3], "min_own_context_s": 0}
    built = bench.build(only="span", prompts=prompts, settings={"span": context})
    reasons = {row["id"]: row["reason"] for row in rejections_of(built.release)}
    assert (reasons[bad["bundle_id"]], built.lapsed) == ("rejected_in_review", {})
    [new] = [item for item in in_train(bench) if item["id"] == off["id"]]
    assert new["timeline"] != off["timeline"] and new["answer_origin"] == "human"

    def in_source(row):
        item = item_of(row | {"answer": json.dumps(row["answer"])})
        return item.draft.timeline.to_source("picture", item.draft.answer[0].start)[1]

    assert in_source(new) == pytest.approx(in_source(off) - 0.25, abs=0.002)
    [trail] = explain(built.release, off["id"])
    assert [(each.outcome, each.lapsed) for each in trail.verdicts] == [("corrected", False)]

    judge(old, bad, **ACCEPT)
    bench.build(only="span")
    assert bad["id"] in {item["id"] for item in in_train(bench)}


def test_the_diff_tells_new_items_renders_settings_and_moved_groups(bench):
    old = bench.latest.resolve()
    bench.add(Film(9, 7, events=((4.2, 5.2),)), "class9")
    (bench.work / "state/splits.json").unlink()
    new = bench.build(splits={}, render={"preset": "ultrafast", "max_height": 32}).release
    before, after = ({item["id"]: item for item in items_of(each)} for each in (old, new))
    held_out = [item for item in before.values() if item["split"] != "train"]
    assert changes(old, new) == {
        "added": sorted(after.keys() - before.keys()),
        "rerendered": sorted(before),
        "moved": [item["id"] for item in held_out],
    }
    found = diff(old, new)
    moved = {(edit.name, edit.old, edit.new) for edit in found.moved_groups}
    assert moved == {(f"mine/{item['video_id']}", item["split"], "train") for item in held_out}
    assert Edit("span.render.max_height", 720, 32) in found.settings
    assert diff(new, new).empty


def test_a_damaged_release_does_not_fail_the_build_that_replaces_it(bench):
    old = bench.latest.resolve()
    (old / "data/span/train.parquet").unlink()
    workspace = load_project(bench.manifest(seed=1)).workspace
    [(name, [row])] = review_tables(workspace, old, bench.build().release)
    assert (name, "is missing" in row["cannot compare"]) == ("diff", True)


def test_explain_finds_items_rejections_and_videos(bench):
    [item, *_] = in_train(bench)
    [trail] = explain(bench.latest, item["id"])
    assert [step.text for step in trail.steps] == item["trail"]
    assert (trail.status, trail.gates.split()[0]) == ("train", "passes")
    assert Span(trail.cuts[0].start, trail.cuts[0].end) == Span(0, item["duration"])
    assert explain(bench.latest, item["bundle_id"]) == [trail]
    assert {each.category for each in explain(bench.latest, item["video_id"])} == {"onset", "span"}
    spare = rejections_of(bench.latest)[0]
    assert explain(bench.latest, spare["id"])[0].facts["reason"] == "reserve"
    assert {each.facts["reason"] for each in explain(bench.latest, "reserve")} == {"reserve"}
    for spelling in ("mine/{}", "{}.mp4"):
        assert trail in explain(bench.latest, spelling.format(item["video_id"]))
    with pytest.raises(
        InputError, match="has no item, bundle, rejection, reason or video 'nothing'"
    ):
        explain(bench.latest, "nothing")


def test_withholding_test_hides_its_items_while_they_are_all_pending(bench, tmp_path):
    items = items_of(bench.build(seed=SECRET_SEED).release)
    judge(bench.latest, next(item for item in items if item["split"] == "train"), **ACCEPT)
    bench.build(approval=["onset", "span"], seed=SECRET_SEED)
    out = export(bench.latest, "release", tmp_path / "out", withhold_test=True).out
    assert rejections_of(out) == []
    assert "seed" not in json.loads((out / "release.json").read_text())["manifest"]


def test_test_is_not_withheld_behind_a_seed_that_could_be_guessed(bench, tmp_path):
    def withhold():
        return export(bench.latest, "release", tmp_path / "out", withhold_test=True)

    with pytest.raises(InputError, match="built with the seed 0") as refusal:
        withhold()
    assert not (tmp_path / "out").exists()
    offered = int(re.search(r"`seed: (\d+)`", str(refusal.value))[1])
    bench.build(seed=offered, only="span")
    with pytest.raises(InputError, match="built with the seed 0"):
        withhold()
    bench.build(seed=offered)
    assert withhold().items
