"""AVE: 10 s YouTube clips, each with the span in which one event is both seen and heard.

A row is `Church bell&MH3m4AwEcRY&good&6&8`. The archive's copy has a header; the repository's
has none.
"""

from collections.abc import Iterator

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import Row, Timed
from avforge.converters.sheets import read_sheet

_COLUMNS = Columns(("Category", "VideoID", "Quality", "StartTime", "EndTime"))
_FILES = ("Annotations.txt", "AVE_Dataset/Annotations.txt", "data/Annotations.txt")


def _rows(inputs: Inputs) -> Iterator[Row]:
    for record in read_sheet(inputs.require(*_FILES), _COLUMNS, headerless="&"):
        event = Timed(record["Category"], ((record["StartTime"], record["EndTime"]),))
        yield Row(record.at, record["VideoID"], event, record.fault)


CONVERTER = Converter(
    name="ave",
    license="none stated",
    credit="Yapeng Tian, Jing Shi, Bochen Li, Zhiyao Duan and Chenliang Xu, ECCV 2018",
    read=_rows,
    known_by=_FILES,
    media_folders=("AVE", "AVE_Dataset/AVE", "data/AVE"),
    why_no_link="AVE does not record where a clip lies in its YouTube video; use its archive",
    annotated_s=10.0,
    resolution_s=1.0,
)
