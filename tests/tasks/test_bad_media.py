import json

import pytest

from avforge.core.errors import BuildError, InputError
from avforge.renderers.speech import onnx_weights
from avforge.tasks.release.verifying import verify
from tests.benches import MINE, items_of, rejections_of
from tests.selftiming import Film, ffmpeg


def test_bad_videos_and_rows_become_rejections_and_the_build_goes_on(bench):
    videos = bench.folder / "videos"
    odd = "-a b:c%d'[x]"
    bench.add(Film(1, 6, events=((4.25, 5),)), "bell {{ 7 * 7 }}", name=odd)
    whole = Film(2, 6).write(videos / "cut.mp4", "-movflags", "+faststart").read_bytes()
    (videos / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    whole = Film(2, 6).write(videos / "cutmkv.mkv").read_bytes()
    (videos / "cutmkv.mkv").write_bytes(whole[: len(whole) // 2])
    (videos / "empty.mp4").touch()
    (videos / "page.mp4").write_text("<html>Video unavailable</html>")
    Film(3, 6, sound="none").write(videos / "mute.mp4")
    ffmpeg("-f", "lavfi", "-i", "sine=d=6", videos / "radio.mp4")
    for name in ("cut", "cutmkv", "empty", "page", "mute", "radio", "gone"):
        bench.row(name, 4.25, 5, "door")
    bench.row(odd, "soon", 5, "door")

    bench.build(categories=["onset"])
    assert {each["video_id"]: each["reason"] for each in rejections_of(bench.latest)} == {
        "cut": "truncated",
        "cutmkv": "truncated",
        "empty": "empty_media",
        "page": "undecodable",
        "mute": "no_sound",
        "radio": "no_picture",
        "gone": "missing_media",
        odd: "unreadable_time",
    }
    [item] = items_of(bench.latest)
    assert "{{ 7 * 7 }}" in item["question"]
    assert b"bell" not in item["clip"].read_bytes()
    assert str(bench.folder) not in json.dumps(rejections_of(bench.latest))
    assert str(bench.folder) not in (bench.latest / "release.json").read_text()
    assert verify(bench.latest).problems == []


def test_a_file_that_is_longer_than_the_annotated_clip_gives_no_times(bench):
    Film(1, 14).write(bench.folder / "ave/AVE/abcdefghijk.mp4")
    (bench.folder / "ave/Annotations.txt").write_text("Bark&abcdefghijk&good&5&8\n")
    with pytest.raises(BuildError, match=r"uncut_media.*lasts 14\.0 s"):
        bench.build(sources=[{"dataset": "ave", "root": "ave"}], categories=["onset"])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("", "it has no rows"),
        ("v1,5,4,bell", "every row is bad, such as other.csv row 2"),
        ("gone,4,5,bell", "none of its videos can be used .1 missing_media"),
        ("v1,0,6,bell", "for onset: every candidate was rejected .1 onset_at_start"),
    ],
)
def test_a_source_that_yields_nothing_stops_the_build(bench, row, cause):
    bench.add(Film(1, 6, events=((4.25, 5),)), "bell")
    (bench.folder / "other.csv").write_text(f"video,start,end,label\n{row}\n")
    sources = [MINE, MINE | {"name": "other", "annotations": "other.csv"}]
    with pytest.raises(BuildError, match=f"the source other yields nothing.*{cause}"):
        bench.build(sources=sources, categories=["onset"])
    assert not bench.latest.exists()


def test_the_speech_model_can_come_from_a_folder(bench):

    bench.add(Film(1, 6, events=((4.25, 5),)), "bell")
    (bench.folder / "model").mkdir()
    with pytest.raises(InputError, match=r"holds neither model\.onnx"):
        bench.build(speech_model="model", categories=["onset"])
    (bench.folder / "model/model.onnx").symlink_to(onnx_weights(None))
    assert bench.build().counts == {"onset": {"train": 1}}
