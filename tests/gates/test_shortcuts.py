"""Each shortcut is planted in items that have no other."""

import random
from fractions import Fraction

import av
import numpy as np
import pytest

from avforge.categories import CATEGORIES
from avforge.core.audit import AuditSettings
from avforge.core.grouping import Grouping
from avforge.scoring.significance import holm, p_above
from avforge.tasks.release.auditing import audit
from tests.gates.made import made, write_release


def shortcuts(folder, items, **fields):
    found = audit(write_release(folder, items, **fields))
    names = {each.baseline for each in found.findings if each.standing == "shortcut"}
    assert found.passed == (not names)
    return names


def answering(answer):
    return lambda item: setattr(item, "answer", answer(item))


def span(start, end):
    return [{"start": start, "end": end}]


def after_first_cut(item):
    item.answer = item.lengths[0] + 1.0


def in_longest_shot(item):
    longest = item.lengths.index(max(item.lengths))
    start = sum(item.lengths[:longest]) + 12
    item.answer = span(start, start + 2)


def follows_last_step(item):
    last = item.rng.randrange(12)
    item.observe([item.words(), item.words(), f"step{last}"])
    item.answer = {"action": f"next{last}"}


def wording_tells(item):
    item.question += {"yes": " really", "no": " perhaps"}[item.answer]


def longest_is_right(item):
    options = [item.words().replace("w", "word").translate(dict.fromkeys(range(48, 58), "x"))] * 4
    options["ABCD".index(item.answer)] += ", in detail"
    item.columns["options"] = options


def right_has_neighbour(item):
    right, other = ("ABCD".index(item.answer) + step for step in (0, item.rng.randint(1, 3)))
    starts = item.rng.sample(range(600, 3000, 120), 4)
    starts[other % 4] = starts[right] + item.rng.choice((-10, 10))
    item.columns["options"] = [f"{a // 60}:{a % 60:02}-{a // 60}:{a % 60 + 9:02}" for a in starts]


def same_procedure(item):
    parts = enumerate(("crack", "whisk", "fry"))
    third = item.duration / 3
    item.answer = [span(n * third, (n + 1) * third)[0] | {"label": label} for n, label in parts]


def target_ends_scene(item):
    item.answer |= {"target_start": item.scene[1] - 2.0, "target_end": item.scene[1]}


PLANTS = [
    ("onset", answering(lambda i: 20 + i.rng.uniform(-0.9, 0.9)), {"constant_time"}),
    ("onset", answering(lambda i: 0.6 * i.duration), {"relative_time"}),
    ("onset", answering(lambda i: i.duration - 30), {"relative_time"}),
    ("onset", after_first_cut, {"seam_time"}),
    ("onset", answering(lambda i: i.scene[0] + 3.0), {"scene_time"}),
    ("span", answering(lambda i: span(30, 33)), {"constant_time"}),
    ("span", in_longest_shot, {"seam_time"}),
    ("span", answering(lambda i: span(0, i.duration)), {"whole_clip"}),
    ("span", answering(lambda i: span(*i.scene)), {"whole_scene", "scene_time"}),
    ("chain", same_procedure, {"whole_clip", "relative_time"}),
    ("conditioned", target_ends_scene, {"scene_time"}),
    ("cross_modal", answering(lambda i: i.answer | span(30, 33)[0]), {"constant_time"}),
    ("next_step", follows_last_step, {"lookup"}),
    (
        "next_step",
        answering(lambda i: {"action": "stir"} if i.number % 3 else i.answer),
        {"majority"},
    ),
    ("sync", answering(lambda i: "no" if i.number % 5 else "yes"), {"majority"}),
    ("sync", wording_tells, {"lookup"}),
    ("long_audio", answering(lambda i: "C" if i.number % 2 else i.answer), {"majority"}),
    ("long_audio", longest_is_right, {"option_length"}),
    ("long_audio", right_has_neighbour, {"option_spacing"}),
]


@pytest.mark.parametrize(("category", "plant", "expected"), PLANTS)
def test_a_planted_shortcut_is_found(tmp_path, category, plant, expected):
    assert shortcuts(tmp_path, made(category, 320, plant=plant)) >= expected


def test_a_shortcut_that_only_held_out_items_have_is_found(tmp_path):
    plant = answering(lambda item: item.answer if item.split == "train" else 20.0)
    assert "constant_time" in shortcuts(tmp_path, made("onset", plant=plant))


@pytest.mark.parametrize("seed", range(20))
def test_clean_items_pass(tmp_path, seed):
    count = (8, 24, 60, 120)[seed % 4]
    items = [item for name in CATEGORIES.entries for item in made(name, count, seed)]
    found = audit(write_release(tmp_path, items))
    assert found.passed
    assert {each.category for each in found.findings} == CATEGORIES.entries.keys()


def test_many_items_of_few_groups_prove_nothing(tmp_path):
    items = made("onset", plant=answering(lambda item: 20.0))
    for item in items:
        item.video = item.split
    found = audit(write_release(tmp_path, items))
    constant = next(each for each in found.findings if each.baseline == "constant_time")
    assert (constant.score, constant.groups, constant.standing) == (1, 2, "unsure")


def test_a_lookup_learns_nothing_from_the_group_that_it_answers(tmp_path):
    def twins(item):
        item.observe([item.video])
        item.answer = {"action": f"after{item.video}"}

    found = audit(write_release(tmp_path, made("next_step", plant=twins)))
    assert {each.score for each in found.findings} == {0}


def test_accepted_and_advisory_shortcuts_are_noted(tmp_path):
    items = made("onset", plant=answering(lambda item: 0.6 * item.duration))
    items += made("next_step", plant=answering(lambda item: {"action": f"step {item.number}"}))
    settings = AuditSettings(accept=("onset/relative_time",))
    found = audit(write_release(tmp_path, items, audit=settings))
    noted = {(each.name, each.metric) for each in found.findings if each.standing == "noted"}
    assert found.passed
    assert noted >= {("onset/relative_time", "acc@1s"), ("next_step/majority", "token_f1")}


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda item: item.columns.update(group_id="v0"), "group"),
        (lambda item: item.columns.update(origin_id="v0"), "origin"),
        (lambda item: item.columns.update(media=made("span", 1)[0].row["media"]), "clip"),
        (lambda item: setattr(item, "lender", "v0"), "borrowed"),
        (lambda item: setattr(item, "lender", "filler-train"), "borrowed"),
    ],
)
def test_what_splits_share_is_found_across_categories(tmp_path, change, kind):
    items = made("span", 8) + made("onset", 8)
    change(items[-1])
    found = audit(write_release(tmp_path / "strict", items))
    assert [leak.kind for leak in found.leaks] == [kind]
    assert found.leaks[0].example.endswith("is in test and train")
    assert found.refused

    lenient = Grouping(**Grouping.presets["paper"])
    found = audit(write_release(tmp_path / "paper", items, grouping=lenient))
    assert (len(found.leaks), found.passed) == (1, kind != "group")


def write_clip(path, rng, cut=False, splice=False, title=None):
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as clip:
        clip.metadata.update({"title": title} if title else {})
        video = clip.add_stream("libx264", 10, {"preset": "ultrafast"}, width=32, height=32)
        audio = clip.add_stream("aac", 16_000, layout="mono")
        seam, grey = rng.integers(2, 8), rng.uniform(40, 100)
        for number in range(10):
            picture = rng.normal(grey + 90 * (cut and number >= seam), 4, (32, 32))
            frame = av.VideoFrame.from_ndarray(picture.astype(np.uint8), "gray")
            clip.mux(video.encode(frame.reformat(format="yuv420p")))
        times = np.arange(16_000) / 16_000
        pitch = rng.uniform(200, 400) * (1 + 5 * (splice & (times > rng.uniform(0.3, 0.7))))
        wave = (0.3 * np.sin(2 * np.pi * pitch * times)).astype(np.float32)
        sound = av.AudioFrame.from_ndarray(wave[np.newaxis], "flt", "mono")
        sound.sample_rate, sound.pts, sound.time_base = 16_000, 0, Fraction(1, 16_000)
        clip.mux([*audio.encode(sound), *audio.encode(None), *video.encode(None)])


@pytest.mark.parametrize(
    ("edits", "found", "blind"),
    [
        (lambda no, coin: {"title": no and "edited"}, {"metadata"}, {"sound_only", "picture_only"}),
        (lambda no, coin: {"splice": no}, {"sound_only"}, {"picture_only"}),
        (lambda no, coin: {"cut": no}, {"picture_only"}, {"sound_only"}),
        (
            lambda no, coin: {"cut": coin, "splice": coin != no},
            {"both_untimed"},
            {"sound_only", "picture_only"},
        ),
    ],
)
def test_what_tells_a_sync_label_without_timing_is_found(tmp_path, edits, found, blind):
    items, rng = made("sync", 128), np.random.default_rng(0)
    for item in items:
        item.answer = ("yes", "no")[no := item.number % 2]
        write_clip(tmp_path / item.row["media"], rng, **edits(bool(no), item.number % 16 < 8))
    names = shortcuts(tmp_path, items)
    assert names >= found
    assert not names & {*blind, "majority", "lookup"}


@pytest.mark.parametrize(("groups", "size"), [(3, 40), (10, 8), (60, 4), (300, 1)])
@pytest.mark.parametrize("alike", [0, 0.5, 1])
def test_a_score_at_its_ceiling_is_seldom_called_above_it(groups, size, alike):
    rng, names = random.Random(0), [str(n // size) for n in range(groups * size)]
    alarms = 0
    for _ in range(500):
        shared = {name: rng.random() < 0.3 for name in dict.fromkeys(names)}
        hits = [shared[name] if rng.random() < alike else rng.random() < 0.3 for name in names]
        alarms += p_above(np.array(hits, float), names, 0.3) <= 0.05
    assert alarms / 500 <= 0.075


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.02, 0.5], 0.05) == {1}
    assert holm([0.04, 0.01, 0.02], 0.05) == {0, 1, 2}
