import random
from fractions import Fraction

import av
import numpy as np
import pytest

from avforge.core.clock import Span
from avforge.core.footage import Footage, MediaRef
from avforge.core.profile import Profile
from avforge.core.timeline import Piece, Timeline, frames_inside
from avforge.gates import check_clips
from avforge.renderers.probe import MediaFile, probe
from avforge.renderers.readback import read_back
from avforge.renderers.render import render
from tests.selftiming import Film, ffmpeg, frames_of, heard_at, sound_of

NTSC = Fraction(30000, 1001)


def footage_of(path):
    return Footage(MediaRef(path.name, "x"), probe(path))


def rendered(path, timeline, folder, **profile):
    library = {timeline.lead: MediaFile(path, footage_of(path))}
    (folder := folder / "clips").mkdir()
    clip = render([timeline], library, Profile(**profile), folder)[timeline]
    check_clips({timeline: read_back(clip)})
    return clip


def cuts(footage, seed, first=0):
    """The first usable frames, the last ones, and a stretch between, in a random order."""
    rng, last = random.Random(seed), footage.streams.picture.frames
    lengths = [rng.randint(12, 20) for _ in range(3)]
    starts = first, rng.randint(first, last - lengths[1]), last - lengths[2]
    return rng.sample([Piece(footage.ref, *each) for each in zip(starts, lengths, strict=True)], 3)


def assert_exact(clip, film, pieces, skipped=0):
    frames, sound = frames_of(clip, hidden=True), sound_of(clip)
    wanted = [skipped + frame for piece in pieces for frame in range(piece.start, piece.end)]
    assert [frame.frame for frame in frames] == wanted
    at = 0
    for piece in pieces:
        heard = heard_at(sound, (at + 3) / film.rate, film)
        assert heard == pytest.approx((skipped + piece.start + 3) / film.rate, abs=0.001)
        at += piece.length


@pytest.mark.parametrize(
    ("name", "film", "options"),
    [
        ("pyramid.mp4", Film(1, 6, NTSC, sample_rate=44_100), "-bf 5 -b-pyramid normal"),
        ("open.mp4", Film(2, 6), "-x264-params open-gop=1:scenecut=0 -bf 3"),
        ("fast.mov", Film(3, 4, 2 * NTSC), "-c:a pcm_s16le -ac 2"),
        ("deep.mp4", Film(4, 6), "-c:v libx265 -pix_fmt yuv420p10le -x265-params log-level=0"),
        ("stream.ts", Film(5, 6, NTSC), "-c:a s302m -ac 2 -strict -2 -output_ts_offset 100"),
        ("odd.mkv", Film(6, 6, NTSC), "-vf scale=161:97 -pix_fmt yuv444p -c:a flac"),
        ("web.mp4", Film(7, 6), "-c:v libvpx-vp9 -deadline realtime -c:a libopus"),
        ("wide.mp4", Film(8, 6, sample_rate=22_050), "-vf scale=80:96,setsar=2 -ac 6"),
    ],
)
def test_every_frame_and_sample_is_the_one_asked_for(tmp_path, name, film, options):
    path = film.write(tmp_path / name, *options.split())
    footage = footage_of(path)
    assert (footage.rate, footage.streams.picture.frames) == (
        film.rate,
        round(film.seconds * film.rate),
    )
    pieces = cuts(footage, film.number)
    clip = rendered(path, Timeline.of(footage, pieces), tmp_path)
    assert_exact(clip, film, pieces)
    assert (read_back(clip).width, read_back(clip).height) == (160, 96)


def test_second_zero_is_where_an_edit_list_starts(tmp_path):
    film, path = Film(1, 6), tmp_path / "trimmed.mp4"
    ffmpeg("-ss", 1, "-i", film.write(tmp_path / "whole.mp4"), "-c", "copy", path)
    pieces = cuts(footage := footage_of(path), 0)
    assert_exact(rendered(path, Timeline.of(footage, pieces), tmp_path), film, pieces, skipped=25)


def test_sound_that_starts_late_or_has_a_gap_keeps_its_place(tmp_path):
    film = Film(1, 6)
    kept = "aselect='between(t,1,2)+gt(t,3)'"
    footage = footage_of(
        path := film.write(tmp_path / "late.mkv", "-af", kept, "-c:a", "pcm_s16le")
    )
    timeline = Timeline.of(footage, [frames_inside(footage, Span(0, 6))])
    sound = sound_of(rendered(path, timeline, tmp_path))
    assert [heard_at(sound, time, film) for time in (1.5, 4)] == pytest.approx([1.5, 4], abs=0.001)
    assert not sound[: 48_000 // 2].any()


def test_a_variable_rate_holds_each_frame_until_the_next(tmp_path):
    film, dropped = Film(1, 6, Fraction(30)), range(50, 110)
    options = "-vf", "select='not(between(n,50,109))'", "-fps_mode", "vfr"
    footage = footage_of(path := film.write(tmp_path / "vfr.mp4", *options))
    pieces = [Piece(footage.ref, 40, 30), Piece(footage.ref, 100, 30)]
    frames = frames_of(rendered(path, Timeline.of(footage, pieces), tmp_path))
    wanted = [49 if n in dropped else n for piece in pieces for n in range(piece.start, piece.end)]
    assert [frame.frame for frame in frames] == wanted


def test_a_rotated_video_comes_out_upright_and_within_max_height(tmp_path):
    film = Film(1, 6)
    data = bytearray(
        film.write(path := tmp_path / "phone.mp4", "-vf", "transpose=cclock").read_bytes()
    )
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = b"".join(
        n.to_bytes(4, signed=True) for n in (0, 65536, 0, -65536, 0)
    )
    path.write_bytes(data)
    pieces = cuts(footage := footage_of(path), 0)
    clip = rendered(path, Timeline.of(footage, pieces), tmp_path, max_height=72)
    assert_exact(clip, film, pieces)
    assert (read_back(clip).width, read_back(clip).height) == (120, 72)


def thumbnails(path):
    """Upright, by PyAV alone."""
    with av.open(path) as container:
        for frame in container.decode(video=0):
            small = frame.reformat(32, 32, "gray", interpolation="AREA").to_ndarray()
            yield frame.time, np.rot90(small, round(frame.rotation / 90)).astype(float)


def test_every_real_video_renders_the_frames_that_it_shows(shared, tmp_path):
    paths = sorted(p for p in (shared / "media/video").iterdir() if p.suffix != ".csv")
    assert len(paths) >= 30
    for number, path in enumerate(paths):
        footage = footage_of(path)
        piece = frames_inside(footage, Span(0.6, 1.0))
        (folder := tmp_path / str(number)).mkdir()
        clip = rendered(path, Timeline.of(footage, [piece]), folder, max_height=96)
        start = footage.streams.origin + piece.span(footage.rate).start
        shown = None
        for time, picture in thumbnails(path):
            if time > start + 0.5 / footage.rate:
                break
            shown = picture
        assert np.abs(next(thumbnails(clip))[1] - shown).mean() < 4, path.name
