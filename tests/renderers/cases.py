"""Random encodings and timelines, and clips of real videos, for the tests of every reader."""

import random
from dataclasses import dataclass
from fractions import Fraction

import av
import pytest

from avforge.core.footage import Footage, MediaRef
from avforge.core.profile import Profile
from avforge.core.timeline import Piece, Timeline
from avforge.gates import check_clips
from avforge.renderers import h264
from avforge.renderers.probe import MediaFile, probe
from avforge.renderers.readback import read_back
from avforge.renderers.render import render_and_read
from tests.selftiming import RATE, Film, frames_of, heard_at, sound_of

NTSC = Fraction(30000, 1001)
RATES = Fraction(25), NTSC, 2 * NTSC
CLOSED = (
    "-x264-params bframes=5:b-adapt=0:b-pyramid=normal",
    "-x264-params bframes=3:b-adapt=0:b-pyramid=strict:ref=5:slices=3 -profile:v main",
    "-profile:v baseline",
    "-x264-params bframes=2:b-adapt=0:b-pyramid=none:repeat-headers=1:aud=1 -color_range tv",
    "-x264-params bframes=16:b-adapt=0 -vf setsar=1 -colorspace 1 -color_primaries 1 -color_trc 1",
)
OPEN = "-x264-params open-gop=1:bframes=3:b-adapt=0"


def media_file(path):
    return MediaFile(path, Footage(MediaRef(path.name, f"of {path.name}"), probe(path)))


def library_of(*files):
    return {file.footage.ref: file for file in files}


def rendered(timelines, library, folder, **profile):
    folder.mkdir(parents=True)
    return render_and_read(timelines, library, Profile(**profile), folder, shared=folder)


def random_piece(file, rng):
    """Its edges often lie on a keyframe, an end of the file, or a frame or two from one."""
    picture = file.footage.streams.picture
    marks = 0, picture.frames, *picture.keyframes

    def edge():
        near = rng.choice(marks) + rng.randint(-2, 2)
        return rng.choice([min(max(near, 0), picture.frames), rng.randint(0, picture.frames)])

    while (start := edge()) >= (end := edge()):
        pass
    return Piece(file.footage.ref, start, end - start)


@dataclass(frozen=True)
class Case:
    films: dict
    """By source."""
    library: dict
    timelines: list
    copyable: bool


def random_case(seed, folder):
    """Every encoding and rate comes up in turn. The last timeline borrows from a second film."""
    rng, rate = random.Random(seed), RATES[seed % 3]
    encoding = (*CLOSED, OPEN, OPEN)[seed % 7]
    film = Film(1, 4, rate, sample_rate=(44_100, 48_000)[seed // 2 % 2])
    # Over two seconds, 30 fps and 29.97 count the same frames.
    other = Film(2, 2, Fraction(round(rate)) if seed % 2 else rate)
    # Matroska keeps no record of AAC's priming.
    name, sound = rng.choice([("a.mp4", "aac"), ("a.mov", "aac"), ("a.mkv", "flac")])
    options = *encoding.split(), "-g", rng.randint(18, 45), "-sc_threshold", 0, "-c:a", sound
    lead = media_file(film.write(folder / name, *options))
    lender = media_file(
        other.write(folder / f"b{name}", *rng.choice([options, ("-vf", "scale=320:192")]))
    )

    def pieces(count):
        return [random_piece(lead, rng) for _ in range(count)]

    edits = [pieces(1), pieces(1), pieces(2), pieces(3), [random_piece(lender, rng), *pieces(1)]]
    return Case(
        {lead.footage.ref: film, lender.footage.ref: other},
        library_of(lead, lender),
        [Timeline.of(lead.footage, edit) for edit in edits],
        encoding != OPEN,
    )


def real_videos(shared):
    paths = sorted(path for path in (shared / "media/video").iterdir() if path.suffix != ".csv")
    assert len(paths) >= 30
    return paths


def across_a_keyframe(file):
    """Its second piece starts before the second keyframe, if there is one, and ends after it."""
    picture, ref = file.footage.streams.picture, file.footage.ref
    key = min((*picture.keyframes[1:2], 12)[0], picture.frames - 14)
    return Timeline.of(file.footage, [Piece(ref, 0, 6), Piece(ref, key - 5, 19)])


def planes_of(frame):
    return frame.to_ndarray(format="yuv420p").tobytes()


def in_order(path):
    with av.open(path) as container:
        return [planes_of(frame) for frame in container.decode(video=0)]


def after_seeks(path, numbers):
    with av.open(path) as container:
        video = container.streams.video[0]
        for number in numbers:
            stamp = round(number / video.average_rate / video.time_base)
            container.seek(stamp, stream=video)
            yield planes_of(next(frame for frame in container.decode(video) if frame.pts >= stamp))


def packets_of(path):
    with av.open(path, options={"ignore_editlist": "1"}) as container:
        return [(each.is_keyframe, bytes(each)) for each in container.demux(video=0) if each.size]


def copied(path):
    return [h264.set_id_of(data) != h264.OWN_SET_ID for _, data in packets_of(path)]


def assert_holds(clip, timeline, films):
    assert clip.facts.splice_failure is None
    check_clips({timeline: (facts := read_back(clip.path))})
    assert (facts.frames, facts.first_sample) == (clip.facts.frames, clip.facts.first_sample)
    assert clip.facts.samples == timeline.samples
    assert [(each.number, each.frame) for each in frames_of(clip.path, hidden=True)] == [
        (films[piece.source].number, frame)
        for piece in timeline.picture
        for frame in range(piece.start, piece.end)
    ]
    sound = sound_of(clip.path)
    for source, taken, placed in timeline.placements("sound"):
        if taken.length > 0.2:
            heard = heard_at(sound, placed.start + 0.05, films[source])
            assert heard == pytest.approx(taken.start + 0.05, abs=1.5 / RATE)
