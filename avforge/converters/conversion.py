"""Rows checked, grouped into Source records and joined to their media."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import ORPHAN, Fault, Kind, Row, Tags, Timed
from avforge.converters.times import parse_time, resolution_of
from avforge.core.clock import Seconds, Span
from avforge.core.errors import InputError
from avforge.core.hashing import digest
from avforge.core.item import Rejection
from avforge.core.limits import MEDIA_SECONDS, OVER_LIMIT
from avforge.core.memory import rarely_collecting
from avforge.core.source import Event, Link, Modality, Question, Source, Step, Unplaced

Said: TypeAlias = Timed | Tags | Question

# R-AVST and EPIC-KITCHENS round ends up past the length that they state, by up to 0.06 s.
_ROUNDING: Seconds = 0.1
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1f\x7f]")


@dataclass(frozen=True, slots=True)
class Conversion:
    sources: tuple[Source, ...]
    rejections: tuple[Rejection, ...]
    rows: int
    kept: int
    from_folder: bool
    """There is no annotation file: each video in the media folder counts as one row."""
    bad_links: Mapping[str, str]
    """By video id, why the URL that its rows give is not used. It matters only to `fetch`."""


@rarely_collecting()
def assemble(rows: Iterable[Row], converter: Converter, inputs: Inputs) -> Conversion:
    read = 0
    videos: dict[str, list[Row]] = defaultdict(list)
    kept: dict[str, dict[Said, str]] = defaultdict(dict)
    unplaced: dict[str, set[Unplaced]] = defaultdict(set)
    faulty: list[tuple[Row, Fault]] = []
    for row in rows:
        read += 1
        if row.annotated_s and row.annotated_s > MEDIA_SECONDS.most:
            too_long = Fault(OVER_LIMIT, f"its video {MEDIA_SECONDS.excess(row.annotated_s)}")
            row = row._replace(annotated_s=None, fault=row.fault or too_long)
        video, fault = row.video_id, row.fault
        if video and not (fault and fault.reason == ORPHAN):
            videos[video].append(row)
        said = fault or _checked(row, row.annotated_s or converter.annotated_s)
        if isinstance(said, Fault):
            faulty.append((row, said))
            unplaced[video].update(_unplaced(row.says))
        elif earlier := kept[video].get(said):
            faulty.append((row, Fault("duplicate_row", f"{_shown(said)} repeats {earlier}")))
        else:
            kept[video][said] = row.at

    sources, bad_links = [], {}
    for video in sorted(videos):
        link = _link(videos[video])
        if isinstance(link, str):
            bad_links[video], link = link, None
        doubts = unplaced.get(video, ())
        sources.append(_source(videos[video], kept[video], doubts, link, converter, inputs))
    return Conversion(
        sources=tuple(sources),
        rejections=tuple(_rejections(faulty, inputs.entry.title)),
        rows=read,
        kept=sum(map(len, kept.values())),
        from_folder=converter.takes_table and not inputs.entry.annotations,
        bad_links=bad_links,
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
        start, end = parse_time(written[0]), parse_time(written[1])
        if start is None or end is None:
            wrong = written[0 if start is None else 1]
            return Fault("unreadable_time", f"{wrong!r} is neither seconds nor [HH:]MM:SS.ff")
        if start < 0 or end < 0:
            return Fault("negative_time", f"{_shown(said)} has a time below zero")
        if end < start:
            return Fault("reversed_span", f"{_shown(said)} ends before it starts")
        if end == start:
            return Fault("empty_span", f"{_shown(said)} has no length")
        if limit is not None and end > limit:
            if end > limit + _ROUNDING or start >= limit:
                return Fault("past_clip_end", f"{_shown(said)} ends after the clip's {limit:g} s")
            end = limit
        if end > MEDIA_SECONDS.most:
            return Fault(OVER_LIMIT, f"the time up to its end {MEDIA_SECONDS.excess(end)}")
        times.append((start, end))
    if not said.label:
        return Fault("no_label", f"{_shown(said)} has no label")
    if not said.label.isprintable() and _CONTROL.search(said.label):
        return Fault("malformed_row", f"{_shown(said)} has a control character in its label")
    return Timed(said.label, tuple(times), said.kind, said.modality, said.action, said.named)


def _unplaced(said: Said) -> Iterator[Unplaced]:
    if isinstance(said, Timed):
        for written in said.times or [("", "")]:
            times = sorted(time for time in map(parse_time, written) if time is not None)
            readable = len(times) == 2 and max(map(abs, times)) <= MEDIA_SECONDS.most
            near = Span(*times) if readable else None
            kinds: tuple[Kind, ...] = (said.kind,) if said.kind else ("event", "step")
            yield from (Unplaced(kind, said.label, near) for kind in kinds)


def _shown(said: Said) -> str:
    if isinstance(said, Timed):
        spans = ", ".join(f"from {start} to {end}" for start, end in said.times)
        return f"{said.label!r} {spans}" if said.label else f"the span {spans}"
    if isinstance(said, Question):
        return repr(said.text)
    return repr(list(said.labels)) if said.labels else "the row"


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
    rejected: Iterable[Unplaced],
    link: Link | None,
    converter: Converter,
    inputs: Inputs,
) -> Source:
    """`rows` are all of one video's, the rejected ones too."""
    # Plain tuples sort and hash several times faster than the records that they become.
    events: set[tuple[float, float, str, Modality]] = set()
    steps: set[tuple[float, float, str, str]] = set()
    tags: set[str] = set()
    questions: list[Question] = []
    unplaced = set(rejected)
    marked = bool(unplaced)
    for said in kept:
        if isinstance(said, Timed):
            marked = True
            if not said.named:
                unplaced.update(_unplaced(said))
                continue
            for start, end in said.times:
                if said.kind == "event":
                    events.add((float(start), float(end), said.label, said.modality))
                else:
                    steps.add((float(start), float(end), said.label, said.action))
        elif isinstance(said, Tags):
            tags.update(said.labels)
            marked |= said.events_marked
        else:
            questions.append(said)

    files = set()
    in_sync, annotated_s = True, None
    for row in rows:
        in_sync &= row.in_sync
        annotated_s = annotated_s or row.annotated_s
        if row.file:
            files.add(row.file)

    entry, video_id = inputs.entry, rows[0].video_id
    resolution = converter.resolution_s if entry.resolution_s is None else entry.resolution_s
    if resolution is None:
        resolution = resolution_of({time for each in (*events, *steps) for time in each[:2]})
    questions.sort(key=lambda asked: (asked.text, asked.answer or ""))
    return Source(
        dataset=entry.title,
        converter=converter.name,
        video_id=video_id,
        origin_id=_origin(rows),
        license=entry.license or converter.license,
        media=inputs.media.find(video_id, files),
        events=tuple([Event(label, Span(a, b), how) for a, b, label, how in sorted(events)]),
        steps=tuple([Step(label, Span(a, b), action) for a, b, label, action in sorted(steps)]),
        questions=tuple(questions),
        tags=tuple(sorted(tags)),
        unplaced=tuple(sorted(unplaced, key=repr)),
        events_marked=marked and converter.marks_all_events,
        annotated_s=annotated_s or converter.annotated_s,
        resolution_s=resolution,
        in_sync=in_sync,
        link=link,
        material=converter.material,
        language=rows[0].language,
        domain=rows[0].domain,
    )


def _origin(rows: list[Row]) -> str:
    first = None
    for row in rows:
        if not row.origin_id:
            continue
        first = first or row
        if row.origin_id != first.origin_id:
            raise InputError(
                f"{row.at}: the video {row.video_id!r} has the origin_id {row.origin_id!r}, "
                f"but {first.origin_id!r} in {first.at}"
            )
    return first.origin_id if first else rows[0].video_id


def _link(rows: list[Row]) -> Link | str | None:
    """The one link that a video's rows give, or what is wrong with it."""
    link, at = None, ""
    for row in rows:
        if row.link is None or row.link is link:
            continue
        if link is None:
            link, at = row.link, row.at
        elif row.link != link:
            return f"{row.at}: the URL {row.link.url!r} differs from the one in {at}"
    if link and not link.url.lower().startswith(("http://", "https://")):
        return f"{at}: {link.url!r} is not an http or https URL"
    if link and (window := link.window) and not 0 <= window.start < window.end < math.inf:
        return f"{at}: no clip lies from {window.start:g} to {window.end:g} s of its video"
    return link
