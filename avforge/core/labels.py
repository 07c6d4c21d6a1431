"""Class and step labels, compared and worded whatever their spelling."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from avforge.core.vocabulary import COMMON_NOUNS_ONLY, FAMILIES, HEAD_NOUNS, OWN_PHRASES, PHRASES

_EMPTY_WORDS = {"a", "an", "and", "by", "in", "of", "on", "or", "the", "to", "with"}
_EMPTY_WORDS |= {"being", "people", "playing", "something"}

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = r"!\"&'()*,\-./:;?@\[\\\]_`{|}~¡«·»¿\u200b-\u2027\u3001-\u3003\u3008-\u3011"
# Signs and vowel marks stay, since `C#` is not `C`, nor `-5` `5`. A hyphen that joins words goes.
_WORD = re.compile(
    rf"[{_UNSPACED}]|(?:(?<!\w)-(?=\d))?[^\s{_PUNCTUATION}{_UNSPACED}]+(?:-(?![\w-]))?"
)
_PILE = re.compile(r"([^\w\0-\x7f]{100})[^\w\0-\x7f]+")


def normal_form(text: str) -> str:
    """NFKC, for comparing. It takes quadratic time on a pile of accents, so that is cut short."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _PILE.sub(r"\1", text))


@lru_cache(maxsize=65_536)
def words(label: str) -> tuple[str, ...]:
    """Lower-case words. Each Chinese or Japanese character counts as one."""
    return tuple(_WORD.findall(normal_form(label).casefold()))


@lru_cache(maxsize=65_536)
def canonical(label: str) -> str:
    return " ".join(words(label)) or label


def contains(text: str, label: str) -> bool:
    """Whether the label's words occur in the text, whole and in order."""
    return f" {canonical(label)} " in f" {canonical(text)} "


@lru_cache(maxsize=65_536)
def stems(label: str) -> tuple[str, ...]:
    return tuple(map(_stem, words(label)))


def describes(label: str, other: str) -> bool:
    """Whether the other is a kind of it: `dog bark` describes `two dogs barking`."""
    return contains(" ".join(stems(other)) or other, " ".join(stems(label)) or label)


@lru_cache(maxsize=65_536)
def spoken(label: str, dataset: str = "") -> str:
    """The label as a question shows it. One that is not known keeps all its words.

    `dataset` is the name of the converter that read it.
    """
    key = canonical(label)
    if known := OWN_PHRASES.get((dataset, key)) or PHRASES.get(key):
        return known
    head, *modifiers = label.strip().split(":")
    if head in HEAD_NOUNS and all(word.isalpha() for word in modifiers):
        return " ".join([*modifiers, head])
    if dataset == "r_avst":
        # Some of its objects come from a numbered list, and some from the start of a sentence.
        label = re.sub(r"^\d\. ", "", label)
        label = re.sub(r"^(An?|The) ", lambda article: article[0].lower(), label)
    return _tidied(label.lower() if dataset in COMMON_NOUNS_ONLY else label)


def phrases(labels: Iterable[str], dataset: str = "") -> dict[str, str]:
    """How each label of one video is spoken. Two classes never get the same phrase."""
    said = {label: spoken(label, dataset) for label in labels}
    classes: dict[str, str] = {}
    for label, phrase in said.items():
        if classes.setdefault(canonical(phrase), canonical(label)) != canonical(label):
            return {label: _tidied(label) for label in said}
    return said


def _tidied(label: str) -> str:
    """The same words in the same order, without the marks of a file format or a sentence."""
    text = " ".join(label.replace("_", " ").split())
    text = re.sub(r"(?<=\w\w)[.\u3002]$", "", text)
    text = re.sub(r"^([^:()]*[^\W\d]) ?: ?([^\W\d][^:()]*)$", r"\1 (\2)", text)
    return text or label


@lru_cache(maxsize=262_144)
def related(one: str, other: str) -> bool:
    """Whether one class could be taken for the other. In doubt, it could."""
    return not _kin(one).isdisjoint(_kin(other))


@lru_cache(maxsize=65_536)
def kin_of(labels: frozenset[str]) -> frozenset[str]:
    """Two sets share some of these if a class of one is related to a class of the other."""
    return frozenset[str]().union(*map(_kin, labels))


@lru_cache(maxsize=65_536)
def _kin(label: str) -> frozenset[str]:
    own = {_stem(word) for word in words(label) if word not in _EMPTY_WORDS}
    kin = {f"family:{name}" for name, family in _families() if not family.isdisjoint(own)}
    return frozenset({canonical(label)} | own | kin)


@cache
def _families() -> list[tuple[str, set[str]]]:
    return [(name, {*map(_stem, family.split())}) for name, family in FAMILIES.items()]


def _stem(word: str) -> str:
    """`drop`, `drops` and `dropping` have one stem, as have `glass` and `glasses`."""
    stem = re.sub(r"(?<=\w{3})(ing|ed|es|e|(?<!s)s)$", "", word)
    return re.sub(r"(?<=\w{2})([a-z])\1$", r"\1", stem)
