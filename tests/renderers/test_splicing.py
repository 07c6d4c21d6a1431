import gc
import random
import subprocess
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest

from avforge.core.errors import BuildError, InputError, Reject, explaining_io
from avforge.core.footage import Footage
from avforge.core.hashing import digest
from avforge.core.profile import InputProfile, Profile
from avforge.core.timeline import Piece, Timeline
from avforge.gates import check_clips
from avforge.renderers import h264, reading
from avforge.renderers.readback import read_back
from avforge.renderers.render import render
from tests.renderers import readers
from tests.renderers.cases import (
    CLOSED,
    NTSC,
    after_seeks,
    assert_holds,
    copied,
    in_order,
    library_of,
    media_file,
    packets_of,
    random_case,
    rendered,
)
from tests.selftiming import HEIGHT, WIDTH, Film, ffmpeg, frames_of

FILM = Film(1, 6, Fraction(30))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A keyframe every 40 frames, with B-frames between."""
    path = tmp_path_factory.mktemp("source") / "a.mp4"
    return media_file(FILM.write(path, *CLOSED[0].split(), "-sc_threshold", 0))


def cut(file, *ranges):
    return Timeline.of(file.footage, [Piece(file.footage.ref, a, b - a) for a, b in ranges])


@pytest.mark.parametrize("seed", range(7))
def test_random_timelines_of_random_encodings_are_exact(tmp_path, seed):
    case = random_case(seed, tmp_path)
    clips = rendered(case.timelines, case.library, tmp_path / "clips")
    for timeline, clip in clips.items():
        assert_holds(clip, timeline, case.films)
        frames = in_order(clip.path)
        numbers = random.Random(seed).sample(range(len(frames)), min(8, len(frames)))
        assert list(after_seeks(clip.path, numbers)) == [frames[number] for number in numbers]
    assert any(any(copied(clip.path)) for clip in clips.values()) == case.copyable


def test_a_clip_can_end_on_any_frame_and_holds_no_packet_past_it(source, tmp_path):
    timelines = [cut(source, (37, end)) for end in range(38, 54)]
    clips = rendered(timelines, library_of(source), tmp_path / "clips")
    for timeline, clip in clips.items():
        assert_holds(clip, timeline, {source.footage.ref: FILM})
        assert len(packets_of(clip.path)) == timeline.frames
    # Frames 41 to 45 lean on frame 46, and frames 47 to 51 on frame 52.
    assert [sum(copied(clip.path)) for clip in clips.values()] == [0] * 3 + [1] * 6 + [7] * 6 + [13]


def test_copied_frames_are_the_sources_own_with_no_other_unit(source, tmp_path):
    [clip] = rendered([cut(source, (0, 80))], library_of(source), tmp_path / "clips").values()
    assert in_order(clip.path) == in_order(source.path)[:80]
    assert b"x264" in source.path.read_bytes()
    assert not any(name in clip.path.read_bytes() for name in (b"x264", b"Lav"))


@pytest.mark.parametrize("max_height", [96, 72])
def test_a_clips_bytes_do_not_depend_on_what_is_rendered_with_it(source, tmp_path, max_height):
    timelines = [cut(source, each) for each in [(5, 9), (5, 100), (5, 27), (20, 170), (150, 180)]]

    def checksums(name, batch):
        clips = rendered(batch, library_of(source), tmp_path / name, max_height=max_height)
        return [clips[timeline].facts.sha256 for timeline in batch]

    alone = [checksums(str(number), [each])[0] for number, each in enumerate(timelines)]
    assert checksums("together", timelines) == alone
    assert checksums("backwards", timelines[::-1]) == alone[::-1]


@pytest.mark.parametrize("profile", [Profile(max_height=72), InputProfile()])
def test_overlapping_clips_decode_their_source_once(source, tmp_path, monkeypatch, profile):
    decoded, decode = [], reading._decoded

    def counting(*arguments):
        for number, frame in decode(*arguments):
            decoded.append(number)
            yield number, frame

    monkeypatch.setattr(reading, "_decoded", counting)
    timelines = [cut(source, (start, start + 100)) for start in (70, 3, 50, 21)]
    render(timelines, library_of(source), profile, tmp_path)
    assert decoded == sorted(set(decoded)) != []


@pytest.mark.parametrize(("options", "alike"), [(CLOSED[0], True), (CLOSED[1], False)])
def test_borrowed_footage_is_copied_if_it_is_encoded_alike(source, tmp_path, options, alike):
    film = Film(2, 3, FILM.rate)
    lender = media_file(film.write(tmp_path / "b.mp4", *options.split(), "-sc_threshold", 0))
    filler, scene = Piece(lender.footage.ref, 40, 13), Piece(source.footage.ref, 40, 40)
    timeline = Timeline.of(source.footage, [filler, scene, filler])
    [clip] = rendered([timeline], library_of(source, lender), tmp_path / "clips").values()
    assert_holds(clip, timeline, {source.footage.ref: FILM, lender.footage.ref: film})
    assert copied(clip.path) == [alike] * 13 + [True] * 40 + [alike] * 13


def test_ffmpeg_and_chromium_show_the_same_frames_across_seams(source, tmp_path):
    timeline = cut(source, (110, 124), (35, 50))
    [clip] = rendered([timeline], library_of(source), tmp_path / "clips").values()
    readers.assert_same_in_ffmpeg("ffmpeg", clip.path)
    with readers.chromium_page() as page:
        readers.assert_plays(page, clip.path)


def test_a_shared_run_that_is_cut_short_is_encoded_again(source, tmp_path):
    timeline, library = cut(source, (5, 100)), library_of(source)
    whole = render([timeline], library, Profile(), tmp_path)[timeline].read_bytes()
    runs = list(tmp_path.glob("*.run"))
    assert len(runs) > 1
    for number, run in enumerate(runs):
        run.write_bytes(run.read_bytes()[: 300 * number])
    assert render([timeline], library, Profile(), tmp_path)[timeline].read_bytes() == whole


@pytest.mark.parametrize(
    "options",
    [
        "-x264-params open-gop=1:bframes=3:b-adapt=0:scenecut=0",
        "-vf select='not(eq(n,30))' -fps_mode vfr",
        "-pix_fmt yuvj420p",
        "-pix_fmt yuv422p",
        "-flags +ildct",
        "-vf setsar=2",
        "-qp 0",
        "-r 120",
    ],
)
def test_what_cannot_be_copied_safely_is_transcoded(tmp_path, options):
    file = media_file(Film(1, 2, Fraction(30)).write(tmp_path / "a.mp4", *options.split()))
    assert file.footage.streams.picture.copying is None
    [clip] = rendered([cut(file, (0, 50))], library_of(file), tmp_path / "clips").values()
    assert (clip.facts.splice_failure, any(copied(clip.path))) == (None, False)


@pytest.mark.parametrize(
    ("options", "matrix"),
    [
        ("-colorspace bt709", None),
        ("-pix_fmt yuvj444p", None),
        ("-r 59.94 -pix_fmt yuv420p10le -colorspace bt2020nc", None),
        ("-vf select='mod(n,7)' -fps_mode vfr", None),
        *(("", each) for each in [(0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1), (-1, 0, 0, 1)]),
        ("", (0, 1, 1, 0)),
    ],
)
def test_a_spliced_clip_shows_what_one_encoded_whole_does(source, tmp_path, options, matrix):
    bars = "testsrc2=size=192x108:rate=25:duration=1.5"
    ffmpeg("-f", "lavfi", "-i", bars, *options.split(), path := tmp_path / "b.mp4")
    if matrix:
        data = bytearray(path.read_bytes())
        a, b, c, d = (65536 * each for each in matrix)
        at = data.index(b"tkhd") + 44
        data[at : at + 20] = b"".join(n.to_bytes(4, signed=True) for n in (a, b, 0, c, d))
        path.write_bytes(data)
    lender = media_file(path)
    timeline = Timeline.of(source.footage, [Piece(lender.footage.ref, 11, 30)])

    def frames(splice):
        folder, library = tmp_path / str(splice), library_of(source, lender)
        [clip] = rendered([timeline], library, folder, splice=splice, crf=1).values()
        assert clip.facts.splice_failure is None
        return np.array([np.frombuffer(each, np.uint8) for each in in_order(clip.path)], float)

    luma, chroma = np.hsplit(np.abs(frames(True) - frames(False)), [WIDTH * HEIGHT])
    assert luma.mean(axis=1).max() < 1
    # Versions of ffmpeg differ in where they take subsampled colour from.
    assert chroma.mean(axis=1).max() < 4


@pytest.mark.parametrize(("fps", "frames"), [(2, 100), (2, 7), (0.7, 131), (29, 21)])
def test_model_inputs_show_the_same_frames_on_both_paths(tmp_path, fps, frames):
    file = media_file(Film(1, 5, NTSC).write(tmp_path / "a.mp4"))
    timeline, shown = cut(file, (9, 9 + frames)), []
    for splice in (True, False):
        (folder := tmp_path / str(splice)).mkdir()
        profile = InputProfile(fps=fps, splice=splice)
        shown.append(frames_of(render([timeline], library_of(file), profile, folder)[timeline]))
    assert shown[0] == shown[1]


def test_damage_fails_only_the_clips_that_reach_it(source, tmp_path):
    data = bytearray(source.path.read_bytes())
    at = data.index(packets_of(source.path)[100][1])
    data[at + 6 : at + 16] = bytes(10)
    (path := tmp_path / "a.mp4").write_bytes(data)
    file = media_file(path)
    timelines = [cut(file, (3, 60)), cut(file, (70, 130)), cut(file, (135, 170))]
    for max_height in (96, 72):
        clips = rendered(
            timelines, library_of(file), tmp_path / str(max_height), max_height=max_height
        )
        before, reaching, after = (clips[timeline] for timeline in timelines)
        assert reaching.reason == "undecodable"
        assert (before.facts.splice_failure, after.facts.splice_failure) == (None, None)


def test_the_quick_check_sees_hidden_frames_and_a_broken_seam(source, tmp_path):
    timeline = cut(source, (30, 100))
    [clip] = rendered([timeline], library_of(source), tmp_path / "clips").values()
    ffmpeg("-ss", 1, "-i", source.path, "-c", "copy", trimmed := tmp_path / "trimmed.mp4")
    with pytest.raises(Reject, match="hidden_frames"):
        check_clips({cut(source, (30, 180)): read_back(trimmed, deep=False)})

    data = bytearray(clip.path.read_bytes())
    at = data.index(packets_of(clip.path)[10][1])
    data[at + 12 : at + 40] = random.Random(0).randbytes(28)
    clip.path.write_bytes(data)
    with pytest.raises(Reject, match="undecodable"):
        read_back(clip.path, deep=False)


def test_rendering_leaves_no_decoder_to_the_cycle_collector(source, tmp_path):
    """A build collects rarely, and a decoder holds tens of megabytes."""
    gc.collect()
    gc.disable()
    try:
        rendered([cut(source, (5, 100))], library_of(source), tmp_path / "clips")
        heavy = av.VideoFrame | av.VideoCodecContext | av.filter.Graph | reading.Projector
        assert not [each for each in gc.get_objects() if issubclass(type(each), heavy)]
    finally:
        gc.enable()


def test_a_source_that_is_not_what_it_was_measured_to_be_is_encoded_whole(source, tmp_path):
    streams = source.footage.streams
    picture = replace(streams.picture, copying=replace(streams.picture.copying, reorder=0))
    file = replace(source, footage=Footage(source.footage.ref, replace(streams, picture=picture)))
    [clip] = rendered([cut(file, (30, 100))], library_of(file), tmp_path / "clips").values()
    assert "make no MP4" in clip.facts.splice_failure
    assert [each.frame for each in frames_of(clip.path)] == list(range(30, 100))


def test_a_full_disk_is_no_fault_of_the_source(source, tmp_path):
    timeline = cut(source, (30, 100))
    (tmp_path / f"{digest(timeline)}.mp4").symlink_to("/dev/full")
    with pytest.raises(BuildError, match="the disk is full"), explaining_io():
        render([timeline], library_of(source), Profile(), tmp_path)


def test_nvenc_is_refused_where_it_is_absent(source, tmp_path):
    trial = "-f", "lavfi", "-i", "color=d=0.1", "-c:v", "h264_nvenc", "-f", "null", "-"
    if subprocess.run(["ffmpeg", "-nostdin", *trial], capture_output=True).returncode == 0:
        pytest.skip("this machine has NVENC")
    with pytest.raises(InputError, match="`encoder: nvenc` needs an NVIDIA GPU"):
        rendered([cut(source, (0, 9))], library_of(source), tmp_path / "clips", encoder="nvenc")


def test_a_spliced_clip_is_copied_from_when_it_is_cut_again(source, tmp_path):
    [first] = rendered([cut(source, (10, 171))], library_of(source), tmp_path / "one").values()
    file = media_file(first.path)
    [clip] = rendered([cut(file, (5, 161))], library_of(file), tmp_path / "two").values()
    assert clip.facts.splice_failure is None
    assert [each.frame for each in frames_of(clip.path, hidden=True)] == list(range(15, 171))
    ids = [h264.set_id_of(data) for _, data in packets_of(clip.path)]
    assert (ids[0], ids.count(0) > 100) == (h264.OWN_SET_ID + 1, True)
    frames, numbers = in_order(clip.path), [150, 3, 60, 24, 26]
    assert list(after_seeks(clip.path, numbers)) == [frames[number] for number in numbers]


@pytest.mark.parametrize(("own", "borrowed"), [(Fraction(30), NTSC), (NTSC, Fraction(30))])
def test_footage_at_a_near_rate_is_copied_unless_a_frame_is_dropped_or_repeated(
    tmp_path, own, borrowed
):
    options = "-sc_threshold", 0, "-g", 20, "-bf", 0
    lead = media_file(Film(1, 1, own).write(tmp_path / "a.mp4", *options))
    lender = media_file(Film(2, 22, borrowed).write(tmp_path / "b.mp4", *options))
    keyframe = round(600 * own / borrowed)
    # The two counts part at frame 500.
    starts = {40: 0, 35: 5, 485: 30, keyframe: 0, keyframe - 3: 3}
    timelines = [Timeline.of(lead.footage, [Piece(lender.footage.ref, n, 30)]) for n in starts]
    library = library_of(lead, lender)
    spliced = rendered(timelines, library, tmp_path / "spliced")
    whole = rendered(timelines, library, tmp_path / "whole", splice=False)
    for timeline, encoded in zip(timelines, starts.values(), strict=True):
        path = spliced[timeline].path
        assert spliced[timeline].facts.splice_failure is None
        assert frames_of(path, hidden=True) == frames_of(whole[timeline].path)
        assert copied(path) == [False] * encoded + [True] * (30 - encoded)
        with av.open(path) as container:
            assert container.streams.video[0].guessed_rate == own
