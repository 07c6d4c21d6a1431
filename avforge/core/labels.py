"""Class and step labels, compared whatever their spelling."""

import re
from functools import lru_cache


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
