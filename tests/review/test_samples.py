"""Who is shown what, how answers are edited, and what the summary makes of verdicts."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest
from scipy.stats import binomtest

from avforge.categories import CATEGORIES
from avforge.core.journal import Journal
from avforge.core.verdict import Verdict
from avforge.core.workspace import Workspace
from avforge.review.sampling import Choice, for_blind, for_review
from avforge.review.shapes import shape_of
from avforge.review.summary import Rate, summarise
from tests.review.sittings import ACCEPT, INVALID, WRONG
from tests.scoring.releases import made_up
from tests.toy import PARITY


def rows_of(category, dataset, count, bundle=1, clip=1, **columns):
    name = "-".join(map(str, (category, dataset, *columns.values())))
    return [
        {"id": f"{name}-{n}", "category": category, "dataset": dataset, "pending": False}
        | dict.fromkeys(("group_id", "bundle_id"), f"{name}-{n // bundle}")
        | {"media": f"{name}-{n // clip}", **columns}
        for n in range(count)
    ]


def tally(rows, *columns):
    return Counter(tuple(row[column] for column in columns) for row in rows)


def test_a_sample_is_as_even_over_datasets_as_they_allow():
    sizes = {"big": 5000, "fair": 100, "tiny": 4}
    rows = [row for name, count in sizes.items() for row in rows_of("span", name, count)]
    rows += rows_of("sync", "big", 160, bundle=4)
    sample = for_review(rows, Choice(), "v0001")
    counts = {("span", "big"): 14, ("span", "fair"): 14, ("span", "tiny"): 4, ("sync", "big"): 32}
    assert tally(sample, "category", "dataset") == counts
    assert len(tally(sample, "bundle_id")) == 64
    assert sample == for_review(rows, Choice(), "v0001")
    assert (
        for_review(rows, Choice(seed=1), "v0001") != sample != for_review(rows, Choice(), "v0002")
    )
    assert len(for_review(rows, Choice(everything=True), "v0001")) == len(rows)


def test_pending_items_come_first():
    rows = (
        rows_of("onset", "a", 9) + rows_of("span", "a", 99) + rows_of("span", "b", 3, pending=True)
    )
    sample = for_review(rows, Choice(size=5), "v0001")
    assert [row["pending"] for row in sample] == [True] * 3 + [False] * 7


def test_the_human_reference_is_voicegiraffes():
    sizes = {("en", "news"): 600, ("en", "sport"): 300, ("zh", "news"): 120, ("zh", "sport"): 480}
    rows = [
        row
        for (language, domain), count in sizes.items()
        for row in rows_of("long_audio", "a", count, clip=12, language=language, domain=domain)
    ]
    ana, bo = (for_blind(rows, Choice(), "v0001", name, set()) for name in ("ana", "bo"))
    assert tally(ana, "language", "domain") == dict(zip(sizes, (50, 25, 15, 60), strict=True))
    assert len(tally(ana, "media")) == 5 + 3 + 2 + 5
    assert ana != bo


def test_a_blind_sample_has_one_item_of_a_bundle():
    assert len(for_blind(rows_of("sync", "a", 40, bundle=4), Choice(), "v0001", "ana", set())) == 10


def test_every_answer_can_be_edited_field_by_field_and_scored_as_it_is_saved():
    options = {"options": ["one", "two", "three", "four"]}
    rows = [*made_up(1)[0], {"category": "long_audio", "answer": "B", **options}]
    assert {row["category"] for row in rows} == CATEGORIES.entries.keys() - {"parity"}
    for row in [*rows, {"category": "parity", "answer": True}]:
        category = PARITY if row["category"] == "parity" else CATEGORIES.get(row["category"])
        shape, answer = shape_of(category, row), category.decode(json.dumps(row["answer"]))
        records = {"value": [{"value": row["answer"]}], "record": [row["answer"]]}
        records = records.get(shape.kind, row["answer"])
        drawn = [(each[span.start], each[span.end]) for each in records for span in shape.spans]
        assert drawn == [(span.start, span.end) for span in category.spans(answer)]
        keys = {key for span in shape.spans for key in (span.start, span.end)} | {*shape.texts}
        chosen = row["answer"] in [option.value for option in shape.options]
        assert chosen or keys == records[0].keys()
        assert category.read(category.encode(answer), row) == answer


@pytest.mark.parametrize(("faulty", "judged"), [(0, 32), (3, 32), (1, 1), (100, 224)])
def test_intervals_are_wilsons(faulty, judged):
    rate, known = Rate.of(faulty, judged), binomtest(faulty, judged).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx(known, abs=1e-6)


@pytest.fixture
def say(tmp_path):
    journal = Journal(Workspace(tmp_path).verdicts, Verdict)

    def append(item, said, reviewer="ana", release="v0001", category="span", dataset="a"):
        names = dict.fromkeys(("item", "bundle", "posed", "answer"), str(item))
        names |= {"reviewer": reviewer, "release": release, "category": category}
        names |= {"dataset": dataset, "split": "train", "time": datetime.now(UTC)}
        journal.append(Verdict(**names, **{"correct": None} | said))

    return append


def test_the_summary_has_each_categorys_last_review_and_the_trend(say, tmp_path):
    for item in range(4):
        say(item, WRONG | {"errors": ["label"]} if item else ACCEPT)
        say(10 + item, ACCEPT, category="onset", dataset="b")
        say(20 + item, ACCEPT if item else INVALID | {"errors": ["absent"]}, release="v0002")
    say(20, ACCEPT, "bo", "v0002")
    say(30, {"valid": None}, release="v0002")
    summary = summarise(Workspace(tmp_path), "v0003")
    assert {name: (t.release, t.rate, t.invalid) for name, t in summary.categories.items()} == {
        "span": ("v0002", Rate.of(1, 4), 1),
        "onset": ("v0001", Rate.of(0, 4), 0),
    }
    assert summary.sources == {"a": Rate.of(1, 4), "b": Rate.of(0, 4)}
    assert summary.error_kinds == {"absent": Rate.of(1, 8)}
    assert [row["span"] for row in summary.tables()["trend"]] == ["3/4", "1/4"]
    assert summarise(Workspace(tmp_path), "v0001").categories["span"].wrong == 3


def test_agreement_is_krippendorffs_alpha(say, tmp_path):
    """Of 20 votes 6 are yes, and 4 of 10 pairs differ: 1 - (20 - 1) * 4 / (6 * 14)."""
    for reviewer, votes in {"ana": "0100000010", "bo": "1110010000"}.items():
        for item, vote in enumerate(votes):
            say(item, ACCEPT if vote == "1" else WRONG, reviewer)
    say("alone", INVALID)
    found = summarise(Workspace(tmp_path), "v0001").agreement
    assert (found["reference"].items, found["reference"].observed) == (10, 0.6)
    assert found["reference"].alpha == pytest.approx(1 - 19 * 4 / 84)
    assert (found["validity"].observed, found["validity"].alpha) == (1, None)
