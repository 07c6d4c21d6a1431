import copy
import gc
import json
import os
import shutil
from collections import Counter
from dataclasses import replace

import pytest

from avforge.core.errors import BuildError, InputError
from avforge.core.item import Item
from avforge.core.workspace import Workspace
from avforge.renderers import render
from avforge.tasks.pipeline import making
from avforge.tasks.release.verifying import verify
from avforge.tasks.selection.roster import Roster
from tests.benches import MINE, Bench, items_of, rejections_of
from tests.selftiming import Film

SMALL = {"onset": {"context_s": [5, 6]}, "sync": {"clip_s": [4, 4], "region_s": [2, 2]}}


def add(bench, number):
    bench.add(Film(number, 6, events=((4.25, 5.0),)), f"class{number}")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("first") / "bench")
    for number in range(6):
        add(bench, number)
    bench.build(categories=["onset", "sync"], splits={"test": 0.34}, settings=SMALL)
    return bench


@pytest.fixture
def bench(first, tmp_path):
    """A built workspace, moved to another folder."""
    shutil.copytree(first.folder, tmp_path / "moved", symlinks=True)
    return replace(copy.deepcopy(first), folder=tmp_path / "moved")


def rows(release, category="*"):
    return {row["id"]: row | {"clip": None} for row in items_of(release, category)}


def versions(bench):
    return sorted(path.name for path in (bench.work / "releases").iterdir())


def test_a_second_build_renders_nothing_and_makes_no_version(bench):
    built = bench.build()
    assert (built.new, built.rendered, versions(bench)) == (False, 0, ["latest", "v0001"])


def test_without_the_cache_the_same_splits_and_bytes_come_back(bench):
    shutil.rmtree(bench.work / "cache")
    built = bench.build(run={"workers": 1})
    assert (built.new, built.rendered) == (False, len(items_of(bench.latest)))


def test_a_large_build_lets_go_of_each_category_before_it_renders_the_next(bench, monkeypatch):
    def counted(*arguments, render_anew=making.render_anew):
        kinds = Counter(
            each.split if type(each) is Item else type(each) for each in gc.get_objects()
        )
        held.append((kinds[Roster], kinds["train"]))
        return render_anew(*arguments)

    held = []
    monkeypatch.setattr(making, "_ENOUGH_CLIPS", 1)
    monkeypatch.setattr(making, "render_anew", counted)
    shutil.rmtree(bench.work / "cache/clips")
    gc.collect()
    assert not bench.build().new
    # The first call is for the test split.
    rosters, items = held[0]
    assert held[1:] == [(rosters, items), (rosters - 1, items)]


def test_a_new_renderer_version_renders_again(bench, monkeypatch):
    monkeypatch.setattr(render, "VERSION", render.VERSION + 1)
    assert bench.build().rendered == len(items_of(bench.latest))


def test_adding_a_video_changes_only_the_clips_that_use_it(bench):
    before = rows(bench.latest)
    add(bench, 6)
    built = bench.build()
    after = rows(bench.latest)
    changed = [row for key, row in after.items() if row != before.get(key)]
    assert all("mine/v6" in row["timeline"] for row in changed)
    assert built.rendered == len(changed) > 0
    assert {key: after[key]["split"] for key in before} == {
        k: r["split"] for k, r in before.items()
    }
    assert rows(bench.work / "releases/v0001") == before


def test_only_rebuilds_one_category_and_carries_the_other(bench):
    before = rows(bench.latest, "sync")
    edited = {"onset": {"context_s": [3, 3]}, "sync": {"clip_s": [5, 5]}}
    built = bench.build(only="cat1", settings=edited)
    assert built.rendered == len(items_of(bench.latest, "onset"))
    assert rows(bench.latest, "sync") == before
    methods = json.loads((bench.latest / "release.json").read_text())["methods"]
    assert methods["sync"]["settings"]["clip_s"] == [4, 4]
    assert verify(bench.latest).problems == []
    assert not bench.build(settings=edited | {"sync": SMALL["sync"]}, only="onset").rendered
    assert not bench.build().new


def test_only_refuses_to_carry_items_whose_video_or_split_has_changed(bench):
    splits = {item["split"]: item["video_id"] for item in items_of(bench.latest)}
    for row in bench.rows:
        row["origin_id"] = "same" if row["video"] in splits.values() else ""
    with pytest.raises(BuildError, match="in test, and its group is no longer there"):
        bench.build(only="onset")
    for row in bench.rows:
        row["origin_id"] = ""
    Film(9, 6).write(bench.folder / "videos/v0.mp4")
    with pytest.raises(BuildError, match="mine/v0, which has changed or is gone"):
        bench.build(only="onset")


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(b"")])
def test_lost_media_stops_the_build_until_it_is_accepted(bench, damage):
    damage(bench.folder / "videos/v2.mp4")
    for _ in range(2):
        with pytest.raises(BuildError, match=r"mine/v2 .*--accept-lost-media"):
            bench.build()
    assert bench.build(accept_lost=True).new
    assert [each["video_id"] for each in rejections_of(bench.latest) if not each["category"]] == [
        "v2"
    ]
    assert not bench.build().new


def test_damaged_cache_entries_are_made_again(bench):
    for path in [*bench.work.glob("cache/probe/*/*"), next(bench.work.glob("cache/clips/*/*.mp4"))]:
        path.chmod(0o644)
        path.write_bytes(path.read_bytes()[:20])
    built = bench.build()
    assert (built.new, built.rendered in (1, 4)) == (False, True)


@pytest.mark.parametrize(
    ("content", "message"), [("{", "is damaged"), ('{"format_version": 2}', "Upgrade avforge")]
)
def test_a_split_ledger_that_cannot_be_read_is_never_replaced(bench, content, message):
    (bench.work / "state/splits.json").write_text(content)
    with pytest.raises(InputError, match=message):
        bench.build()
    assert (bench.work / "state/splits.json").read_text() == content


def test_two_builds_cannot_share_a_workspace(bench):

    with Workspace(bench.work).claimed(), pytest.raises(BuildError, match="another build"):
        bench.build()


def test_a_release_names_a_local_checkpoint_without_its_folders(bench):
    models = {"writer": {"model": "/scratch/ana/Qwen3-8B/"}, "asr": {"model": "openai/whisper"}}
    release = bench.build(models=models).release
    for name in ("release.json", "README.md", "croissant.json"):
        text = (release / name).read_text().replace("\\", "")
        assert ("Qwen3-8B" in text, "openai/whisper" in text) == (True, True)
        assert "scratch/ana" not in text


def test_the_card_names_the_models_that_carried_items_were_made_with(bench):
    bench.build(models={"writer": {"model": "earlier"}})
    bench.build(only="onset", models={"writer": {"model": "later"}})
    card = (bench.latest / "README.md").read_text().replace("\\", "")
    assert "Models: later (writer), earlier (writer)." in card


def test_carried_items_take_their_sources_new_licence(bench):
    bench.build(only="onset", sources=[MINE | {"license": "CC BY-NC 4.0"}])
    assert {item["license"] for item in items_of(bench.latest, "sync")} == {"CC BY-NC 4.0"}
