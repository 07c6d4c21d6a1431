"""AVTrace's equations, against worked examples and brute force."""

import json
import math
import re
import unicodedata
from fractions import Fraction
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avforge.categories import CATEGORIES
from avforge.scoring.intervals import estimates, gap_estimate, macro_estimate
from avforge.scoring.text import text_scores, tokens


def graded(name, reference, prediction):
    category = CATEGORIES.get(name)
    wanted = category.decode(json.dumps(reference))
    [row] = category.grade_all([wanted], [category.read(json.dumps(prediction), {})])
    return list(row)


def spans(*pairs):
    return [{"start": start, "end": end} for start, end in pairs]


def steps(*triples):
    return [{"start": start, "end": end, "label": label} for start, end, label in triples]


CHAIN = steps((0, 4, "cut onion"), (4, 8, "wash pan"), (8, 12, "pour oil"))
GROUNDED = {"anchor_start": 0, "anchor_end": 4, "target_start": 4, "target_end": 8}
EXAMPLES = [
    ("onset", 0.6, 1.1, [1, 1, 0.5]),
    ("onset", 1.2, 2.2, [0, 1, 1]),
    ("onset", 4.2, -1, [0, 0, 5.2]),
    ("span", spans((0, 10)), spans((0, 6)), [1, 1, 0, 0.6]),
    ("span", spans((0, 10)), {"start": 0, "end": 4}, [1, 0, 0, 0]),
    ("span", spans((0.1, 0.7)), spans((0.4, 0.7)), [1, 1, 0, 0.5]),
    ("span", spans((0, 10)), spans((0, 10), (0, 10)), [2 / 3, 2 / 3, 2 / 3, 1]),
    ("span", spans((0, 10)), spans((0, 6), (0, 9)), [2 / 3, 2 / 3, 2 / 3, 0.9]),
    ("span", spans((0, 10)), [], [0, 0, 0, 0]),
    ("span", spans((3, 3)), spans((3, 3)), [1, 1, 1, 1]),
    ("span", spans((3, 3)), spans((4, 4)), [0, 0, 0, 0]),
    ("span", spans((0, 10)), spans((-10, 10)), [1, 1, 0, 0.5]),
    # A greedy matcher gives the first reference its best prediction, and the second none.
    ("span", spans((0, 10), (4, 12)), spans((2, 11), (0, 6)), [1, 1, 0.5, 0.65]),
    ("next_step", {"action": "cut the onion"}, "Onion, cut!", [0.8, 0.4, 0]),
    ("next_step", {"action": "\ufb01ll \uff21"}, {"action": "FILL  a."}, [1, 1, 1]),
    ("next_step", {"action": "a a b"}, "a a a", [2 / 3, 2 / 3, 0]),
    ("next_step", {"action": "..."}, "", [1, 1, 1]),
    ("next_step", {"action": "cut"}, "?", [0, 0, 0]),
    ("next_step", {"action": "他打开了门"}, "他打开门。", [8 / 9, 8 / 9, 0]),
    ("next_step", {"action": "ドアを開ける"}, "ドア・を閉める", [2 / 3, 2 / 3, 0]),
    (
        "cross_modal",
        {"start": 0, "end": 4, "description": "a dog barks"},
        {"start": 2, "end": 6, "description": "dog"},
        [1 / 3, 0.5, 0.5, 0, math.sqrt(1 / 6)],
    ),
    ("chain", CHAIN, CHAIN, [1, 1, 1]),
    ("chain", CHAIN, ["then", *CHAIN], [1, 1, 1]),
    ("chain", CHAIN, CHAIN[::-1], [1 / 3, 1, 0]),
    ("chain", CHAIN, [*CHAIN, CHAIN[0]], [6 / 7, 6 / 7, 0]),
    ("chain", CHAIN, steps((0, 2, "cut bread"), (4, 8, "dry cup")), [0.4, 0.4, 0]),
    (
        "conditioned",
        GROUNDED | {"answer": "wash pan"},
        GROUNDED | {"anchor_end": 2, "target_end": 5, "answer": "wash cup"},
        [0.5, 0.25, 0.5, 0.5, 0, 0.25],
    ),
]


@pytest.mark.parametrize(("name", "reference", "prediction", "expected"), EXAMPLES)
def test_worked_examples(name, reference, prediction, expected):
    assert graded(name, reference, prediction) == pytest.approx(expected)


def overlap(one, other):
    """On a grid of whole seconds, by counting them."""
    a, b = set(range(one[0], one[1])), set(range(other[0], other[1]))
    return Fraction(len(a & b), len(a | b)) if a | b else Fraction(one[0] == other[0])


def best_matchings(left, right, fits, orders):
    for size in range(min(len(left), len(right)), -1, -1):
        found = [
            list(zip(some, others, strict=True))
            for some in combinations(left, size)
            for others in orders(right, size)
            if all(map(fits, some, others))
        ]
        if found:
            return found
    raise AssertionError


SPAN = st.tuples(st.integers(0, 7), st.integers(0, 7)).map(lambda pair: tuple(sorted(pair)))
STEP = st.tuples(st.integers(0, 2), st.integers(3, 5), st.sampled_from(["a b", "a c", "c d"]))
WORDS = st.lists(st.sampled_from("abc"), max_size=6)


@given(st.lists(SPAN, min_size=1, max_size=4), st.lists(SPAN, max_size=4))
def test_spans_are_matched_as_brute_force_matches_them(wanted, found):
    *f1s, mean = graded("span", spans(*wanted), spans(*found))
    for tenths, f1 in zip((3, 5, 7), f1s, strict=True):
        least = Fraction(tenths, 10)
        best = best_matchings(wanted, found, lambda a, b, t=least: overlap(a, b) >= t, permutations)
        assert f1 == pytest.approx(2 * len(best[0]) / (len(wanted) + len(found)))
        if tenths == 5:
            possible = [sum(overlap(*pair) for pair in m) / max(1, len(m)) for m in best]
            assert any(math.isclose(mean, each) for each in possible)


@given(st.lists(STEP, min_size=1, max_size=4), st.lists(STEP, max_size=5))
def test_steps_are_matched_as_brute_force_matches_them(wanted, found):
    def hit(one, other):
        return overlap(one, other) >= 0.5 and bool(set(one[2].split()) & set(other[2].split()))

    ordered, unordered = (
        len(best_matchings(wanted, found, hit, orders)[0])
        for orders in (combinations, permutations)
    )
    total, exact = len(wanted) + len(found), ordered == len(wanted) == len(found)
    expected = [2 * ordered / total, 2 * unordered / total, float(exact)]
    assert graded("chain", steps(*wanted), steps(*found)) == pytest.approx(expected)


@given(WORDS.filter(bool), WORDS)
def test_words_are_matched_as_brute_force_matches_them(wanted, found):
    expected = [
        2 * len(best_matchings(wanted, found, str.__eq__, orders)[0]) / (len(wanted) + len(found))
        for orders in (permutations, combinations)
    ]
    scores = text_scores(" ".join(wanted), " ".join(found))
    assert scores == pytest.approx([*expected, float(wanted == found)])


@given(st.text(st.characters(max_codepoint=0x2E7F)))
def test_other_scripts_are_split_as_the_paper_splits_them(text):
    assert list(tokens(text)) == re.findall(r"\w+", unicodedata.normalize("NFKC", text).lower())


def test_an_interval_is_as_wide_as_the_groups_make_it():
    values = np.arange(400.0)[:, None] % 2
    names = [f"g{n}" for n in range(400)]
    [apart] = estimates(values, names)
    assert (apart.low, apart.high) == pytest.approx((0.451, 0.549), abs=0.005)
    # Ten copies of each item add nothing, and the interval knows it.
    [copied] = estimates(np.tile(values, (10, 1)), names * 10)
    assert (copied.low, copied.high, copied.n) == (apart.low, apart.high, 4000)


def test_intervals_cover_the_truth_when_groups_differ():
    random = np.random.default_rng(1)
    skill = random.uniform(size=(80, 400)).repeat(5, axis=0)
    right = (random.uniform(size=skill.shape) < skill).astype(float)
    found = estimates(right, [f"g{n // 5}" for n in range(400)])
    assert 0.92 <= np.mean([each.low <= 0.5 <= each.high for each in found]) <= 0.98


def test_too_few_values_give_no_interval():
    values = np.array([[1.0, np.nan], [0.0, np.nan], [np.nan, np.nan]])
    one_group, empty = estimates(values, ["a", "a", "b"])
    assert (one_group.value, one_group.low, empty.value, empty.n) == (0.5, None, None, 0)


def test_the_variance_of_a_gap_is_the_sum_of_its_sides():
    values = np.full((800, 2), np.nan)
    values[:400, 0], values[400:, 1] = np.arange(400) % 2, np.arange(400) % 5 == 0
    gap = gap_estimate(values, [f"g{n}" for n in range(800)])
    reach = 1.96 * math.sqrt((0.5 * 0.5 + 0.2 * 0.8) / 400)
    expected = 0.3, 0.3 - reach, 0.3 + reach
    assert (gap.value, gap.low, gap.high) == pytest.approx(expected, abs=0.006)


def test_a_macro_average_weighs_strata_alike():
    values = np.array([[1.0, np.nan]] * 9 + [[np.nan, 0.0]] * 3)
    assert macro_estimate(values, list("abcdefghijkl")).value == 0.5
