"""The figures that the report, the card and the Croissant file all rest on."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from avforge.categories import CATEGORIES, Category
from avforge.core.audit import Audit
from avforge.core.clock import Seconds
from avforge.core.manifest import About
from avforge.core.release import SOURCES, Release
from avforge.tasks.release.shelf import Shelf

_VERSION = 1
_BINS = 20
_MOST_STRATA = 9
_NON_COMMERCIAL = re.compile(r"\bNC\b|non[- ]?commercial|(research|academic)\b.{0,200}\bonly", re.I)
_UNSTATED = "none stated", "unspecified"


@dataclass(frozen=True, slots=True)
class Census:
    """Of one category."""

    items: int
    median_s: Seconds
    p95_s: Seconds
    structure: str
    durations: tuple[int, ...]
    """Items in equal bins from 0 to `longest_bin_s`. The last also has all that are longer."""
    longest_bin_s: Seconds
    positions: dict[str, tuple[int, ...]]
    """The middles of the answers, in equal shares of their clips: for train, and held out."""
    origins: dict[str, int]
    datasets: dict[str, dict[str, int]]
    """Items by source and split."""
    groups: dict[str, int]


@dataclass(frozen=True, slots=True)
class Terms:
    dataset: str
    videos: int
    license: str
    credit: str

    @property
    def caution(self) -> str:
        if _NON_COMMERCIAL.search(self.license):
            return "non-commercial"
        return "no licence given" if self.license in _UNSTATED else ""


@dataclass(frozen=True, slots=True)
class Facts:
    release: Release
    about: About
    audit: Audit
    censuses: Mapping[str, Census]
    terms: Sequence[Terms]

    @classmethod
    def of(cls, shelf: Shelf, audit: Audit) -> Self:
        release, censuses = shelf.release, {}
        for name in release.counts:
            count = partial(_census, shelf, CATEGORIES.get(name))
            censuses[name] = shelf.remember("census", name, _VERSION, Census, count)
        videos = shelf.read(SOURCES, ["dataset", "license"])
        used = Counter((video["dataset"], video["license"]) for video in videos)
        terms = [
            Terms(dataset, count, license, release.credits.get(dataset, ""))
            for (dataset, license), count in sorted(used.items())
        ]
        about = About.model_validate(release.manifest.get("about", {}))
        return cls(release, about, audit, censuses, terms)

    @property
    def description(self) -> str:
        return self.about.description or (
            "A benchmark of temporal reasoning over video and audio, built by avforge."
        )

    @property
    def models(self) -> list[tuple[str, str]]:
        """Roles and names. After `build --only`, a role can have had several models."""
        methods = self.release.methods.values()
        return list(dict.fromkeys(each for method in methods for each in method.models.items()))

    @property
    def limits(self) -> list[str]:
        origins = sum((Counter(each.origins) for each in self.censuses.values()), Counter[str]())
        limits = {
            "upstream": "answers are the sources' annotations, with their errors. Where those are "
            "in whole seconds, a time can be off by that much.",
            "signal": "answers are annotations moved to an attack in the sound, which another "
            "sound may have made.",
            "model": "answers were written or changed by a model, and can be wrong in ways that "
            "favour models like it.",
            "rendered": "answers follow from edits that were made for this benchmark. Faults in "
            "real recordings can look otherwise.",
        }
        return [
            *(f"{origins[origin]:,} {text}" for origin, text in limits.items() if origins[origin]),
            "Models may have been trained on the sources, and on their annotations.",
            "The audit tries a fixed set of blind baselines. Passing does not rule out others.",
        ]


def _census(shelf: Shelf, category: Category[Any]) -> Census:
    columns = "split", "group_id", "dataset", "answer", "answer_origin", "duration"
    rows = shelf.items(category.name, [*columns, *category.columns])
    durations = np.array([row["duration"] for row in rows])
    longest = max(1.0, float(np.quantile(durations, 0.99)))
    middles: dict[str, list[float]] = defaultdict(list)
    datasets: dict[str, Counter[str]] = defaultdict(Counter)
    groups: dict[str, set[str]] = defaultdict(set)
    answers = [category.decode(row["answer"]) for row in rows]
    for row, answer in zip(rows, answers, strict=True):
        datasets[row["dataset"]][row["split"]] += 1
        groups[row["split"]].add(row["group_id"])
        for span in category.evidence(answer, row) if row["duration"] else ():
            share = (span.start + span.end) / 2 / row["duration"]
            middles["train" if row["split"] == "train" else "held out"].append(share)
    # An answer that is always at the clip's end has no position to show.
    varied = len({round(share, 3) for shares in middles.values() for share in shares}) > 1
    return Census(
        items=len(rows),
        median_s=float(np.median(durations)),
        p95_s=float(np.quantile(durations, 0.95)),
        structure=_structure(category, answers, rows),
        durations=_binned(durations / longest),
        longest_bin_s=longest,
        positions={part: _binned(middles[part]) for part in sorted(middles)[::-1] if varied},
        origins=dict(Counter(row["answer_origin"] for row in rows).most_common()),
        datasets={name: dict(counts) for name, counts in sorted(datasets.items())},
        groups={split: len(names) for split, names in groups.items()},
    )


def _binned(shares: Any) -> tuple[int, ...]:
    return tuple(np.histogram(np.clip(shares, 0, 1), _BINS, (0, 1))[0].tolist())


def _structure(category: Category[Any], answers: Sequence[Any], rows: Sequence[Any]) -> str:
    tallies: dict[str, Counter[tuple[float, str]]] = defaultdict(Counter)
    for answer, row in zip(answers, rows, strict=True):
        for by, stratum in category.strata(answer, row).items():
            tallies[by][stratum.rank, stratum.name] += 1
    parts = [
        f"{by}: {', '.join(f'{name} ({count:,})' for (_, name), count in sorted(tally.items()))}"
        for by, tally in tallies.items()
        if by not in ("source", "duration") and len(tally) <= _MOST_STRATA
    ]
    if not parts:
        counts = Counter(min(2, len(category.spans(answer))) for answer in answers)
        kinds = "no time", "one time or span", "several spans"
        parts = [", ".join(f"{kinds[n]} ({count:,})" for n, count in sorted(counts.items()))]
    return "; ".join(parts)
