import json
from collections import Counter
from dataclasses import replace
from fractions import Fraction

from avforge.core.clock import Span
from avforge.core.footage import Copying, Footage, MediaRef, Streams, Video
from avforge.core.source import Source
from avforge.tasks.recipes.edges import cheap_end, cheap_start
from avforge.tasks.recipes.pool import Pool, Stock
from tests.benches import items_of
from tests.renderers.cases import copied
from tests.selftiming import Film


def video(name, sets="67"):
    """20 s at 10 fps, with a keyframe every 5 s. A copy can end before every fourth frame."""
    streams = Streams.nominal(20, Fraction(10))
    copying = Copying((sets,), 2, "8" * 51) if sets else None
    picture = replace(streams.picture, keyframes=(0, 50, 100, 150), copying=copying)
    footage = Footage(MediaRef(f"mine/{name}", "x"), replace(streams, picture=picture))
    return Video(Source("mine", "table", name, name, "unspecified"), footage, group=name)


def test_an_edge_moves_only_as_far_as_it_may():
    footage = video("a").footage
    assert cheap_start(footage, 7.0, Span(0, 20)) == 5
    assert cheap_start(footage, 7.0, Span(6, 20)) == 10
    assert cheap_start(footage, 7.0, Span(6, 9)) == 7
    assert cheap_start(footage, 0.3, Span(0, 9)) == 0.3
    assert cheap_end(footage, 7.1, 6) == 6.8
    assert cheap_end(footage, 7.1, 6.9) == 7.1
    other = video("b", sets=None).footage
    assert (cheap_start(other, 7.0, Span(0, 20)), cheap_end(other, 7.1, 6)) == (7, 7.1)


def picks(lenders):
    pool = Pool(Stock(each, Span(0, 5)) for each in lenders)
    return [next(pool.offer(video("a"), key, unlike=())).video.group for key in range(300)]


def test_lenders_that_are_encoded_alike_come_sooner_but_one_does_not_fill_every_clip():
    others = [video(f"other{n}", "68") for n in range(600)]
    before = picks([*others, *(video(f"alike{n}") for n in range(100))])
    assert sum(name.startswith("alike") for name in before) > 240
    after = picks([*others, *(video(f"alike{n}") for n in range(110))])
    changed = {new for old, new in zip(before, after, strict=True) if new != old}
    assert set() < changed <= {f"alike{n}" for n in range(100, 110)}
    assert Counter(picks([*others, video("alike")]))["alike"] < 60


def test_a_chain_needs_no_frame_encoded(bench):
    bench.add(Film(1, 16))
    for step in range(2):
        bench.row("v1", 8 + step, 8.5 + step, f"step{step}", kind="step")
    bench.build(categories=["chain"], settings={"chain": {"margin_s": [0.5, 6]}})
    [item] = items_of(bench.latest)
    assert all(copied(item["clip"]))
    assert 0.5 <= item["answer"][0]["start"] <= 6


def test_filler_starts_on_keyframes_and_is_copied(bench):
    for number in range(3):
        bench.add(Film(number, 8, events=((5.25, 6),)), f"class{number}")
    bench.build(categories=["onset"])
    for item in items_of(bench.latest):
        marks, start = copied(item["clip"]), 0
        pieces = json.loads(item["timeline"])["picture"]
        assert len(pieces) > 1
        for piece in pieces:
            if piece["source"]["id"] != f"mine/{item['video_id']}":
                assert all(marks[start : start + piece["length"]])
            start += piece["length"]
