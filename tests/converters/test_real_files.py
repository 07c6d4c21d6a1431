"""The counts that each dataset's FORMAT.md gives for its real files."""

from collections import Counter
from functools import cache
from itertools import pairwise

import pytest

from avforge.core.clock import Span
from avforge.core.source import Link
from tests.converters.samples import by_id, converted, reasons, timed


@pytest.fixture(scope="module")
def real(shared):
    return cache(lambda name, below="": converted(name, root=shared / "upstream" / name / below))


def every(conversion, field):
    return [each for source in conversion.sources for each in getattr(source, field)]


def origins(conversion):
    return {source.origin_id for source in conversion.sources}


def windows(conversion):
    return [s.steps[i : i + 4] for s in conversion.sources for i in range(len(s.steps) - 3)]


def starts_early(window):
    return window[3].span.start < max(step.span.end for step in window[:3])


def repeats(window, field):
    return getattr(window[3], field) in {getattr(step, field) for step in window[:3]}


@pytest.mark.parametrize("below", ["", "data"], ids=["with header", "without"])
def test_ave(real, below):
    ave = real("ave", below)
    events = every(ave, "events")
    assert (ave.rows, len(ave.sources), len({e.label for e in events})) == (4143, 4097, 28)
    assert [(r.video_id, r.reason) for r in ave.rejections] == [("VWi2ENBuTbw", "empty_span")]
    assert sum(e.span == Span(0, 10) for e in events) == 2750
    assert sum(e.span.start > 0 for e in events) == 893
    assert sum("," in e.label for e in events) == 1102
    assert sum(s.video_id.startswith("-") for s in ave.sources) == 1012


def test_llp(real):
    llp = real("llp")
    assert (llp.rows, len(llp.sources)) == (11_849 + 4131 + 2495, 11_849)
    # The fifth span with no length is in an orphan row.
    assert reasons(llp) == {
        "orphan_row": 25,
        "duplicate_row": 8,
        "empty_span": 4,
        "reversed_span": 1,
    }
    assert Counter(e.modality for e in every(llp, "events"))["visual"] == 2495 - 11
    assert sum(s.events_marked for s in llp.sources) == 1849
    assert len(set(every(llp, "tags"))) == 25
    assert sum("_" in s.video_id for s in llp.sources) == 1470
    assert by_id(llp)["AP0061o0Nvk"].link.window == Span(101.8, 111.8)
    assert {round(s.link.window.length, 6) for s in llp.sources} == {10}


def test_ov_avebench(real):
    ov = real("ov_avebench")
    assert (ov.rows, ov.kept, len(ov.sources)) == (24_800,) * 3
    runs = Counter(len(s.events) for s in ov.sources)
    assert [runs[n] for n in (0, 2, 3, 4, 5)] == [6019, 2474, 599, 85, 9]
    assert sum(s.events[0].span.start > 0 for s in ov.sources if s.events) == 4070
    assert len({label for s in ov.sources for label in s.labels}) == 67
    assert timed(by_id(ov)["EpxQKLhAP0s"].events) == [("people burping", 1, 4)]


def test_music_avqa(real):
    music = real("music_avqa")
    assert (music.rows, music.kept) == (9129 + 4568,) * 2
    assert len(music.sources) == 6399 + 3815 - 2296
    questions = every(music, "questions")
    assert len({q.answer for q in questions}) == 41
    assert not any("<" in q.text for q in questions)
    assert {s.video_id[:-8] for s in music.sources if s.in_sync} == {""}
    altered = {s.video_id[:-8] for s in music.sources if not s.in_sync}
    assert altered == {"va", "sa", "eva", "esa", "vv", "evv"}


def test_coin(real):
    coin = real("coin")
    steps, fours = every(coin, "steps"), windows(coin)
    assert (len(coin.sources), coin.rows, len(steps)) == (9861, 38_719, 38_719)
    assert round(sum(s.annotated_s for s in coin.sources) / 3600) == 391
    assert sum(step.span.start == 0 for step in steps) == 541
    assert len({step.label for step in steps}) == 749 - 1  # two differ only in their spaces
    assert (len(fours), sum(map(starts_early, fours))) == (11_824, 0)
    assert sum(repeats(window, "label") for window in fours) == 6459


def test_epic_validation(real):
    epic = real("epic_kitchens_100")
    steps, fours = every(epic, "steps"), windows(epic)
    assert (len(epic.sources), epic.rows, len(steps), len(fours)) == (138, 9668, 9668, 9254)
    assert sum(map(starts_early, fours)) == 2527
    assert sum(repeats(window, "label") for window in fours) == 1196
    assert sum(repeats(window, "action") for window in fours) == 1696
    assert len({step.label for step in steps}) == 3835
    pairs = [pair for s in epic.sources for pair in pairwise(s.steps)]
    assert sum(a.span.start == b.span.start for a, b in pairs) == 4
    late = by_id(epic)["P29_05"]
    assert max(step.span.end for step in late.steps) == late.annotated_s


def test_epic_domain_adaptation(real):
    uda = real("epic_kitchens_100", "UDA_annotations")
    assert (uda.rows, len(uda.sources)) == (16_115 + 7906, 148 + 55)
    assert reasons(uda) == {"duplicate_row": 2}


def test_perception_test(real):
    sample = real("perception_test")
    questions = every(sample, "questions")
    assert (len(sample.sources), len(questions)) == (237, 1126)
    assert len({q.text for q in questions}) == 130
    assert sum(not s.questions for s in sample.sources) == 5
    assert all(q.answer for q in questions)


def test_unav100(real):
    unav = real("unav100")
    events = every(unav, "events")
    assert (len(unav.sources), unav.rows, len(events)) == (10_790, 30_059, 30_059)
    assert len({e.label for e in events}) == 100
    assert sum(e.span.start == 0 for e in events) == 6921
    assert round(sum(s.annotated_s for s in unav.sources) / 3600, 1) == 126.3
    assert {(s.resolution_s, s.events_marked, s.link) for s in unav.sources} == {(0, True, None)}


def test_r_avst_gives_only_spans_of_unav100(real):
    r_avst, unav = real("r_avst"), by_id(real("unav100"))
    assert (len(r_avst.sources), r_avst.rejections) == (1070, ())
    assert not any(s.events_marked for s in r_avst.sources)
    assert sum(bool(s.events) for s in r_avst.sources) >= 1070 - 302
    assert (
        sum(abs(s.annotated_s - unav[s.video_id].annotated_s) > 0.1 for s in r_avst.sources) == 19
    )
    for source in r_avst.sources:
        for span in (event.span for event in source.events):
            assert span.end <= source.annotated_s
            assert any(
                abs(span.start - e.span.start) < 0.051 and abs(span.end - e.span.end) < 0.07
                for e in unav[source.video_id].events
            )
    assert by_id(r_avst)["AWfUdWROVrI"].labels == set()  # its only question is on silent objects


def test_wasd(real):
    wasd = real("wasd")
    assert (wasd.rows, len(wasd.sources), len(origins(wasd))) == (3724, 3694, 163)
    assert {(r.reason, r.video_id[:11]) for r in wasd.rejections} == {
        ("duplicate_row", "B068jfKfC8A")
    }
    assert round(sum(s.annotated_s for s in wasd.sources) / 3600, 1) == 29.0
    assert sum(not s.in_sync for s in wasd.sources) == 551
    link = Link("https://www.youtube.com/watch?v=0BRxm7G1acw", Span(1449, 1479))
    assert by_id(wasd)["0BRxm7G1acw_1449-1479"].link == link


def test_avsbench(real):
    avs = real("avsbench")
    assert (avs.rows, avs.kept, len(avs.sources)) == (11_356,) * 3
    assert Counter(s.annotated_s for s in avs.sources) == {5: 4932 + 424, 10: 6000}
    assert len(origins(avs)) == 4932 + 219 + 2706 - 76
    assert {origin for origin in origins(avs) if len(origin) != 11} == {"baby_dog_2_1"}
    assert sum(s.link is not None for s in avs.sources) == 6000
    assert not any(" " in tag for tag in every(avs, "tags"))


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        ("ave", "unav100", 411),
        ("ave", "llp", 394),
        ("llp", "ov_avebench", 323),
        ("ov_avebench", "unav100", 2015),
        ("r_avst", "unav100", 1070),
    ],
)
def test_datasets_agree_on_the_original_video(real, one, other, count):
    assert len(origins(real(one)) & origins(real(other))) == count
