"""A release from real videos, with the annotations that their datasets give them."""

import pytest

from avforge.tasks.release.verifying import verify
from tests.benches import items_of

ANNOTATED = {
    "ave": ["-en7GAdXAQk.mp4"],
    "llp": ["6aV6c8mY0lg.mp4"],
    "ov_avebench": ["6aV6c8mY0lg.mp4", "KlsG1EnBEjc_000361.mp4", "M1pPtg6a_g8_000230.mp4"],
    "music_avqa": ["00003491.mp4"],
}


@pytest.mark.parametrize("rules", ["strict", "paper"])
def test_real_annotations_over_real_videos_give_a_release_that_verifies(bench, shared, rules):
    sources = []
    for dataset, names in ANNOTATED.items():
        (media := bench.folder / dataset).mkdir(parents=True)
        for name in names:
            (media / f"{name[:-4][:11]}.mp4").symlink_to(shared / "media/video" / name)
        root = shared / "upstream" / dataset
        sources.append({"dataset": dataset, "root": str(root), "media": dataset})
    bench.build(sources=sources, rules=rules, render={"max_height": 96}, splits={"test": 0.3})
    assert verify(bench.latest).problems == []

    items = items_of(bench.latest)
    assert {item["dataset"] for item in items} == ANNOTATED.keys()
    twins = {item["group_id"] for item in items if item["video_id"] == "6aV6c8mY0lg"}
    assert len(twins) == (1 if rules == "strict" else 2)
