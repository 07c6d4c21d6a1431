import json
import sys
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from avforge.core.errors import InputError
from avforge.core.manifest import Pyannote
from avforge.renderers.recordings import probe_recording
from avforge.renderers.segmentation import CLIP_S, tile
from avforge.renderers.speech import load_detector
from avforge.tasks.segmenting import segment_file
from tests.benches import avforge
from tests.selftiming import ffmpeg
from tests.tasks.recipes.long_audio.labelled import (
    RATE,
    finely_labelled,
    frame_f1,
    joined,
    samples_of,
)


def assert_tiles(clips, duration):
    assert (clips[0].start, clips[-1].end) == (0, duration)
    assert all(one.end == other.start for one, other in pairwise(clips))
    assert all(30 - 1e-6 <= clip.length <= 40 + 1e-6 for clip in clips)


def segmented(path):
    return segment_file(path, load_detector(None))


@given(st.integers(30_000, 40_000) | st.integers(60_000, 80_000) | st.integers(90_000, 900_000))
def test_any_duration_that_can_be_tiled_is(milliseconds):
    harm = np.random.default_rng(milliseconds).random(milliseconds // 100 + 1)
    assert_tiles(tile(milliseconds / 1000, CLIP_S, harm), milliseconds / 1000)


@pytest.mark.parametrize(
    ("duration", "lengths"),
    [(0.05, [0.05]), (12, [12]), (44, [44]), (50, [25, 25]), (82, [41, 41]), (87, [29, 29, 29])],
)
def test_a_duration_that_cannot_be_tiled_gets_the_nearest_fit(duration, lengths):
    assert [clip.length for clip in tile(duration, CLIP_S, np.zeros(1000))] == lengths


def test_an_early_pause_is_passed_over_if_it_would_force_later_cuts_into_speech():
    harm = np.full(1501, 100.0)
    harm[[300, 390, 780, 1150]] = 0, 1, 1, 1
    assert [clip.end for clip in tile(150, CLIP_S, harm)] == [39, 78, 115, 150]


@pytest.fixture(scope="module")
def talk(shared, tmp_path_factory):
    talk = joined(finely_labelled(shared / "media"), 70, seed=3)
    return talk, talk.write(tmp_path_factory.mktemp("talk") / "talk.wav")


def test_the_command_cuts_real_speech_in_its_pauses(shared, tmp_path):
    talk = joined(finely_labelled(shared / "media"), 420, seed=1)
    done = avforge("segment", talk.write(tmp_path / "-a: b.flac"), "--out", tmp_path / "f.json")
    assert "420.0 s" in done.stdout, done.stderr
    found = json.loads((tmp_path / "f.json").read_text())
    assert list(found) == ["duration", "speech", "segments"]
    cuts = [start for start, _ in found["segments"][1:]]
    assert 5 * talk.cuts_in_speech(cuts) <= talk.cuts_in_speech(range(35, 420, 35))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("phone.wav", "-ar 8000"),
        ("surround.mka", "-af pan=5.1|FC=c0 -c:a flac"),
        ("no_length.mp3", "-q:a 9 -write_xing 0"),
        ("no_length.wav", "-f wav -seekable 0"),
        ("late.ts", "-c:a mp2"),
        ("cover.mp3", "-f lavfi -i color=s=32x32:d=0.04 -map 0 -map 1 -c:v png"),
        ("film.mp4", "-f lavfi -i color=s=32x32:r=1:d=70"),
    ],
)
def test_speech_has_the_same_times_however_it_is_stored(talk, tmp_path, name, options):
    labels, file = talk
    ffmpeg("-i", file, *options.split(), tmp_path / name)
    found = segmented(tmp_path / name)
    assert found.duration == pytest.approx(70, abs=0.15)
    assert frame_f1([(labels, found.speech)]) > 0.9
    assert_tiles(found.clips, found.duration)


def test_a_header_that_gives_too_little_length_is_not_believed(talk, tmp_path):
    ffmpeg("-i", talk[1], "-t", 35, tmp_path / "half.mp3")
    (tmp_path / "twice.mp3").write_bytes((tmp_path / "half.mp3").read_bytes() * 2)
    assert segmented(tmp_path / "twice.mp3").duration == pytest.approx(70, abs=0.3)


def test_a_wav_header_that_hides_the_rest_of_the_sound_is_refused_by_name(talk, tmp_path):
    content = bytearray(talk[1].read_bytes())
    content[40:44] = (20 * RATE * 2).to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=r"wrong_header: .* 2 MB"):
        segmented(tmp_path / "a.wav")
    ffmpeg("-ignore_length", 1, "-i", tmp_path / "a.wav", tmp_path / "mended.flac")
    assert probe_recording(tmp_path / "mended.flac").sound.span.end == 70


@pytest.mark.parametrize(
    "name", ["cut.flac", "cut.mp3", "cut.m4a -movflags +faststart", "cut.mka -c:a flac"]
)
def test_a_truncated_file_is_refused_by_name(talk, tmp_path, name):
    name, *options = name.split()
    ffmpeg("-i", talk[1], "-t", 20, *options, file := tmp_path / name)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match=r"truncated: the data stops at .* of 20\."):
        segmented(file)


def test_silence_and_music_are_tiled_and_hold_no_speech(shared, tmp_path):
    tune = samples_of(shared / "media/sounds/music/vibe_ace.ogg")
    for wave in np.zeros(95 * RATE), tune:
        soundfile.write(tmp_path / "sound.wav", wave, RATE)
        found = segmented(tmp_path / "sound.wav")
        assert found.speech_share < 0.02
        assert_tiles(found.clips, found.duration)


def test_nonstop_speech_is_tiled_too(shared, tmp_path):
    meeting = samples_of(shared / "media/speech/ami/tst00.wav")
    soundfile.write(tmp_path / "sound.wav", np.tile(meeting[RATE:-RATE], 4), RATE)
    found = segmented(tmp_path / "sound.wav")
    assert found.speech_share > 0.95
    assert_tiles(found.clips, found.duration)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty_media"), (b"notes", "undecodable")])
def test_a_file_that_is_no_recording_is_refused(tmp_path, content, cause):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        segmented(tmp_path / "a.wav")


def test_the_pyannote_back_end_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyannote", None)
    with pytest.raises(InputError, match=r'pip install ".\[pyannote\]"'):
        load_detector(None, Pyannote())
