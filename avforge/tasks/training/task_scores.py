"""The task metrics of AVTrace's Table 4. Each scores all of a task's responses together."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from string import ascii_uppercase
from typing import TypeAlias

from avforge.core.errors import InputError, suggest
from avforge.scoring.choices import chosen
from avforge.scoring.parsing import Invalid
from avforge.scoring.text import text_scores, tokens
from avforge.tasks.training.records import Record

_Answered: TypeAlias = Sequence[tuple[Record, str]]


def _accuracy(answered: _Answered) -> float:
    return fmean(_is_right(record, response) for record, response in answered)


def _is_right(record: Record, response: str) -> bool:
    if not (options := record.columns.get("options")):
        return tokens(response) == tokens(record.target)
    try:
        return chosen(response, options) == record.target.strip()
    except Invalid:
        return False


def _wer(answered: _Answered) -> float:
    from rapidfuzz.distance import Levenshtein

    pairs = [(tokens(record.target), tokens(response)) for record, response in answered]
    errors: int = sum(Levenshtein.distance(*pair) for pair in pairs)
    return errors / max(1, sum(len(wanted) for wanted, _ in pairs))


def _edit_distance(answered: _Answered) -> float:
    from rapidfuzz.distance import Levenshtein

    return fmean(Levenshtein.normalized_distance(r.target, said) for r, said in answered)


def _bleu(answered: _Answered) -> float:
    from sacrebleu import corpus_bleu

    targets = [record.target for record, _ in answered]
    return float(corpus_bleu([said for _, said in answered], [targets], tokenize="13a").score)


def _rouge_l(answered: _Answered) -> float:
    return fmean(text_scores(record.target, response)[1] for record, response in answered)


METRICS: Mapping[str, Callable[[_Answered], float]] = {
    "accuracy": _accuracy,
    "wer": _wer,
    "edit_distance": _edit_distance,
    "bleu": _bleu,
    "rouge_l": _rouge_l,
}


def metric_of(records: Sequence[Record]) -> str | None:
    """That of a task's first record. All are checked now, before any model is loaded."""
    metric = records[0].columns.get("metric")
    if metric is not None and str(metric) not in METRICS:
        hint = suggest(str(metric), METRICS)
        raise InputError(f"{records[0]}: there is no metric {metric!r}. {hint}")
    for record in records:
        if record.columns.get("metric", metric) != metric:
            raise InputError(f"{record}: a task has one `metric`, which its first line gives")
        if metric == "accuracy" and (options := record.columns.get("options")):
            listed = isinstance(options, list) and all(isinstance(o, str) for o in options)
            letters = [*ascii_uppercase[: len(options)]] if listed else []
            if record.target.strip() not in letters or options[len(letters) :]:
                raise InputError(f"{record}: `options` must be texts, and `target` one's letter")
    return metric
