import numpy as np
import pytest

from avforge.renderers.signals import ANALYSIS_RATE
from avforge.renderers.speech import load_detector
from tests.selftiming import ffmpeg


def wave_of(path):
    raw = ffmpeg("-i", path, "-ac", 1, "-ar", ANALYSIS_RATE, "-f", "f32le", "pipe:")
    return np.frombuffer(raw, np.float32)


def test_speech_is_found_at_its_time_across_the_windows_of_a_long_sound(shared):
    talk = wave_of(shared / "media/video/lrs3_C8zY0oAdQrs_00018.mp4")[: 3 * ANALYSIS_RATE]
    hammer = np.resize(
        wave_of(shared / "media/video/vas_hammer_video_00323.mp4"), 18 * ANALYSIS_RATE
    )
    found = load_detector(None).detect(np.concatenate([hammer, talk, hammer]), start=100.0)
    assert (found[0].start, found[-1].end) == pytest.approx((118, 121), abs=0.4)


@pytest.mark.parametrize("samples", [1, 800, 160_001])
def test_silence_of_any_length_holds_no_speech(samples):
    assert load_detector(None).detect(np.zeros(samples, np.float32)) == ()
