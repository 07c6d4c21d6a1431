"""Guesses of when something happens, from where such answers lie in other clips."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from avforge.categories import Category
from avforge.core.clock import Seconds, Span
from avforge.gates.blind.baseline import Baseline, Case, commonest
from avforge.gates.blind.places import Floats, Sought, edges_of, rulers_along

_Part: TypeAlias = Callable[[Case], Span]
_Rulers: TypeAlias = Callable[[Sequence[Case]], list[Floats]]

_MOST_KNOWN = 2_000


def _clip(case: Case) -> Span:
    return Span(0.0, case.duration)


def _scene(case: Case) -> Span:
    return case.scene


def _longest_shot(case: Case) -> Span:
    return max((span for span, _ in case.shots), key=lambda span: span.length)


def _second_shot(case: Case) -> Span:
    return case.shots[:2][-1][0]


def _last_shot(case: Case) -> Span:
    return case.shots[-1][0]


def _along(part: _Part, cases: Sequence[Case]) -> list[Floats]:
    return rulers_along(edges_of(list(map(part, cases))))


_RULERS: Mapping[str, _Rulers] = {
    "constant_time": lambda cases: _along(_clip, cases)[:1],
    "relative_time": lambda cases: _along(_clip, cases)[1:],
    "seam_time": lambda cases: [
        *_along(_longest_shot, cases),
        *_along(_second_shot, cases)[:2],
        *_along(_last_shot, cases)[:1],
    ],
    "scene_time": partial(_along, _scene),
}
_WHOLES: Mapping[str, _Part] = {"whole_clip": _clip, "whole_scene": _scene}


def time_baselines(category: Category[Any], cases: Sequence[Case]) -> Iterator[Baseline]:
    for metric in category.timed:
        guesses = {name: partial(_best_constant, metric, each) for name, each in _RULERS.items()}
        if any(span.length for span in category.sought(cases[0].answer, metric)):
            guesses |= {name: partial(_whole, metric, part) for name, part in _WHOLES.items()}
        for name, guess in guesses.items():
            yield Baseline(name, guess, [metric], most_known=_MOST_KNOWN)


def _whole(metric: str, part: _Part, known: Sequence[Case], asked: Sequence[Case]) -> list[Any]:
    return _answers(metric, known, list(map(part, asked)))


def _best_constant(
    metric: str, rulers: _Rulers, known: Sequence[Case], asked: Sequence[Case]
) -> list[Any]:
    category = known[0].category
    answers = [category.sought(case.answer, metric) for case in known]
    sought, fits = Sought.of(answers, category.timed[metric]), []
    for ruler, asked_ruler in zip(rulers(known), rulers(asked), strict=True):
        totals = sought.scores(ruler, guesses := sought.guesses(ruler)).sum(axis=1)
        fits.append((totals.max(), guesses[:, totals.argmax()], asked_ruler))
    _, guess, (origins, units) = max(fits, key=lambda fit: fit[0])
    starts, ends = ((origins + edge * units).tolist() for edge in guess)
    return _answers(metric, known, list(map(Span, starts, ends)))


def _answers(metric: str, known: Sequence[Case], guesses: Sequence[Span]) -> list[Any]:
    """A plain, common answer, moved and stretched onto each guess."""
    category = known[0].category
    counts = [len(category.sought(case.answer, metric)) for case in known]
    fewest = min(counts)
    model = commonest([case for case, n in zip(known, counts, strict=True) if n == fewest]).answer
    spans = category.sought(model, metric)
    start, length = spans[0].start, spans[-1].end - spans[0].start

    def clock(guess: Span, time: Seconds) -> Seconds:
        return guess.start + (time - start) * (guess.length / length if length else 1.0)

    return [category.retimed(model, partial(clock, guess)) for guess in guesses]
