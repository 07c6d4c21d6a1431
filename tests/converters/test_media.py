import unicodedata

import pytest

from avforge.core.errors import InputError
from tests.converters.samples import HEADER, by_id, converted, lay_out, table


def found(tmp_path, name, files):
    media = lay_out(tmp_path / "media", files)
    [source] = table(tmp_path, f"{HEADER}{name},1,2,x\n", media=media).sources
    return source.media and source.media.relative_to(media).as_posix()


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("a", ["deep/er/a.MOV", "a.jpg"], "deep/er/a.MOV"),
        ("a.mp4", ["a.mkv"], "a.mkv"),
        ("a.mp4", ["a.mkv", "a.mp4"], "a.mp4"),
        ("y/a.mp4", ["x/a.mp4", "y/a.mp4"], "y/a.mp4"),
        ("y/a.mp4", ["x/a.mp4"], None),
        ("clip_40.000", ["clip_40.000.mp4", "clip_40.mp4"], "clip_40.000.mp4"),
        ("A", ["a.mp4"], None),
        ("28", ["00028.mp4"], "00028.mp4"),
        ("28", ["00028.mp4", "28.mp4"], "28.mp4"),
        ("é", [unicodedata.normalize("NFD", "é.mp4")], unicodedata.normalize("NFD", "é.mp4")),
    ],
)
def test_a_row_finds_its_file(tmp_path, name, files, expected):
    assert found(tmp_path, name, {file: file for file in files}) == expected


def test_namesakes_are_an_error_unless_they_are_copies(tmp_path):
    assert found(tmp_path, "a", {"x/a.mp4": "same", "y/a.mp4": "same"}) == "x/a.mp4"
    with pytest.raises(InputError, match=r"\.media: two different files fit the video 'a'"):
        found(tmp_path, "a", {"y/a.mp4": "another"})


def test_lost_zeros_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match="row 2: the video 7 may be 007 or 07"):
        found(tmp_path, "7", {"07.mp4": "", "007.mp4": ""})


def test_a_bare_folder_gives_its_videos_and_none_from_a_workspace(tmp_path):
    names = ["a.mp4", "._a.mp4", ".git/b.mp4", "notes.txt", "work/.lock", "work/cache/c.mp4"]
    lay_out(tmp_path, dict.fromkeys([*names, "work/releases/v0001/media/d.mp4"], ""))
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "absent.mp4").symlink_to(tmp_path / "nowhere")
    conversion = converted("table", media=tmp_path)
    media = {name: source.media for name, source in by_id(conversion).items()}
    assert media == {"a": tmp_path / "a.mp4", "absent": None}
    assert conversion.from_folder


@pytest.mark.parametrize("dataset", ["table", "recordings"])
def test_a_name_that_no_release_could_hold_is_refused(tmp_path, dataset):
    lay_out(tmp_path, {"a.mp4": "", "caf\udce9.mp4": ""})
    with pytest.raises(InputError, match=r"caf\\xe9\.mp4' is not UTF-8"):
        converted(dataset, media=tmp_path)
