from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avforge.core.clock import SAMPLE_RATE, Span, frames_ceil, frames_floor, gaps, seconds_at
from avforge.core.footage import Footage, MediaRef, Streams
from avforge.core.timeline import Piece, Timeline

REFS = [MediaRef(name, "x") for name in "abc"]
RATES = st.sampled_from(
    [Fraction(25), Fraction(30000, 1001), Fraction(60000, 1001), Fraction(25, 2)]
)
PIECES = st.lists(
    st.builds(Piece, st.sampled_from(REFS), st.integers(0, 200_000), st.integers(1, 500)),
    min_size=1,
    max_size=12,
)


def timeline_of(rate, picture, sound=None):
    return Timeline.of(Footage(REFS[0], Streams.nominal(10.0, rate)), picture, sound)


@given(RATES, st.integers(0, 10**6))
def test_a_frames_own_time_is_that_frame(rate, frame):
    time = seconds_at(frame, rate)
    assert frames_floor(time, rate) == frames_ceil(time, rate) == frame


@given(RATES, PIECES, st.floats(0, 0.999))
def test_tracks_that_are_cut_alike_never_drift_and_time_maps_both_ways(rate, pieces, share):
    timeline = timeline_of(rate, pieces)
    assert abs(timeline.samples / SAMPLE_RATE - timeline.duration) < 1 / SAMPLE_RATE
    assert list(timeline.mismatches()) == []
    time = (int(share * timeline.frames) + 0.5) / rate
    for track in ("picture", "sound"):
        source, moment = timeline.to_source(track, time)
        assert pytest.approx(time) in timeline.to_clip(track, source, moment)


@given(RATES, PIECES, st.data())
def test_mismatches_agree_with_the_time_maps(rate, picture, data):
    timeline = timeline_of(rate, picture, data.draw(st.permutations(picture)))
    time = (data.draw(st.integers(0, timeline.frames - 1)) + 0.5) / rate
    (seen, shown), (heard, played) = (timeline.to_source(t, time) for t in ("picture", "sound"))
    found = [m.audio_delay_s for m in timeline.mismatches() if m.span.start <= time < m.span.end]
    assert (found or [0]) == [pytest.approx(shown - played, abs=0.001) if seen == heard else None]


@given(st.lists(st.tuples(st.integers(-5, 25), st.integers(1, 8))))
def test_gaps_are_just_what_no_span_covers(spans):
    free = gaps([Span(start, start + length) for start, length in spans], Span(0, 20))
    covered = {second for start, length in spans for second in range(start, start + length)}
    assert [s for gap in free for s in range(gap.start, gap.end)] == sorted(
        set(range(20)) - covered
    )
