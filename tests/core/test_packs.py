import shutil

import pytest

from avforge.core.cache import Cache
from avforge.core.errors import Reject
from avforge.core.packs import Uncached, packed, packs_in
from avforge.tasks.pipeline.recalling import recall
from avforge.tasks.scheduling import Threads


def squares(cache, numbers):
    results = []
    for number in numbers:
        try:
            results.append(cache.remember("square", f"{number:04d}", int, lambda n=number: n * n))
        except Uncached as miss:
            results.append(miss)
    return results


class Counting(Threads):
    def map(self, name, work, units, *weight):
        self.progress(name, 0, list(units))
        return Threads().map(name, work, units)


def test_only_what_the_cache_lacks_goes_to_workers_and_packs_alone_can_answer(tmp_path):
    cache, sent = Cache(tmp_path), []
    scheduler = Counting(lambda name, done, units: sent.append(units))
    assert recall("square", squares, [0, 3], cache, scheduler) == [0, 9]
    assert recall("square", squares, [2, 3, 0, 5], cache, scheduler) == [4, 9, 0, 25]
    shutil.rmtree(tmp_path / "square" / "00")
    assert recall("square", squares, [5, 0], cache, scheduler) == [25, 0]
    assert sent == [[0, 3], [2, 5], []]
    assert len(packs_in(tmp_path / "square")) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b[::-1],
        lambda b: b.replace(b"49", b"48"),
        lambda b: b.replace(b"entry", b"entrx"),
    ],
)
def test_a_damaged_pack_is_passed_over(tmp_path, damage):
    cache = Cache(tmp_path)
    recall("square", squares, [7], cache, Threads())
    [pack] = packs_in(tmp_path / "square")
    pack.write_bytes(damage(pack.read_bytes()))
    assert recall("square", squares, [7], cache, Threads()) == [49]


def test_the_newest_form_of_an_entry_counts(tmp_path):
    for result in (Reject("undecodable", "at first"), 1):
        with packed(Cache(tmp_path)) as cache:
            cache.renew("clips", "abcd", int, result)
    with packed(Cache(tmp_path)) as cache:
        assert cache.get("clips", "abcd", int) == 1


@pytest.mark.parametrize(("units", "shown"), [(512, []), (513, [0, 512, 513])])
def test_only_work_of_several_batches_has_a_bar(tmp_path, units, shown):
    reports = []
    scheduler = Threads(lambda name, done, total: reports.append(done))
    recall("work", lambda cache, batch: list(batch), range(units), Cache(tmp_path), scheduler)
    assert reports == shown
