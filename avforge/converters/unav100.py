"""UnAV-100: YouTube clips of up to a minute, with every event that is both seen and heard.

Times count from the start of the clip. Where a clip lies in its YouTube video is in a separate
list, `download_video.csv`, which has no header.
"""

from collections.abc import Iterator

from avforge.converters.activitynet import segment_rows
from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import Row, youtube
from avforge.converters.sheets import read_sheet
from avforge.converters.times import parse_time
from avforge.core.clock import Span
from avforge.core.source import Link

_TOPS = ("data/unav100/", "data/unav_100/", "")
_FILES = (
    *(f"{top}annotations/unav100_annotations.json" for top in _TOPS),
    "unav100_annotations.json",
)
_WINDOWS = Columns(("youtube_id", "start", "end", "split"))


def _rows(inputs: Inputs) -> Iterator[Row]:
    file = inputs.require(*_FILES)
    return segment_rows(file, listed_as="annotations", kind="event", link_of=_links(inputs).get)


def _links(inputs: Inputs) -> dict[str, Link]:
    file = inputs.locate("download_video.csv", "scripts/download_video.csv")
    links = {}
    for record in read_sheet(file, _WINDOWS, headerless=",") if file else ():
        start, end = parse_time(record["start"]), parse_time(record["end"])
        if start is not None and end is not None and not record.fault:
            links[record["youtube_id"]] = youtube(record["youtube_id"], Span(start, end))
    return links


CONVERTER = Converter(
    name="unav100",
    license="CC BY 4.0",
    credit="Tiantian Geng, Teng Wang, Jinming Duan, Runmin Cong and Feng Zheng, CVPR 2023",
    read=_rows,
    known_by=_FILES,
    media_folders=("raw_videos", "data/unav100/raw_videos", "data/unav_100/raw_videos"),
    why_no_link=(
        "UnAV-100's annotations do not record where a clip lies in its YouTube video; "
        "put the authors' download_video.csv in `root`"
    ),
    resolution_s=0.0,
)
