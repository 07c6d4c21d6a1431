import json
from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction

import pytest

from avforge.core.errors import BuildError
from avforge.renderers.readback import read_back
from avforge.tasks.release.verifying import verify
from tests.benches import Bench, items_of, rejections_of
from tests.modelserver import ModelServer
from tests.oracle import Oracle
from tests.paperwork import planned
from tests.selftiming import Film, frames_of, heard_at, sound_of

FOLDER = [{"dataset": "table", "name": "mine", "media": "videos"}]
MECHANISMS = "global_shift", "local_shift", "local_replace", "cross_splice"
FILMS = [
    Film(1, 9),
    Film(2, 9, Fraction(30000, 1001), sample_rate=44_100),
    Film(3, 9, Fraction(30000, 1001)),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("sync"))
    for film in FILMS:
        bench.add(film)
    return bench


def delays(bench, item):
    """At frames across the clip: the clip's time, and how late the sound is there."""
    frames, sound = frames_of(item["clip"]), sound_of(item["clip"])
    rate = Fraction(json.loads(item["timeline"])["rate"])
    seams, total = [], 0
    for piece in json.loads(item["timeline"])["picture"]:
        seams.append(float((total := total + piece["length"]) / rate))
    for shown in frames[3::20]:
        film = bench.film(shown.number)
        if not any(-0.12 < shown.time - seam < 0.03 for seam in seams):
            heard = heard_at(sound, shown.time, film)
            # A donor at another rate shows its nearest frame.
            slack = 0.005 + (film.rate != rate) / (2 * min(film.rate, rate))
            yield shown.time, None if heard is None else shown.frame / film.rate - heard, slack


@pytest.mark.parametrize("rules", ["strict", "paper"])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_decoded_sound_is_off_exactly_where_and_by_what_is_recorded(folder, rules, mechanism):
    settings = {"sync": {"mechanisms": [mechanism], "shift_speech": True}}
    folder.build(rules=rules, sources=FOLDER, categories=["sync"], settings=settings)
    items = items_of(folder.latest)
    each = len(FILMS) * (2 if rules == "strict" else 1)
    assert Counter(item["answer"] for item in items) == {"yes": each, "no": each}
    for item in items:
        regions, off = json.loads(item["mismatches"]), []
        for time, delay, slack in delays(folder, item):
            inside = [r["audio_delay_s"] for r in regions if r["start"] <= time < r["end"]]
            expected = inside[0] if inside else 0
            assert delay == (None if expected is None else pytest.approx(expected, abs=slack))
            off += inside
        assert bool(off) == (item["answer"] == "no")
        assert item["audio_delay_s"] == (off[0] if off else 0)
        assert all(delay is None or abs(delay) >= 0.5 for delay in off)
    assert verify(folder.latest).problems == []


def test_every_encoded_track_of_a_four_occurs_under_both_labels(folder):
    folder.build(rules="strict", sources=FOLDER, categories=["sync"], settings={})
    labels = defaultdict(list)
    for item in items_of(folder.latest):
        facts = read_back(item["clip"])
        for track in (facts.picture_digest, facts.sound_digest):
            labels[track].append(item["answer"])
    assert [sorted(each) for each in labels.values()] == [["no", "yes"]] * 4 * len(FILMS)


def test_what_nobody_could_decide_is_rejected(bench):
    bench.add(Film(1, 8))
    bench.add(Film(2, 8, sound="silence"), name="silent")
    bench.add(Film(3, 8, still=True), name="still")
    bench.add(Film(6, 8, held=25), name="slides")
    bench.add(Film(4, 8, sound="hum"), name="hum")
    bench.add(Film(5, 2), name="short")
    settings = {"sync": {"mechanisms": ["global_shift", "local_shift", "cross_splice"]}}
    bench.build(sources=FOLDER, categories=["sync"], settings=settings)
    assert {each["video_id"]: each["reason"] for each in rejections_of(bench.latest)} == {
        "silent": "silent",
        "still": "still_picture",
        "slides": "still_picture",
        "hum": "same_sound",
        "short": "too_short",
    }


def test_a_narrated_video_is_no_donor(folder):
    """Its sound is in step with nothing, so a clip that borrows it cannot be a "yes"."""
    bench = replace(folder, settings={"workspace": "probed", "sources": FOLDER})
    settings = {"sync": {"mechanisms": ["local_replace"]}}
    with ModelServer(Oracle(narrated={3}).handlers) as omni:
        models = {"omni": omni.entry(check=False)}
        with pytest.raises(BuildError, match="2 no_donor, 1 voice_over"):
            bench.build(categories=["sync"], settings=settings, models=models)


def test_paper_rules_never_shift_speech_and_keep_yes_and_no_equal(bench, shared):
    bench.add(Film(1, 8))
    bench.add(Film(2, 8))
    (bench.folder / "videos/talk.mp4").symlink_to(shared / "media/video/-en7GAdXAQk.mp4")
    settings = {"sync": {"speech_replaced_share": 0}}
    bench.build(rules="paper", sources=FOLDER, categories=["sync"], settings=settings)
    assert Counter(item["answer"] for item in items_of(bench.latest)) == {"yes": 2, "no": 2}
    reasons = {each["reason"]: each["video_id"] for each in rejections_of(bench.latest)}
    assert reasons.keys() == {"speech", "unbalanced"}
    assert reasons["speech"] == "talk"


def test_all_mechanisms_are_used_alike_and_no_place_in_a_four_tells_the_label(bench):
    for number in range(400):
        bench.row(f"v{number}", 5.5, 9.5, f"class{number}")
    _, items = planned(bench, categories=["sync"])
    used = Counter(item["mechanism"] for item in items)
    assert used.keys() == set(MECHANISMS)
    assert min(used.values()) > 300
    assert 160 < sum(item["answer"] == "yes" for item in items[::4]) < 240
