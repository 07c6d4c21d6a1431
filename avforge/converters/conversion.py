"""Rows checked, grouped into Source records and joined to their media."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import ORPHAN, Fault, Kind, Row, Tags, Timed
from avforge.converters.times import parse_time, resolution_of
from avforge.core.clock import Seconds, Span
from avforge.core.errors import InputError
from avforge.core.hashing import digest
from avforge.core.item import Rejection
from avforge.core.source import Event, Question, Source, Step, Unplaced

Said: TypeAlias = Timed | Tags | Question


@dataclass(frozen=True, slots=True)
class Conversion:
    sources: tuple[Source, ...]
    rejections: tuple[Rejection, ...]
    rows: int
    kept: int
    from_folder: bool
    """There is no annotation file: each video in the media folder counts as one row."""


def assemble(rows: Iterable[Row], converter: Converter, inputs: Inputs) -> Conversion:
    read = 0
    videos: dict[str, list[Row]] = defaultdict(list)
    kept: dict[str, dict[Said, str]] = defaultdict(dict)
    unplaced: dict[str, set[Unplaced]] = defaultdict(set)
    faulty: list[tuple[Row, Fault]] = []
    for row in rows:
        read += 1
        if row.video_id and not (row.fault and row.fault.reason == ORPHAN):
            videos[row.video_id].append(row)
        said = row.fault or _checked(row, converter.annotated_s)
        if isinstance(said, Fault):
            faulty.append((row, said))
            unplaced[row.video_id].update(_unplaced(row.says))
        elif earlier := kept[row.video_id].get(said):
            faulty.append((row, Fault("duplicate_row", f"{_shown(said)} repeats {earlier}")))
        else:
            kept[row.video_id][said] = row.at

    return Conversion(
        sources=tuple(
            _source(videos[video], kept[video], unplaced.get(video, ()), converter, inputs)
            for video in sorted(videos)
        ),
        rejections=tuple(_rejections(faulty, inputs.entry.title)),
        rows=read,
        kept=sum(map(len, kept.values())),
        from_folder=converter.takes_table and not inputs.entry.annotations,
    )


def _checked(row: Row, limit: Seconds | None) -> Said | Fault:
    """What the row says, with its times in seconds, or what is wrong with it."""
    said = row.says
    if not row.video_id:
        return Fault("no_video", f"{_shown(said)} names no video")
    if isinstance(said, Question):
        return said if said.text else Fault("no_label", f"the question on {row.video_id} is empty")
    if isinstance(said, Tags):
        return said if all(said.labels) else Fault("no_label", f"{_shown(said)} has an empty label")
    times = []
    for written in said.times:
        start, end = map(parse_time, written)
        if start is None or end is None:
            wrong = written[0 if start is None else 1]
            return Fault("unreadable_time", f"{wrong!r} is neither seconds nor [HH:]MM:SS.ff")
        if min(start, end) < 0:
            return Fault("negative_time", f"{_shown(said)} has a time below zero")
        if end < start:
            return Fault("reversed_span", f"{_shown(said)} ends before it starts")
        if end == start:
            return Fault("empty_span", f"{_shown(said)} has no length")
        if limit is not None and end > limit:
            return Fault("past_clip_end", f"{_shown(said)} ends after the clip's {limit:g} s")
        times.append((start, end))
    if not said.label:
        return Fault("no_label", f"{_shown(said)} has no label")
    return Timed(said.label, tuple(times), said.kind, said.modality)


def _unplaced(said: Said) -> Iterator[Unplaced]:
    if isinstance(said, Timed):
        for written in said.times or [("", "")]:
            times = sorted(time for time in map(parse_time, written) if time is not None)
            near = Span(*times) if len(times) == 2 else None
            kinds: tuple[Kind, ...] = (said.kind,) if said.kind else ("event", "step")
            yield from (Unplaced(kind, said.label, near) for kind in kinds)


def _shown(said: Said) -> str:
    if isinstance(said, Timed):
        spans = ", ".join(f"from {start} to {end}" for start, end in said.times)
        return f"{said.label!r} {spans}" if said.label else f"the span {spans}"
    return repr(said.text if isinstance(said, Question) else list(said.labels))


def _rejections(faulty: Iterable[tuple[Row, Fault]], dataset: str) -> Iterator[Rejection]:
    # An id comes from what the row says, so that it outlasts the insertion of other rows.
    repeats: Counter[str] = Counter()
    for row, fault in faulty:
        content = digest(dataset, row.video_id, repr(row.says), fault.reason)
        repeats[content] += 1
        yield Rejection(
            id=digest("convert", content, repeats[content]),
            category=None,
            dataset=dataset,
            video_id=row.video_id,
            stage="convert",
            reason=fault.reason,
            detail=f"{row.at}: {fault.problem}",
        )


def _source(
    rows: list[Row],
    kept: Iterable[Said],
    unplaced: Iterable[Unplaced],
    converter: Converter,
    inputs: Inputs,
) -> Source:
    """`rows` are all of one video's, the rejected ones too."""
    events: set[Event] = set()
    steps: set[Step] = set()
    tags: set[str] = set()
    questions: list[Question] = []
    marked = any(isinstance(row.says, Timed) for row in rows)
    for said in kept:
        if isinstance(said, Question):
            questions.append(said)
        elif isinstance(said, Tags):
            tags.update(said.labels)
            marked |= said.events_marked
        elif said.kind == "event":
            events.update(Event(said.label, _span(times), said.modality) for times in said.times)
        else:
            steps.update(Step(said.label, _span(times)) for times in said.times)

    entry, video_id = inputs.entry, rows[0].video_id
    resolution = converter.resolution_s if entry.resolution_s is None else entry.resolution_s
    if resolution is None:
        spans = [event.span for event in events] + [step.span for step in steps]
        resolution = resolution_of([time for span in spans for time in (span.start, span.end)])
    return Source(
        dataset=entry.title,
        converter=converter.name,
        video_id=video_id,
        origin_id=_origin(rows),
        license=entry.license or converter.license,
        media=inputs.media.find(video_id, {row.file for row in rows if row.file}),
        events=tuple(sorted(events, key=lambda event: (event.span, event.label, event.modality))),
        steps=tuple(sorted(steps, key=lambda step: (step.span, step.label))),
        questions=tuple(sorted(questions, key=lambda asked: (asked.text, asked.answer or ""))),
        tags=tuple(sorted(tags)),
        unplaced=tuple(sorted(unplaced, key=repr)),
        events_marked=marked,
        annotated_s=converter.annotated_s,
        resolution_s=resolution,
        in_sync=all(row.in_sync for row in rows),
    )


def _span(times: tuple[str | float, str | float]) -> Span:
    return Span(float(times[0]), float(times[1]))


def _origin(rows: list[Row]) -> str:
    given = [row for row in rows if row.origin_id]
    for row in given[1:]:
        if row.origin_id != given[0].origin_id:
            raise InputError(
                f"{row.at}: the video {row.video_id!r} has the origin_id {row.origin_id!r}, "
                f"but {given[0].origin_id!r} in {given[0].at}"
            )
    return given[0].origin_id if given else rows[0].video_id
