"""Guesses from text alone: the commonest answer, the question's words, and the options' form."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

from avforge.categories import Category
from avforge.core.clock import Span
from avforge.gates.blind.baseline import Baseline, Case, commonest

_Measure: TypeAlias = Callable[[Sequence[str]], Sequence[Any]]
"""A value for each option, by which they can be ranked."""

# As if each cue had also been seen this often with other answers, so that rare ones count less.
_DOUBT = 1.0
_MOST_KNOWN = 20_000
_TIME = re.compile(r"\d+(?:\.\d+)?(?:\s*[:\uff1a\u5206]\s*\d+(?:\.\d+)?){0,2}")


def text_baselines(category: Category[Any]) -> Iterator[Baseline]:
    if metrics := [category.primary] if category.labels else category.worded:
        yield Baseline("majority", _majority, metrics)
        yield Baseline("lookup", _lookup, metrics, most_known=_MOST_KNOWN)
    if category.labels:
        yield Baseline("option_length", partial(_by_rank, [_lengths]), metrics, _has_options)
        spacing = partial(_by_rank, [_gaps, _distances, _times])
        yield Baseline("option_spacing", spacing, metrics, _has_times)


def _majority(known: Sequence[Case], asked: Sequence[Case]) -> list[Any]:
    return [commonest(known).answer] * len(asked)


def _lookup(known: Sequence[Case], asked: Sequence[Case]) -> list[Any]:
    """A decision list: of a question's cues, the one that was surest of its answer decides."""
    wanted = {cue for case in asked for cue in case.cues}
    seen: dict[object, list[str]] = defaultdict(list)
    for case in known:
        for cue in wanted.intersection(case.cues):
            seen[cue].append(case.words)
    rules = {}
    for cue, answers in seen.items():
        [(words, count)] = Counter(answers).most_common(1)
        rules[cue] = count / (len(answers) + _DOUBT), words
    examples, fallback = {case.words: case for case in known}, (0.0, commonest(known).words)
    chosen = (max((rules.get(cue, fallback) for cue in c.cues), default=fallback) for c in asked)
    return [examples[words].answer for _, words in chosen]


def _by_rank(
    measures: Sequence[_Measure], known: Sequence[Case], asked: Sequence[Case]
) -> list[Any]:
    """Finds that the right option tends to be the longest, say, or the second earliest."""

    def ranked(measure: _Measure, case: Case) -> list[Any]:
        values = measure(case.category.options(case.row))
        order = sorted(range(len(values)), key=values.__getitem__)
        return [case.category.labels[place] for place in order]

    ranks = Counter((m, ranked(m, case).index(case.answer)) for m in measures for case in known)
    [((measure, rank), _)] = ranks.most_common(1)
    return [ranked(measure, case)[rank] for case in asked]


def _has_options(case: Case) -> bool:
    return len(case.category.options(case.row)) == len(case.category.labels)


def _has_times(case: Case) -> bool:
    return _has_options(case) and all(map(_TIME.search, case.category.options(case.row)))


def _lengths(options: Sequence[str]) -> list[int]:
    return list(map(len, options))


def _times(options: Sequence[str]) -> list[Span]:
    """From an option's first number or clock time to its last."""
    found = [[_seconds(time) for time in _TIME.findall(option)] for option in options]
    return [Span(times[0], times[-1]) for times in found]


def _seconds(time: str) -> float:
    parts = reversed(re.findall(r"[\d.]+", time))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def _apart(options: Sequence[str]) -> list[tuple[list[float], Span]]:
    spans = _times(options)
    return [
        ([max(a.start - b.end, b.start - a.end, 0.0) for b in spans if b is not a], a)
        for a in spans
    ]


def _gaps(options: Sequence[str]) -> list[tuple[float, Span]]:
    return [(min(gaps), span) for gaps, span in _apart(options)]


def _distances(options: Sequence[str]) -> list[tuple[float, Span]]:
    return [(sum(gaps), span) for gaps, span in _apart(options)]
