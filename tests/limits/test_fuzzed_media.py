"""Damaged media is measured or rejected. It never stops a build."""

import errno
from contextlib import contextmanager, suppress
from fractions import Fraction

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avforge.core.errors import Outage, Reject
from avforge.core.limits import MEDIA_SECONDS
from avforge.renderers import h264
from avforge.renderers.flac import read_flac
from avforge.renderers.probe import glance, opened, probe
from avforge.renderers.recordings import probe_recording
from tests.limits.mutations import spliced
from tests.limits.test_fuzzed_inputs import briefly
from tests.selftiming import ffmpeg

SOUND = "-f", "lavfi", "-i", "sine=d=0.2:r=8000"
PICTURE = "-f", "lavfi", "-i", "color=s=32x32:d=0.2"
# The encoder's note on itself would be half of the file.
UNSIGNED = "-bsf:v", "filter_units=remove_types=6"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    for name in ("a.mp4", "a.mkv"):
        ffmpeg(*PICTURE, *SOUND, *UNSIGNED, "-c:a", "aac", "-b:a", "8k", folder / name)
    ffmpeg(*SOUND, "-metadata_header_padding", 0, folder / "a.flac")
    return folder


@contextmanager
def rejecting():
    """A count in a header that no memory would hold looks like a machine that has too little."""
    try:
        with suppress(Reject):
            yield
    except Outage as outage:
        assert "Cannot allocate memory" in str(outage)


def damaged_copy(file, data):
    copy = file.with_stem("damaged")
    copy.write_bytes(data.draw(spliced(file.read_bytes(), ("\0\0\0\0", "\0", "\x7f", "\1"))))
    return copy


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@briefly
@given(data=st.data())
def test_a_video(samples, name, data):
    file = damaged_copy(samples / name, data)
    with rejecting():
        assert glance(file)[1] > 0
        picture = probe(file).picture
        assert 0 < picture.frames / picture.rate <= MEDIA_SECONDS.most + 1
        assert picture.width > 0 and picture.height > 0
    with rejecting():
        assert probe_recording(file).sound.span.end > 0


def test_a_picture_that_is_shown_with_no_size_is_rejected(samples):
    content, file = (samples / "a.mp4").read_bytes(), samples / "flat.mp4"
    matrix, aspect = content.index(b"tkhd") + 44, content.index(b"pasp") + 8
    for at, value in ((matrix, bytes(20)), (aspect, (1000).to_bytes(4))):
        file.write_bytes(content[:at] + value + content[at + len(value) :])
        with pytest.raises(Reject, match="no width or height"):
            probe(file)


def test_a_matroska_file_that_ends_in_its_header_is_no_outage(samples):
    content, file = (samples / "a.mkv").read_bytes(), samples / "cut.mkv"
    for length in range(40, 600, 20):
        file.write_bytes(content[:length])
        with pytest.raises(Reject):
            probe(file)
    with pytest.raises(Outage), opened(samples / "a.mkv"):
        raise av.error.OSError(errno.EIO, "Input/output error")


@briefly
@given(st.data())
def test_a_flac_file(samples, data):
    file = damaged_copy(samples / "a.flac", data)
    with suppress(Reject):
        assert probe_recording(file).sound.span.end > 0
    with suppress(Reject):
        assert read_flac(file).size == file.stat().st_size


@pytest.fixture(scope="module")
def coded(samples):
    with av.open(samples / "a.mp4") as container:
        video = container.streams.video[0]
        return video.codec_context.extradata, bytes(next(container.demux(video)))


@given(st.data())
def test_h264_framing(coded, data):
    record, packet = (data.draw(spliced(each, ("\0", "\0\0\1")) | st.just(each)) for each in coded)
    sets = h264.sets_of(record)
    with suppress(Reject):
        if h264.can_join(sets):
            assert h264.can_join(h264.sets_of(h264.record_of(sets, Fraction(25), (1, 1, 1))))
    with suppress(Reject):
        sample = h264.sample_of(h264.units_of(packet), sets)
        assert h264.sample_of(h264.units_of(sample), ()) == sample
        assert h264.is_idr(sample) in (True, False) and h264.set_id_of(sample) >= -1
