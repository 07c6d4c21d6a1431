import random
from collections import Counter, defaultdict

import pytest

from avforge.core.errors import BuildError
from avforge.tasks.pipeline.planning import plan
from avforge.tasks.project import load_project
from tests.benches import MINE, items_of
from tests.paperwork import planned
from tests.selftiming import Film

QUICK = {"categories": ["next_step"], "settings": {"next_step": {"context_s": 0}}}


def add_events(bench, count, first=0, **columns):
    for number in range(first, first + count):
        bench.row(f"v{number}", 1.5 + number % 7, 9.5, f"class{number}", **columns)


def add_task(bench, number, film=None, **columns):
    """A video with one cheap next_step item."""
    bench.add(film or Film(number, 2), name=f"v{number}")
    for step in range(4):
        bench.row(
            f"v{number}", step / 2, step / 2 + 0.3, f"s{number}x{step}", kind="step", **columns
        )


def splits_of(bench):
    return {item["video_id"]: item["split"] for item in items_of(bench.latest)}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rules", ["strict", "paper"])
def test_whole_numbers_are_met_exactly_and_nothing_crosses_splits(bench, seed, rules):
    rng, origins = random.Random(seed), {}
    for number in range(150):
        origins[f"mine/v{number}"] = origin = f"o{rng.randrange(90)}"
        for event in range(rng.randint(1, 3)):
            bench.row(f"v{number}", rng.uniform(0, 9), 10, f"c{number}x{event}", origin_id=origin)
    sizes = {"validation": 4 * rng.randint(1, 8), "test": 4 * rng.randint(1, 12)}
    forecast, items = planned(
        bench, seed=seed, rules=rules, splits=sizes, categories=["onset", "sync"]
    )

    for counts in forecast.counts.values():
        assert counts.items() > sizes.items()
    seen = defaultdict(set)
    for item in items:
        pieces = item["timeline"]["picture"] + item["timeline"]["sound"]
        used = {origins[piece["source"]["id"]] for piece in pieces}
        for name in used if rules == "strict" else [item["video_id"]]:
            seen[name].add(item["split"])
    assert {len(splits) for splits in seen.values()} == {1}


def test_shares_are_met_in_each_category(bench):
    add_events(bench, 100)
    for number in range(100, 500):
        bench.row(f"v{number}", 0, 9.5, f"class{number}")
    splits = {"validation": 0.1, "test": 0.2}
    forecast, _ = planned(bench, splits=splits, categories=["onset", "sync"])
    assert forecast.counts == {
        "onset": {"train": 70, "validation": 10, "test": 20},
        "sync": {"train": 1400, "validation": 200, "test": 400},
    }


def test_held_out_splits_are_even_over_datasets_and_keep_spares_out_of_train(bench):
    add_events(bench, 300)
    bench.folder.mkdir()
    rows = "".join(f"w{number},{1.5 + number % 7},9,kind{number}\n" for number in range(60))
    (bench.folder / "small.csv").write_text(f"video,start,end,label\n{rows}")
    sources = [MINE, MINE | {"name": "small", "annotations": "small.csv"}]
    forecast, items = planned(bench, sources=sources, splits={"test": 40}, categories=["onset"])
    assert Counter(i["dataset"] for i in items if i["split"] == "test") == {"mine": 20, "small": 20}
    assert forecast.rejected["onset"] == {"reserve": 8}
    assert forecast.counts["onset"]["train"] == 360 - 48
    assert len(forecast.videos_needed) == 360


@pytest.mark.parametrize(
    ("caps", "expected"),
    [
        ({"per_category": 50}, {"train": 40, "test": 10}),
        ({"per_source": {"cat1": 30}}, {"train": 24, "test": 6}),
        ({"per_video": 1}, {"train": 40, "test": 10}),
    ],
)
def test_caps(bench, caps, expected):
    for number in range(150):
        bench.row(f"v{number // 3}", 5.5, 9.5, f"class{number}")
    forecast, _ = planned(bench, caps=caps, splits={"test": 0.2}, categories=["onset"])
    assert forecast.counts["onset"] == expected


@pytest.mark.parametrize(
    ("splits", "category", "cause"),
    [
        ({"test": 21}, "onset", "they need 21 items, and there are 20"),
        ({"test": 10}, "sync", "sets of 4, and splits.test is 10"),
    ],
)
def test_a_plan_names_a_size_that_cannot_be_met(bench, splits, category, cause):
    add_events(bench, 20)
    forecast, _ = planned(bench, splits=splits, categories=[category])
    assert cause in forecast.shortfalls[category]


def test_one_group_cannot_fill_two_splits(bench):
    add_events(bench, 20, origin_id="one")
    forecast, _ = planned(bench, splits={"test": 4, "validation": 4}, categories=["sync"])
    assert "whole groups give it 0" in forecast.shortfalls["sync"]


def test_a_large_plan_samples_train_and_still_counts_it(bench):

    add_events(bench, 1500)
    whole, _ = planned(bench, splits={"test": 100}, categories=["onset"])
    sampled = plan(load_project(bench.manifest()))
    assert (sampled.counts, sampled.clips) == (whole.counts, whole.clips)
    assert sampled.hours == pytest.approx(whole.hours, rel=0.05)


def test_released_groups_stay_put_and_a_later_loss_is_refilled_from_the_spares(bench):
    for number in range(6):
        add_task(bench, number)
    bench.build(splits={"test": 2, "reserve": 0.5}, **QUICK)
    before = splits_of(bench)
    assert Counter(before.values()) == {"test": 2, "train": 3}

    with pytest.raises(BuildError, match="3 more candidates are in groups already released"):
        bench.build(splits={"test": 4})
    lost = next(video for video, split in before.items() if split == "test")
    bench.rows = [row for row in bench.rows if row["video"] != lost]
    bench.build(splits={"test": 2}, seed=7)
    after = splits_of(bench)
    [spare] = after.keys() - before.keys()
    assert after == {v: split for v, split in before.items() if v != lost} | {spare: "test"}


def test_groups_that_turn_out_to_be_one_leave_the_held_out_splits(bench):
    for number in range(4):
        add_task(bench, number)
    bench.build(splits={"test": 0.5, "validation": 0.25}, **QUICK)
    before = splits_of(bench)
    twins = [
        next(v for v, split in before.items() if split == each) for each in ("test", "validation")
    ]
    for row in bench.rows:
        row["origin_id"] = "same" if row["video"] in twins else ""
    bench.build()
    assert splits_of(bench) == before | dict.fromkeys(twins, "train")


def test_identical_files_are_one_group_under_strict_rules(bench):
    for number in range(4):
        add_task(bench, number, Film(number // 2, 2))
    bench.build(splits={"test": 0.5}, **QUICK)
    groups = {item["video_id"]: item["group_id"] for item in items_of(bench.latest)}
    assert groups["v0"] == groups["v1"] != groups["v2"] == groups["v3"]


def test_a_clip_that_fails_to_render_is_replaced_and_the_next_build_agrees(bench):
    for number in range(5):
        add_task(bench, number)
    _, items = planned(bench, splits={"test": 2, "reserve": 0}, **QUICK)
    broken = next(item["video_id"] for item in items if item["split"] == "test")
    Film(9, 2).write(bench.folder / f"videos/{broken}.mp4", "-bsf:v", "noise=amount='20*gt(n,3)'")
    built = bench.build()
    assert built.counts["next_step"] == {"train": 2, "test": 2}
    assert built.rejected["next_step"] == {"undecodable": 1}
    again = bench.build()
    assert (again.new, again.rendered) == (False, 0)
