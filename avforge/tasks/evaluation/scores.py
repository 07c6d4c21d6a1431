"""Scores a model's responses against a release."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from avforge.core.errors import InputError
from avforge.core.files import write_durably
from avforge.core.item import Split
from avforge.tasks.evaluation.exam import Edition, Exam, open_exam
from avforge.tasks.evaluation.marking import MISSING, Marks, Summary, mark
from avforge.tasks.evaluation.predictions import Prediction, Predictions, read_predictions
from avforge.tasks.parquet import write_rows
from avforge.tasks.scheduling import Progress, unwatched

FORMAT_VERSION = 1
SCORES = "scores.json"
ITEMS = "items.parquet"


@dataclass(frozen=True)
class Scores:
    """`scores["onset"]["acc@1s"]` is a headline figure."""

    release: Edition
    split: Split
    strict: Mapping[str, Marks]
    normalized: Mapping[str, Marks] | None = None

    @property
    def marks(self) -> Mapping[str, Marks]:
        """Those of the headline."""
        return self.normalized or self.strict

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return {name: marks.summary() for name, marks in self.marks.items()}

    @cached_property
    def strict_summaries(self) -> dict[str, Summary]:
        if not self.normalized:
            return self.summaries
        return {name: marks.summary() for name, marks in self.strict.items()}

    def __getitem__(self, category: str) -> dict[str, float | None]:
        return _figures(self.summaries[category])

    @property
    def missing(self) -> dict[str, int]:
        return {name: marks.faults.count(MISSING) for name, marks in self.strict.items()}

    @property
    def invalid(self) -> dict[str, dict[str, int]]:
        """How many responses were invalid, by the reason."""
        counts = {name: Counter(filter(None, marks.faults)) for name, marks in self.marks.items()}
        return {name: dict(reasons.most_common()) for name, reasons in counts.items()}

    def as_dict(self) -> dict[str, Any]:
        """What `score --json` prints."""
        summaries = self.summaries.items()
        return {
            **{name: self[name] for name in self.marks},
            "intervals": {
                name: {metric: [each.low, each.high] for metric, each in summary.metrics.items()}
                for name, summary in summaries
            },
            "breakdowns": {name: asdict(summary)["breakdowns"] for name, summary in summaries},
            "parser": "normalizer" if self.normalized else "strict",
            "strict": {name: _figures(each) for name, each in self.strict_summaries.items()},
            "missing": self.missing,
            "invalid": self.invalid,
            "release": asdict(self.release),
            "split": self.split,
            "format_version": FORMAT_VERSION,
        }

    def save(self, folder: Path) -> None:
        """Writes `scores.json`, and a record of each item."""
        metrics = [metric for each in self.marks.values() for metric in each.paper.category.metrics]
        names = "id", "category", "group_id", "dataset", "parser", "answer", "prediction", "invalid"
        columns: dict[str, type] = dict.fromkeys((*names, "release"), str)
        write_rows(folder / ITEMS, columns | dict.fromkeys(metrics, float), self._records())
        write_durably(folder / SCORES, to_json(self.as_dict(), indent=1) + b"\n")

    def _records(self) -> Iterator[dict[str, Any]]:
        for parser, marked in (("strict", self.strict), ("normalizer", self.normalized or {})):
            for name, marks in marked.items():
                category, values = marks.paper.category, marks.values.tolist()
                items = zip(marks.paper.rows, marks.predictions, marks.faults, values, strict=True)
                for row, prediction, fault, grades in items:
                    yield {
                        **row,
                        **({} if fault else {"prediction": category.encode(prediction)}),
                        **dict(zip(category.metrics, grades, strict=True)),
                        "category": name,
                        "parser": parser,
                        "invalid": fault,
                        "release": self.release.checksum,
                    }


def score(
    release: Path | str,
    predictions: Predictions,
    *,
    split: Split = "test",
    only: Iterable[str] = (),
    answered_only: bool = False,
    normalizer: Path | str | None = None,
    progress: Progress = unwatched,
) -> Scores:
    """`predictions` is a JSON Lines file, or records with `id` and `response`.

    An item with no prediction counts as invalid, unless `answered_only` leaves it out.
    `normalizer` is a manifest whose `models.normalizer` reads the responses for the headline.
    """
    exam = open_exam(Path(release), split, [only] if isinstance(only, str) else only)
    given = read_predictions(predictions, exam)
    if normalizer:
        # The model client takes longer to import than most scoring takes.
        from avforge.tasks.evaluation.normalizing import normalize_predictions

        given = normalize_predictions(exam, given, Path(normalizer), progress)
    return score_exam(exam, given, answered_only=answered_only)


def score_exam(
    exam: Exam, predictions: Mapping[str, Prediction], *, answered_only: bool = False
) -> Scores:
    answered = [each for each in predictions.values() if each.response is not None]
    reworded = sum(each.normalized is not None for each in answered)
    if 0 < reworded < len(answered):
        raise InputError(f"only {reworded:,} of {len(answered):,} predictions have `normalized`")
    strict, normalized, absent = {}, {}, Prediction(None)
    for name, paper in exam.papers.items():
        if answered_only:
            paper = paper.picked([i for i, r in enumerate(paper.rows) if r["id"] in predictions])
        if given := [predictions.get(row["id"], absent) for row in paper.rows]:
            strict[name] = mark(paper, [each.response for each in given])
            if reworded:
                texts = [each.normalized for each in given]
                normalized[name] = mark(paper, texts, empty="no answer that the normalizer found")
    if not strict:
        raise InputError("there are no predictions to score")
    return Scores(exam.edition, exam.split, strict, normalized or None)


def _figures(summary: Summary) -> dict[str, float | None]:
    values = {metric: estimate.value for metric, estimate in summary.metrics.items()}
    return {"n": summary.metrics["valid_rate"].n, **values}
