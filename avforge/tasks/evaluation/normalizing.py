"""AVTrace's normalizer: a model that copies the answer out of a response, blind to the truth."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import create_model

from avforge.categories import Category
from avforge.categories.category import Row
from avforge.core.effects import Ask
from avforge.core.errors import Reject
from avforge.core.forms import Form
from avforge.core.state import Reply
from avforge.scoring.parsing import Invalid, spoken_part
from avforge.tasks.asking.replies import outcome_of
from avforge.tasks.asking.rounds import Asker
from avforge.tasks.evaluation.calls import Calls
from avforge.tasks.evaluation.exam import Exam
from avforge.tasks.evaluation.predictions import Prediction
from avforge.tasks.evaluation.setup import Options, load_setup
from avforge.tasks.scheduling import Progress, Threads

# One longer response could outgrow the normalizer's context, and stop the whole run.
_LONGEST = 20_000


def normalize(responses: Sequence[tuple[Category[Any], Row, str]], calls: Calls) -> list[str]:
    """Each response as the strict parser likes it. One that is not sent stays as it is."""
    asks = [_posed(*each, calls) for each in responses]
    replies = calls.replies("normalize", [ask for ask in asks if ask])
    return [
        _reworded(category, replies[ask.key]) if ask else response
        for (category, _, response), ask in zip(responses, asks, strict=True)
    ]


def normalize_predictions(
    exam: Exam, predictions: dict[str, Prediction], manifest: Path, progress: Progress
) -> dict[str, Prediction]:
    """For responses that `evaluate` did not collect."""
    project = load_setup(exam.folder, Options(manifest=manifest), needs="normalizer").project
    responses = [
        (paper.category, row, found.response)
        for paper in exam.papers.values()
        for row in paper.rows
        if (found := predictions.get(row["id"])) and found.response is not None
    ]
    with closing(Asker(project, Threads(progress))) as asker:
        reworded = normalize(responses, Calls(exam.folder, asker))
    pairs = zip(responses, reworded, strict=True)
    return predictions | {row["id"]: Prediction(said, text) for (_, row, said), text in pairs}


def _posed(category: Category[Any], row: Row, response: str, calls: Calls) -> Ask | None:
    with suppress(Invalid):
        if category.normalizable and len(said := spoken_part(response)) <= _LONGEST:
            return calls.posed(
                "normalizer",
                "evaluate/normalize",
                None,
                _form(category),
                question=category.posed(row),
                duration=row["duration"],
                response=said.encode(errors="replace").decode(),
                response_format=category.response_format,
            )
    return None


def _reworded(category: Category[Any], reply: Reply) -> str:
    found: Any = outcome_of(reply, _form(category), None)
    return (
        "" if isinstance(found, Reject) or found.answer is None else category.encode(found.answer)
    )


@cache
def _form(category: Category[Any]) -> type[Form]:
    return create_model("Normalized", __base__=Form, answer=(category.answer_type | None, ...))
