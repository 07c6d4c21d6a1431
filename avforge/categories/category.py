"""What a category of question is, whatever recipe makes its items."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from avforge.core.clock import Seconds, Span
from avforge.core.item import Draft
from avforge.core.labels import words
from avforge.core.source import Material
from avforge.scoring.intervals import Table
from avforge.scoring.parsing import Bare, Invalid, first_value, spoken_part
from avforge.scoring.strata import Stratum, binned

A = TypeVar("A")
Row: TypeAlias = Mapping[str, Any]
"""An item's columns in a release."""
Annexes: TypeAlias = Mapping[str, Sequence[Row]]
"""Rows by the path of their table in a release."""


@dataclass(frozen=True, slots=True)
class Landmark:
    """A stretch of a clip, and what a reviewer is told of it."""

    start: Seconds
    end: Seconds
    text: str


class Category(ABC, Generic[A]):
    """`A` is the type of an answer. The checks raise Reject."""

    name: str
    alias: ClassVar[str | None] = None
    answer_type: ClassVar[Any]
    material: ClassVar[Material] = "video"
    columns: ClassVar[Mapping[str, type]] = {}
    annexes: ClassVar[Mapping[str, Mapping[str, type]]] = {}
    """The columns of tables that describe its sources, by their paths in a release."""
    extra_clips: ClassVar[tuple[str, ...]] = ()
    response_format: ClassVar[str]
    """Tells a model how to write its answer."""
    metrics: ClassVar[tuple[str, ...]] = ("accuracy",)
    primary: ClassVar[str] = "accuracy"
    """The metric of breakdowns and perturbations."""
    errors: ClassVar[tuple[str, ...]] = ()
    """Metrics where less is better. They leave invalid predictions out, as zero would be best."""
    macro_over: ClassVar[str | None] = None
    """A breakdown whose strata weigh the same in `macro_<primary>`."""
    tabled: ClassVar[tuple[str, ...]] = ()
    """Breakdowns that a report shows as a table too."""
    contrast: ClassVar[tuple[str, str, str] | None] = None
    """A breakdown and two of its strata, whose gap a report gives within each of `macro_over`."""
    rivals: ClassVar[tuple[str, str, str] | None] = None
    """A breakdown and two of its strata, which a report plots against each other, run by run."""
    time_and_text: ClassVar[tuple[str, str, str] | None] = None
    """Two metrics that a report plots against each other, and the breakdown that colours items."""
    normalizable: ClassVar[bool] = True
    """Whether the normalizer reads its responses."""
    croppable: ClassVar[bool] = True
    """Whether a training set may have a part of the clip."""
    review_clip: ClassVar[str | None] = None
    """One of `extra_clips`, which starts as the item's own does and shows a reviewer more."""
    blind_size: ClassVar[int] = 32
    """How many questions one person answers for the human reference."""
    blind_strata: ClassVar[tuple[str, ...]] = ("dataset",)
    """Those are even over the first of these columns, and in proportion over the others."""
    labels: ClassVar[tuple[Any, ...]] = ()
    """Every answer, where there are only a few. The audit holds blind guesses to chance."""
    timed: ClassVar[Mapping[str, float | None]] = {}
    """Metrics on which the audit guesses times, each with the IoU or seconds that make a hit."""
    worded: ClassVar[tuple[str, ...]] = ()
    """Metrics on which the audit guesses words."""
    advisory: ClassVar[tuple[str, ...]] = ()
    """Those of them that a small vocabulary raises by itself. They stop no build."""
    needs_timing: ClassVar[bool] = False
    """Whether the label must follow only from how sound and picture line up."""
    method: ClassVar[str] = ""
    """How an answer is made, for the dataset card."""

    def posed(self, row: Row) -> str:
        """The question as it is put to a model, with any options."""
        return str(row["question"])

    def options(self, row: Row) -> Sequence[str]:
        """The words for each value that an answer can have, if the values are only labels."""
        return ()

    def mentions(self, row: Row) -> Sequence[Landmark]:
        """The times that the question itself names, which a blind reviewer may be shown."""
        return ()

    def landmarks(self, row: Row) -> Sequence[Landmark]:
        """Where a reviewer should look, besides at the answer's spans."""
        return ()

    def captions(self, annexes: Annexes) -> Iterable[Landmark]:
        """What the annexes of one clip say happens in it."""
        return ()

    def spans(self, answer: A) -> Sequence[Span]:
        """The times that the answer names. A moment is a span of no length."""
        return ()

    def retimed(self, answer: A, clock: Callable[[Seconds], Seconds]) -> A:
        """The same answer on another clock, such as that of a cropped clip."""
        return answer

    def sought(self, answer: A, metric: str) -> Sequence[Span]:
        """The spans that a blind guess must hit, to score on one of the `timed` metrics."""
        return self.spans(answer)

    def cues(self, row: Row) -> Sequence[object]:
        """What a text-only lookup may go by: the question, its words and their pairs."""
        said = words(row["question"])
        return [said, *said, *pairwise(said)]

    @abstractmethod
    def check(self, bundle: Sequence[Draft]) -> None:
        """What must hold under any rules."""

    def check_giveaways(self, draft: Draft) -> None:
        """Whether the question or the clip hands over the answer."""

    def evidence(self, answer: A, row: Row) -> Sequence[Span]:
        """The times that a model must be given, to be able to answer."""
        return self.spans(answer)

    def check_annexes(self, annexes: Annexes, durations: Mapping[str, Seconds]) -> Iterable[str]:
        """What is wrong with them. `durations` are those of the items' media, by path."""
        return ()

    def read(self, text: str, row: Row) -> A:
        """The strict parser, on a response without its thinking. Raises Invalid."""
        value = first_value(text, Bare.NUMBER | Bare.STRING | Bare.BOOLEAN)
        try:
            return self._adapter.validate_json(json.dumps(value))
        except ValidationError:
            raise Invalid("not of the answer's type") from None

    def interpret(self, response: str, row: Row) -> tuple[A | None, str | None]:
        """The answer that a whole response gives, or else why it gives none."""
        try:
            return self.read(spoken_part(response), row), None
        except Invalid as invalid:
            return None, str(invalid)

    def grade(self, reference: A, prediction: A) -> Sequence[float]:
        """In the order of `metrics`."""
        return (float(reference == prediction),)

    def grade_all(self, references: Iterable[A], predictions: Iterable[A | None]) -> Table:
        """A row for each item and a column for each metric. None is an invalid prediction."""
        failed = [math.nan if metric in self.errors else 0.0 for metric in self.metrics]
        rows = [
            failed if prediction is None else self.grade(reference, prediction)
            for reference, prediction in zip(references, predictions, strict=True)
        ]
        return np.array(rows, dtype=float).reshape(-1, len(self.metrics))

    def agree(self, one: A, other: A) -> bool:
        """Whether two people's answers are the same, but for how they drag a span."""
        grades = zip(self.metrics, self.grade(one, other), strict=True)
        return all(grade >= 0.5 for metric, grade in grades if metric not in self.errors)

    def strata(self, answer: A, row: Row) -> dict[str, Stratum]:
        """The item's place in each breakdown. The bins of duration are AVTrace's."""
        duration = binned(row["duration"], (10, 20, 30, 45), "s")
        return {"source": Stratum(row["dataset"]), "duration": duration}

    def kept(self, answer: A, row: Row) -> Sequence[Span]:
        """What a crop must hold for the answer to stay true."""
        return self.spans(answer)

    def taught(self, answer: A, row: Row) -> str:
        """The response that a model is trained to give. `read` makes the answer of it."""
        return self.encode(answer)

    def encode(self, answer: A) -> str:
        return self._adapter.dump_json(answer, warnings="error").decode()

    def decode(self, text: str) -> A:
        return self._adapter.validate_json(text, strict=True)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of an answer."""
        return self._adapter.json_schema()

    @cached_property
    def _adapter(self) -> TypeAdapter[A]:
        return TypeAdapter(self.answer_type)
