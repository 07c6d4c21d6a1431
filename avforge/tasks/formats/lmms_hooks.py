"""What avforge's lmms-eval tasks call. An export has this file as `utils.py`.

lmms-eval pins a PyAV that avforge cannot use, so the two may not share an environment. Where
avforge is not installed, its scorer is imported from the archive beside this file.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

_FOLDER = Path(__file__).resolve().parent
_SCORER = str(_FOLDER / "scorer.zip")


def media(doc: Mapping[str, Any]) -> list[str]:
    return [str(_FOLDER / doc["media"])]


def prompt(doc: Mapping[str, Any], lmms_eval_specific_kwargs: object = None) -> str:
    return str(doc["prompt"])


def score(doc: Mapping[str, Any], responses: Sequence[str]) -> dict[str, dict[str, Any]]:
    if _SCORER not in sys.path:
        sys.path.append(_SCORER)
    from avforge.categories import CATEGORIES

    category = CATEGORIES.get(doc["category"])
    answer = category.decode(doc["answer"])
    prediction, fault = category.interpret(responses[0], doc)
    [grades] = category.grade_all([answer], [prediction]).tolist()
    scores = {
        "valid_rate": float(fault is None),
        **dict(zip(category.metrics, grades, strict=True)),
    }
    results = {name: {"score": value, "group": doc["group_id"]} for name, value in scores.items()}
    if category.macro_over:
        stratum = category.strata(answer, doc)[category.macro_over].name
        results[f"macro_{category.primary}"] = results[category.primary] | {"stratum": stratum}
    return results


def mean(results: Sequence[Mapping[str, Any]]) -> float:
    """Strata weigh the same. An error has no value for an invalid response."""
    strata = defaultdict(list)
    for each in results:
        if not math.isnan(each["score"]):
            strata[each.get("stratum")].append(each["score"])
    return fmean(map(fmean, strata.values())) if strata else math.nan
