"""LLP (Look, Listen, and Parse): 10 s YouTube clips with the classes that each holds.

Validation and test clips also have dense rows, which time what is heard and what is seen apart.
Rows name a clip `<YouTube id>_<start>_<end>`, and its media file is named by the id alone.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import ORPHAN, Fault, Row, Tags, Timed
from avforge.converters.sheets import read_sheet
from avforge.core.errors import InputError

_WEAK = Columns(("filename", "event_labels"))
_DENSE = Columns(("filename", "onset", "offset", "event_labels"))


def _rows(inputs: Inputs) -> Iterator[Row]:
    weak = _file(inputs, "dataset_full")
    clips: dict[str, str] = {}
    for record in read_sheet(weak, _WEAK):
        clip, video_id = record["filename"], _youtube_id(record["filename"])
        if clips.setdefault(video_id, clip) != clip:
            raise InputError(f"{record.at}: {clip} and {clips[video_id]} would share a media file")
        labels = tuple(label.strip() for label in record["event_labels"].split(","))
        yield Row(record.at, video_id, Tags(labels), record.fault)

    for modality in ("audio", "visual"):
        for record in read_sheet(_file(inputs, f"eval_{modality}"), _DENSE):
            clip, video_id = record["filename"], _youtube_id(record["filename"])
            times = ((record["onset"], record["offset"]),)
            fault = record.fault
            if clips.get(video_id) != clip:
                fault = Fault(ORPHAN, f"the clip {clip!r} is not in {weak.name}")
            yield Row(
                record.at, video_id, Timed(record["event_labels"], times, "event", modality), fault
            )


def _file(inputs: Inputs, name: str) -> Path:
    return inputs.require(f"data/AVVP_{name}.csv", f"AVVP_{name}.csv")


def _youtube_id(clip: str) -> str:
    # Ids hold underscores too, and some windows have decimals.
    return re.sub(r"_[\d.]+_[\d.]+$", "", clip)


CONVERTER = Converter(
    name="llp",
    license="GPL-3.0",
    credit="Yapeng Tian, Dingzeyu Li and Chenliang Xu, ECCV 2020",
    read=_rows,
    media_folders=("data/LLP_dataset/video", "LLP_dataset/video"),
    annotated_s=10.0,
    resolution_s=1.0,
)
