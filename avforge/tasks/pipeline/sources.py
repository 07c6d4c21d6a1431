"""Every source of a manifest, converted."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from avforge.converters import Conversion, convert
from avforge.core.errors import BuildError
from avforge.core.source import Source
from avforge.tasks.parquet import write_rows
from avforge.tasks.project import Project

_COLUMNS: dict[str, type] = {
    "dataset": str,
    "video_id": str,
    "origin_id": str,
    "start": float,
    "end": float,
    "label": str,
    "modality": str,
    "kind": str,
}


@dataclass(frozen=True, slots=True)
class SourceSummary:
    dataset: str
    videos: int
    missing_media: int
    rows: int
    events: int
    steps: int
    questions: int
    bad_rows: dict[str, int]
    examples: dict[str, str]
    """The first bad row for each reason."""


def convert_all(project: Project) -> dict[str, Conversion]:
    return {
        entry.title: convert(entry, where=f"{project.file}: sources[{index}]")
        for index, entry in enumerate(project.manifest.sources)
    }


def refuse_empty(conversions: Mapping[str, Conversion]) -> None:
    for dataset, conversion in conversions.items():
        if not conversion.kept:
            cause = "it has no rows and no videos"
            if conversion.rejections:
                cause = f"every row is bad, such as {conversion.rejections[0].detail}"
            raise BuildError(f"the source {dataset} yields nothing: {cause}")


def summarise(dataset: str, conversion: Conversion) -> SourceSummary:
    sources = conversion.sources
    return SourceSummary(
        dataset=dataset,
        videos=len(sources),
        missing_media=sum(source.media is None for source in sources),
        rows=conversion.rows,
        events=sum(len(source.events) for source in sources),
        steps=sum(len(source.steps) for source in sources),
        questions=sum(len(source.questions) for source in sources),
        bad_rows=dict(Counter(rejection.reason for rejection in conversion.rejections)),
        examples={each.reason: each.detail for each in reversed(conversion.rejections)},
    )


def write_annotations(conversions: Mapping[str, Conversion], out: Path) -> None:
    sources = (source for conversion in conversions.values() for source in conversion.sources)
    write_rows(out, _COLUMNS, [row for source in sources for row in _rows(source)])


def _rows(source: Source) -> Iterator[dict[str, object]]:
    video = {"dataset": source.dataset, "video_id": source.video_id, "origin_id": source.origin_id}
    for event in source.events:
        times = {"start": event.span.start, "end": event.span.end}
        yield {**video, **times, "label": event.label, "modality": event.modality, "kind": "event"}
    for step in source.steps:
        times = {"start": step.span.start, "end": step.span.end}
        yield {**video, **times, "label": step.label, "modality": "both", "kind": "step"}
    for question in source.questions:
        yield {**video, "label": question.text, "modality": "both", "kind": "question"}
