"""Spliced clips hold the same frames in every reader that researchers use."""

import os

import pytest

from avforge.gates import check_clips
from avforge.renderers.readback import read_back
from tests.renderers import readers
from tests.renderers.cases import (
    across_a_keyframe,
    after_seeks,
    assert_holds,
    in_order,
    library_of,
    media_file,
    random_case,
    real_videos,
    rendered,
)

SEEDS = range(7, 14)


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    paths = []
    for seed in SEEDS:
        case = random_case(seed, folder := tmp_path_factory.mktemp("case"))
        for timeline, clip in rendered(case.timelines, case.library, folder / "clips").items():
            assert_holds(clip, timeline, case.films)
            paths.append(clip.path)
    return paths


@pytest.fixture(scope="module")
def real(shared, tmp_path_factory):
    paths = []
    for file in map(media_file, real_videos(shared)):
        timeline, folder = across_a_keyframe(file), tmp_path_factory.mktemp("real")
        spliced = rendered([timeline], library_of(file), folder / "spliced")[timeline]
        # At the usual CRF, x264 lets a slow change lag by more than half a frame.
        faithful = {"splice": False, "crf": 1, "preset": "ultrafast"}
        whole = rendered([timeline], library_of(file), folder / "whole", **faithful)[timeline]
        assert spliced.facts.splice_failure is None, file.path
        check_clips({timeline: read_back(spliced.path)})
        # The whole encode picks its frames with ffmpeg's filters, and shares no code for that.
        ours, theirs = (readers.thumbnails(each.path) for each in (spliced, whole))
        readers.assert_shows(enumerate(ours), theirs)
        paths.append(spliced.path)
    return paths


@pytest.fixture(params=["made_up", "real"])
def clips(request):
    return request.getfixturevalue(request.param)


def test_pyav(clips):
    for path in clips:
        frames, numbers = in_order(path), readers.around_seams(path)
        assert list(after_seeks(path, numbers)) == [frames[number] for number in numbers], path


@pytest.mark.parametrize("program", ["ffmpeg", os.environ.get("NEWEST_FFMPEG")])
def test_ffmpeg(clips, program):
    if not program:
        pytest.skip("NEWEST_FFMPEG names no second ffmpeg")
    for path in clips:
        readers.assert_same_in_ffmpeg(program, path)


def test_opencv(clips):
    import cv2

    for path in clips:
        capture, frames = cv2.VideoCapture(str(path)), []
        while (frame := capture.read()[1]) is not None:
            frames.append(frame[..., ::-1])

        def sought(number, capture=capture):
            capture.set(cv2.CAP_PROP_POS_FRAMES, number)
            return capture.read()[1][..., ::-1]

        readers.assert_same_by_index(path, capture.get(cv2.CAP_PROP_FRAME_COUNT), frames, sought)


def test_decord(clips):
    decord = pytest.importorskip("decord", reason="it has wheels only for x86-64 Linux")
    for path in clips:
        reader = decord.VideoReader(str(path))
        frames = [reader.next().asnumpy() for _ in range(len(reader))]
        readers.assert_same_by_index(path, len(reader), frames, lambda n, r=reader: r[n].asnumpy())


def test_chromium(clips):
    with readers.chromium_page() as page:
        for path in clips:
            readers.assert_plays(page, path)
