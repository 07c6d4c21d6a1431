"""The commands as functions, for scripts and notebooks. Other modules may move; these stay."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from avforge.core.audit import Audit
from avforge.core.errors import AvforgeError, BuildError, InputError
from avforge.core.item import Split
from avforge.flows.launch import run_build
from avforge.flows.launch import run_evaluation as evaluate
from avforge.flows.launch import run_perturbation as perturb
from avforge.review import diff as diffing
from avforge.review import trail
from avforge.tasks import formats
from avforge.tasks.evaluation import score
from avforge.tasks.evaluation.exam import open_exam
from avforge.tasks.formats import materializing
from avforge.tasks.formats.lines import prompt_of
from avforge.tasks.pipeline import planning
from avforge.tasks.pipeline.building import Built
from avforge.tasks.project import load_project
from avforge.tasks.release import auditing, verifying

__all__ = [
    "AvforgeError",
    "BuildError",
    "InputError",
    "audit",
    "build",
    "diff",
    "evaluate",
    "explain",
    "export",
    "materialize",
    "perturb",
    "plan",
    "questions",
    "score",
    "verify",
]

Place: TypeAlias = Path | str


def plan(manifest: Place) -> planning.Forecast:
    return planning.plan(load_project(Path(manifest)))


def build(manifest: Place, *, only: str | None = None, accept_lost_media: bool = False) -> Built:
    return run_build(Path(manifest), only=only, accept_lost_media=accept_lost_media)


def questions(
    release: Place, *, split: Split = "test", only: Iterable[str] = ()
) -> list[dict[str, str]]:
    """All that a model may be given. With a `response` added, each is a prediction for `score`."""
    exam = open_exam(Path(release), split, _several(only))
    return [
        {
            "id": row["id"],
            "release": exam.edition.identity,
            "category": name,
            "prompt": prompt_of(paper.category, row),
            "media": str(exam.folder / exam.shelf.media(row).id),
        }
        for name, paper in exam.papers.items()
        for row in paper.rows
    ]


def verify(release: Place, *, deep: bool = False) -> verifying.Verification:
    return verifying.verify(Path(release), deep=deep)


def audit(release: Place, *, split: Split | None = None) -> Audit:
    return auditing.audit(Path(release), split)


def diff(old: Place, new: Place) -> diffing.Diff:
    return diffing.diff(Path(old), Path(new))


def explain(release: Place, name: str) -> list[trail.Trail]:
    return trail.explain(Path(release), name)


def export(
    release: Place,
    format: str,
    out: Place,
    *,
    split: Split | None = None,
    exclude: Collection[str] = (),
    **options: Any,
) -> formats.Exported:
    """`options` are the format's own, such as `withhold_test`."""
    excluded = _several(exclude)
    return formats.export(Path(release), format, Path(out), split, exclude=excluded, **options)


def materialize(
    release: Place, media: Place | Iterable[Place], out: Place
) -> materializing.Materialized:
    folders = [Path(each) for each in _several(media)]
    return materializing.materialize(Path(release), folders, Path(out))


def _several(given: Place | Iterable[Place]) -> list[str]:
    """One name is not taken for its letters."""
    return [str(given)] if isinstance(given, Path | str) else [str(each) for each in given]
