"""ActivityNet's layout, which COIN and UnAV-100 share.

`{"database": {<video id>: {"duration": 39, <list>: [{"segment": [0, 4.5], "label": "..."}]}}}`
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from avforge.converters.documents import as_object, as_positive, as_text, as_times, keyed_records
from avforge.converters.rows import Fault, Kind, Row, Tags, Timed
from avforge.core.source import Link


def segment_rows(
    file: Path, *, listed_as: str, kind: Kind, link_of: Callable[[str], Link | None]
) -> Iterator[Row]:
    name = file.name
    for video_id, record in keyed_records(file, under="database"):
        at, segments = f"{name} video {video_id}", record.get(listed_as)
        length, link = as_positive(record.get("duration")), link_of(video_id)
        if not isinstance(segments, list):
            fault = Fault("malformed_row", f"it has no list {listed_as!r}")
            yield Row(at, video_id, Timed("", (), kind), fault, annotated_s=length, link=link)
            continue
        if not segments:
            yield Row(at, video_id, Tags(), annotated_s=length, link=link)
        for number, segment in enumerate(map(as_object, segments), 1):
            said = Timed(as_text(segment.get("label")), (as_times(segment.get("segment")),), kind)
            yield Row(f"{at} row {number}", video_id, said, annotated_s=length, link=link)
