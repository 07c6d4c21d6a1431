"""Guesses of a label from a clip's traits, none of which says when anything happens."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from avforge.categories import Category
from avforge.gates.blind.baseline import Baseline, Case

_PARTS = {
    "metadata": ("file",),
    "sound_only": ("sound",),
    "picture_only": ("picture",),
    # Trees can learn "both streams have seams, or neither", which a linear model cannot.
    "both_untimed": ("sound", "picture"),
}
_TREES = 48
_CASES_PER_TREE = 4


def classifier_baselines(category: Category[Any]) -> Iterator[Baseline]:
    for name, parts in _PARTS.items() if category.needs_timing else ():
        yield Baseline(name, partial(_forest, parts), [category.primary], _is_measured)


def _is_measured(case: Case) -> bool:
    return case.traits is not None


def _forest(parts: Sequence[str], known: Sequence[Case], asked: Sequence[Case]) -> list[Any]:
    from sklearn.ensemble import RandomForestClassifier  # takes a second

    def table(cases: Sequence[Case]) -> Any:
        return np.array([np.hstack([c.traits[part] for part in parts]) for c in cases if c.traits])

    labels = known[0].category.labels
    trees = min(_TREES, 1 + len(known) // _CASES_PER_TREE)
    forest = RandomForestClassifier(trees, min_samples_leaf=2, max_features=0.3, random_state=0)
    forest.fit(table(known), [labels.index(case.answer) for case in known])
    return [labels[place] for place in forest.predict(table(asked))]
