"""Overlap in words: AVTrace's equations 6 and 7."""

import re
from collections import Counter
from functools import lru_cache

from avforge.core.labels import normal_form
from avforge.scoring.matching import f1, ordered_matches

TEXT_METRICS = "token_f1", "rouge_l", "exact_match"

_UNSPACED = "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_TOKEN = re.compile(rf"[^\W{_UNSPACED}]+|\w")
_CACHED_LENGTH = 200


def tokens(text: str) -> tuple[str, ...]:
    """The paper's runs of word characters, but each Chinese or Japanese character is one."""
    return _cached_tokens(text) if len(text) <= _CACHED_LENGTH else _tokens(text)


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(normal_form(text).lower()))


_cached_tokens = lru_cache(maxsize=65_536)(_tokens)


def token_f1(reference: str, prediction: str) -> float:
    wanted, given = tokens(reference), tokens(prediction)
    if wanted == given:
        return 1.0
    if set(wanted).isdisjoint(given):
        return 0.0
    return f1((Counter(wanted) & Counter(given)).total(), len(wanted), len(given))


def text_scores(reference: str, prediction: str) -> tuple[float, float, float]:
    """In the order of TEXT_METRICS."""
    wanted, given = tokens(reference), tokens(prediction)
    places: dict[str, list[int]] = {token: [] for token in wanted}
    for place, token in enumerate(given):
        if token in places:
            places[token].append(place)
    common = ordered_matches([places[token] for token in wanted])
    rouge_l = f1(common, len(wanted), len(given))
    return token_f1(reference, prediction), rouge_l, float(wanted == given)
