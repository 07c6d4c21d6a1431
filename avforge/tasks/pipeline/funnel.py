"""What each stage took in, kept and rejected, counted and put into words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from avforge.core.item import STAGES, Rejection, Tally
from avforge.tasks.scheduling import Scheduler


def category_funnel(
    category: str, proposed: Mapping[str, int], rejections: Iterable[Rejection]
) -> Iterator[Tally]:
    rejected = Counter((each.dataset, each.stage) for each in rejections)
    for dataset, entered in proposed.items():
        for stage in STAGES[STAGES.index("propose") :]:
            lost = rejected[dataset, stage]
            yield Tally(category, dataset, stage, entered, entered - lost, lost)
            entered -= lost


def by_reason(rejections: Iterable[Rejection]) -> dict[str, int]:
    return dict(Counter(rejection.reason for rejection in rejections).most_common())


def reasons_of(rejections: Sequence[Rejection]) -> str:
    """The commonest reasons with their counts, and one case of the first."""
    counts = list(by_reason(rejections).items())[:4]
    case = next(each for each in rejections if each.reason == counts[0][0])
    listed = ", ".join(f"{count:,} {reason}" for reason, count in counts)
    return f"{listed}; for example {case.video_id}: {case.detail}"


def why_empty(rejections: Sequence[Rejection]) -> str:
    if not rejections:
        return "no source has the annotations that it needs"
    return f"every candidate was rejected ({reasons_of(rejections)})"


def report(
    scheduler: Scheduler, name: str, funnel: Sequence[Tally], rejections: Sequence[Rejection]
) -> None:
    columns = "dataset", "stage", "entered", "kept", "rejected"
    scheduler.report(f"{name} kept", [{key: getattr(t, key) for key in columns} for t in funnel])
    reasons = Counter((each.dataset, each.stage, each.reason) for each in rejections)
    rows = [
        {"dataset": dataset, "stage": stage, "reason": reason, "count": count}
        for (dataset, stage, reason), count in reasons.most_common()
    ]
    scheduler.report(f"{name} rejected", rows)
