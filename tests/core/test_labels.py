import pytest
from hypothesis import given
from hypothesis import strategies as st

from avforge.core.labels import canonical, contains, describes, phrases, related, spoken
from avforge.core.vocabulary import PHRASES


@pytest.mark.parametrize(
    ("label", "dataset", "phrase"),
    [
        ("Baby_cry_infant_cry", "llp", "baby crying"),
        ("Baby cry, infant cry", "table", "baby crying"),
        ("Race car, auto racing", "ave", "race car"),
        ("Frying_(food)", "llp", "frying food"),
        ("Acoustic_guitar", "llp", "acoustic guitar"),
        (" Human:Speech", "perception_test", "human speech"),
        ("Interaction: fluid", "perception_test", "liquid moving"),
        ("playing base guitar", "unav100", "playing bass guitar"),
        ("1. People", "r_avst", "People"),
        ("Bark", "ave", "dog barking"),
        ("bag:garbage", "table", "garbage bag"),
        ("liquid:washing:up", "table", "washing up liquid"),
        ("take plate.", "epic_kitchens_100", "take plate"),
        ("狗叫。", "table", "狗叫"),
        ("Bark", "table", "Bark"),
        ("Anna waves, then sits", "table", "Anna waves, then sits"),
        ("alarm:false", "table", "alarm (false)"),
        ("bell at 12:30", "table", "bell at 12:30"),
        ("made in the U.S.", "table", "made in the U.S."),
    ],
)
def test_spoken(label, dataset, phrase):
    assert spoken(label, dataset) == phrase


@given(st.text("xyzXé狗1 _:,.()-#", min_size=1))
def test_an_unknown_label_keeps_its_words(label):
    def letters(text):
        return [each for each in text if each.isalnum() or each == "#"]

    assert letters(spoken(label)) == letters(label)


@given(st.sets(st.sampled_from([*PHRASES, *PHRASES.values(), "bag:garbage", "garbage bag"])))
def test_two_classes_of_a_video_never_share_a_phrase(labels):
    said = phrases(labels)
    assert len({*map(canonical, said.values())}) == len({*map(canonical, labels)})


@pytest.mark.parametrize(
    "pair", [("C", "C#"), ("A+", "A-"), ("-5", "5"), ("कि", "का"), ("🐕", "🐈")]
)
def test_a_sign_or_a_vowel_mark_tells_classes_apart(pair):
    assert canonical(pair[0]) != canonical(pair[1])


def test_spelling_does_not():
    assert canonical("Horse_clip-clop.") == canonical(" horse clip clop")
    assert contains('Is "Wash cup" next?', "wash_cup")
    assert contains("先切菜再炒", "切菜")
    assert not contains("wash cupboard", "wash cup")


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("Bark", "dog howling", True),
        ("Speech", "A young woman", True),
        ("Fighter jets", "Fixed-wing aircraft, airplane", True),
        ("Lawnmower", "lawn mowing", True),
        ("Interaction:dropping", "drop", True),
        ("take glasses", "glass", True),
        ("狗叫", "小狗", True),
        ("playing violin", "playing tennis", False),
        ("people clapping", "people eating", False),
        ("Cat", "cattle mooing", False),
    ],
)
def test_related(one, other, alike):
    assert related(one, other) == related(other, one) == alike


@pytest.mark.parametrize(
    ("label", "other", "fits"),
    [
        ("dog bark", "Two dogs barking", True),
        ("狗", "小狗叫", True),
        ("piano music", "music", False),
        ("cat", "cattle", False),
        ("?", "!", False),
    ],
)
def test_describes(label, other, fits):
    assert describes(label, other) == fits
