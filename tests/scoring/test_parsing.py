import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avforge.categories import CATEGORIES
from avforge.categories.next_step import NextAction
from avforge.core.clock import Span
from avforge.scoring.choices import chosen
from avforge.scoring.parsing import Invalid, spoken_part

ONE = '{"start": 1, "end": 2}'
OPTIONS = ["A dog barks", "A dog barks twice", "3", "有人敲门"]


def read(name, response):
    return CATEGORIES.get(name).read(spoken_part(response), {"options": OPTIONS})


@pytest.mark.parametrize(
    ("name", "response", "expected"),
    [
        ("onset", "4", 4.0),
        ("onset", "It starts at 4.2s.", 4.2),
        ("onset", "在4.2秒", 4.2),
        ("onset", 'The "2 dogs" bark at 4.2, then at 9.', 4.2),
        ("onset", "<think>1 or 2?</think>```json\n3e0\n```", 3.0),
        ("onset", "maybe 1</think>-2", -2.0),
        ("onset", "In this 30-second clip, it begins at the 4.2-second mark.", 4.2),
        ("onset", "The video is 30.5 seconds long. It begins at 4.2 s.", 4.2),
        ("span", f"I found 1 span [see below]:\n```json\n[{ONE}]\n```", (Span(1, 2),)),
        ("span", f'{ONE} or {{"start": 3, "end": 4}}', (Span(1, 2),)),
        ("span", f'In the form [{{"start": <s>}}], a 5" pan: {ONE}', (Span(1, 2),)),
        ("sync", "No.", "no"),
        ("sync", "**Yes**", "yes"),
        ("sync", "```\nyes\n```", "yes"),
        ("sync", 'I say "no" to that.', "no"),
        ("next_step", '{"action": "cut } \\" ["}', NextAction('cut } " [')),
        ("next_step", '"cut \\ud83d"', NextAction("cut ?")),
    ],
)
def test_the_first_json_value_is_read(name, response, expected):
    assert read(name, response) == expected


BAD = {
    "onset": [
        *("NaN", "Infinity", "-Infinity", "1e999", "1e308", "9" * 5000, "true", "null", '"4.2"'),
        *("1:05", "4,2", "3-5", ".5", "[4.2]", '{"time": 4.2}', '{"time": 4.2', "<think>4.2"),
    ],
    "span": [
        *('{"start": 2, "end": 1}', '{"start": true, "end": 2}', '{"start": "1", "end": 2}'),
        *(f'[{ONE}, {{"start": NaN, "end": 2}}]', f'[{ONE}, {{"start": 3', f"[{ONE},]"),
        *("{'start': 1, 'end': 2}", "[[1, 2]]", f'{{"spans": [{ONE}]}}', "from 1 to 2 seconds"),
    ],
    "sync": ["yes and no", "not sure", "true", '"maybe"', "nobody knows", '["yes"]'],
    "next_step": ["cut the onion", '{"action": 3}', '{"step": "cut"}'],
    "cross_modal": [ONE, '{"start": 1, "end": Infinity, "description": "x"}'],
    "chain": [f"[{ONE}]", '{"start": 1, "end": 2, "label": "x"}', "[1, 2]"],
    "conditioned": [
        '{"anchor_start": 1, "anchor_end": 2, "target_start": 4, "target_end": 3, "answer": "x"}'
    ],
}
HOSTILE = [
    *("", "[" * 200_000, "[" * 5000 + "4.2" + "]" * 5000, '{"a":' * 40_000, "{x}" * 80_000),
    *('"' + '\\"' * 100_000, "1:" * 100_000, " " * 200_000 + "?", "<think>" * 30_000),
    *(f"{answer} {'x' * 1_000_000}" for answer in ("4.2", '"yes"', ONE)),
]


@pytest.mark.parametrize("name", BAD)
def test_nothing_is_repaired_or_interpreted(name):
    for response in (*BAD[name], *HOSTILE):
        with pytest.raises(Invalid):
            read(name, response)


PIECES = *'[]{}",:\\ 1-.eAB(', '"start"', '"end"', '"label"', "NaN", "</think>", "yes", "answer"


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_a_response_is_an_answer_or_invalid(response):
    for name, category in CATEGORIES.entries.items():
        with contextlib.suppress(Invalid):
            answer = read(name, response)
            assert category.decode(category.encode(answer)) == answer


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        *((each, "B") for each in ("B", "b", "(B)", '"B"', "**B.**", "\uff22", "Option B")),
        ('{"answer": "B"}', "B"),
        ("<answer>B</answer>", "B"),
        ("The answer is B, not A.", "B"),
        ("The answer is A because it barks once.", "A"),
        ("Answer:\nD", "D"),
        ("The answer is B, and I am sure.", "B"),
        ("The answer is A. No, wait. Final answer: C", "C"),
        ("$\\boxed{\\text{C}}$", "C"),
        ("A. no\nB. no\nC. yes\nSo C is correct.", "C"),
        ("B. A dog barks twice", "B"),
        ("It is not true that A is correct; C is correct.", "C"),
        ("It is not a dog so the answer is C", "C"),
        ("I am not sure, but the answer is C", "C"),
        ("B. A is wrong.", "B"),
        ("The answer is B, and A is wrong.", "B"),
        ("The answer is B, A and C are incorrect.", "B"),
        ("Answer: B, C is not supported", "B"),
        ("It isn't the cat - the answer is B", "B"),
        ("He does not laugh\u2014the answer is B.", "B"),
        ("A is not right and B is correct", "B"),
        ("She is not angry which means the answer is B", "B"),
        ("He does not laugh **Answer: B**", "B"),
        ("He does not laugh \\boxed{B}", "B"),
        ("没错答案是B", "B"),
        ("不过选B", "B"),
        ("If there were a dog, the answer would be A. There is none, so I choose C.", "C"),
        ("If I had to guess, the answer would be C.", "C"),
        ("不应选A\uff0c应选C", "C"),
        ("答案是D。", "D"),
        ("我选C", "C"),
        ("a dog barks.", "A"),
        ("The answer is A dog barks twice", "B"),
        ("I hear that a dog barks twice there.", "B"),
        ("我听到有人敲门了", "D"),
        ("It happens 3 times", "C"),
    ],
)
def test_a_choice_is_its_letter_or_its_text(response, letter):
    assert chosen(response, OPTIONS) == letter


@pytest.mark.parametrize(
    "response",
    [
        *("E", "A or B", "A, B", "The answer is A or B.", "答案是A或B", "I cannot tell."),
        *("A cat is heard.", "Speaker B is angry", "It is not option B.", "Option B is wrong."),
        *("A. A dog barks\nB. A dog barks twice", "C. A dog barks", "At 3.5 or 13 s", "At 3:10"),
        *("It isn't that a dog barks", "不是有人敲门", "The answer is B. The answer is C."),
        *("I don't think B is correct.", "Neither A nor B is correct.", "不能选A"),
        *("I can't say whether the answer is A.", "A, B and D are wrong.", "A. is incorrect."),
        *("Answer: A and C are wrong.", "Answer A is not right", "The answer is A or B is not"),
        *HOSTILE[:9],
    ],
    ids=lambda response: response[:20],
)
def test_a_choice_is_never_guessed(response):
    with pytest.raises(Invalid):
        chosen(response, OPTIONS)
