"""Class and step labels, compared whatever their spelling."""

import re
from functools import lru_cache

_EMPTY_WORDS = {"a", "an", "and", "by", "in", "of", "on", "people", "playing", "the", "to", "with"}
# Datasets name one sound differently, and some name it more finely than others.
_FAMILIES = {
    "dog": "dog bark howl puppy",
    "cat": "cat meow purr",
    "bird": "bird chirp crow chicken rooster goose turkey woodpecker mynah",
    "livestock": "goat sheep bleat cattle cow bull",
    "voice": "speech speak talk shout whisper babbling sing choir vocal boxing",
    "laugh": "laugh laughter sniggering giggle",
    "cry": "cry sobbing baby infant",
    "crowd": "crowd cheer clap clapping applause booing battle",
    "engine": "engine car auto racing truck bus motorcycle motorboat vehicle driving skidding",
    "aircraft": "aircraft airplane helicopter missile",
    "alarm": "siren alarm horn honking",
    "machine": "chainsaw mower mowing blender vacuum dryer shaver",
    "plucked": "guitar banjo mandolin ukulele sitar zither harp",
    "bowed": "violin fiddle cello erhu orchestra",
    "wind": "flute clarinet saxophone bassoon trumpet cornet trombone shofar orchestra",
    "keys": "piano synthesizer organ accordion harmonica",
    "drum": "drum cymbal tabla",
    "water": "water ocean sea waves rain burbling sailing flush fluid",
    "blast": "fireworks explosion thunder gun",
}


@lru_cache(maxsize=65_536)
def words(label: str) -> tuple[str, ...]:
    """Lower-case words. Each Chinese or Japanese character counts as one."""
    unspaced = "\u3040-\u30ff\u3400-\u9fff"
    return tuple(re.findall(rf"[{unspaced}]|[^\W_{unspaced}]+", label.casefold()))


def canonical(label: str) -> str:
    return " ".join(words(label)) or label


def contains(text: str, label: str) -> bool:
    """Whether the label's words occur in the text, whole and in order."""
    return f" {canonical(label)} " in f" {canonical(text)} "


def spoken(label: str) -> str:
    """The label as a question shows it."""
    return " ".join(label.replace("_", " ").split())


def related(one: str, other: str) -> bool:
    """Whether one class could be taken for the other. In doubt, it could."""
    return not _stems(one).isdisjoint(_stems(other))


@lru_cache(maxsize=65_536)
def _stems(label: str) -> frozenset[str]:
    stems = {_stem(word) for word in words(label) if word not in _EMPTY_WORDS}
    kin = {name for name, family in _FAMILIES.items() if stems & {*map(_stem, family.split())}}
    return frozenset({canonical(label)} | stems | {f"family:{name}" for name in kin})


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word)
