"""R-AVST: questions and answers on where and when objects sound, in UnAV-100's clips.

There is no field for a time or a class. An answer has `<object>guitar</object>` and
`<when>[0.2, 45.9]</when>`, or else its question has `between 0.21 and 45.88917`. Several
questions tell of one event, so a row here is one object in one span.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from avforge.converters.converter import Converter, Inputs
from avforge.converters.documents import as_list, as_object, as_positive, as_text, read_document
from avforge.converters.rows import Fault, Row, Tags, Timed
from avforge.core.errors import InputError
from avforge.core.labels import canonical

_SPLITS = [
    [f"{top}xml_{split}_QA.json" for top in ("Annotations/", "")] for split in ("train", "test")
]
_FILES = tuple(path for paths in _SPLITS for path in paths)
_TASKS = ("AV Temporal Reasoning", "AV ST Reasoning", "AV Spatial Reasoning")
_NUMBER = r"(-?\d+(?:\.\d+)?(?:e-?\d+)?)"
_OBJECT = re.compile(r"<object>((?:(?!<object>).)*?)</object>")
_WHEN = re.compile(rf"<when>\s*\[{_NUMBER}, *{_NUMBER}\]")
_BETWEEN = re.compile(rf"between {_NUMBER} and {_NUMBER}")
_HALF_A_DECIMAL = 0.0501


def _rows(inputs: Inputs) -> Iterator[Row]:
    files = [file for paths in _SPLITS if (file := inputs.locate(*paths))]
    for file in files or [inputs.require(*_FILES)]:
        videos = read_document(file)
        if not isinstance(videos, list):
            raise InputError(f"{file}: expected a list with an item for each video")
        for number, video in enumerate(map(as_object, videos), 1):
            at, video_id = f"{file.name} row {number}", as_text(video.get("video_name"))
            length = as_positive(video.get("duration"))
            statements = list(_statements(video))
            if not statements:
                yield Row(at, video_id, Tags(), annotated_s=length)
            for said, fault in statements:
                yield Row(at, video_id, said, fault, annotated_s=length)


def _statements(video: Mapping[str, Any]) -> Iterator[tuple[Timed, Fault | None]]:
    pairs = [
        (as_text(pair.get("Q")), str(pair.get("A")))
        for event in map(as_object, as_list(video.get("annotation")))
        for task in _TASKS
        for pair in map(as_object, as_list(event.get(task)))
    ]
    exact = [_times(found) for question, _ in pairs if (found := _BETWEEN.search(question))]
    seen = set()
    for question, answer in pairs:
        if question.startswith("What silent object"):
            continue
        objects = [as_text(name) for name in _OBJECT.findall(answer)]
        found = _WHEN.search(answer) or _BETWEEN.search(question)
        if not (objects and found):
            problem = f"the answer to {question!r} lacks its object or its times"
            yield Timed(objects[0] if objects else "", ()), Fault("malformed_row", problem)
            continue
        times = _unrounded(_times(found), exact)
        for name in objects:
            if (key := (canonical(name), times)) not in seen:
                seen.add(key)
                yield Timed(name, (times,)), None


def _times(found: re.Match[str]) -> tuple[float, float]:
    return float(found[1]), float(found[2])


def _unrounded(times: tuple[float, float], exact: list[tuple[float, float]]) -> tuple[float, float]:
    """Answers round to one decimal what another question may give in full."""
    for start, end in exact:
        if max(abs(start - times[0]), abs(end - times[1])) < _HALF_A_DECIMAL:
            return start, end
    return times


CONVERTER = Converter(
    name="r_avst",
    license="MIT; videos and times from UnAV-100, CC BY 4.0",
    credit="Lu Zhu, Tiantian Geng, Yangye Chen, Teng Wang, Ping Lu and Feng Zheng, AAAI 2026",
    read=_rows,
    known_by=_FILES,
    media_from="unav100",
    why_no_link=(
        "R-AVST does not record where a clip lies in its YouTube video; "
        "fetch unav100, and point `media` at its clips"
    ),
    resolution_s=0.0,
    marks_all_events=False,
)
