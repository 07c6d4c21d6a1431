"""LLP (Look, Listen, and Parse): 10 s YouTube clips with the classes that each holds.

Validation and test clips also have dense rows, which time what is heard and what is seen apart.
Rows name a clip `<YouTube id>_<start>_<end>`, and its media file is named by the id alone.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import ORPHAN, Fault, Row, Tags, Timed, youtube
from avforge.converters.sheets import read_sheet
from avforge.core.clock import Span
from avforge.core.errors import InputError
from avforge.core.source import Link

_WEAK = Columns(("filename", "event_labels"))
_DENSE = Columns(("filename", "onset", "offset", "event_labels"))
# Ids hold underscores too, and some windows have decimals.
_CLIP = re.compile(r"(.+)_(\d+(?:\.\d+)?)_(\d+(?:\.\d+)?)")


def _rows(inputs: Inputs) -> Iterator[Row]:
    weak = _file(inputs, "dataset_full")
    clips: dict[str, str] = {}
    for record in read_sheet(weak, _WEAK):
        clip = record["filename"]
        video_id, link = _located(clip)
        if clips.setdefault(video_id, clip) != clip:
            raise InputError(f"{record.at}: {clip} and {clips[video_id]} would share a media file")
        labels = tuple(label.strip() for label in record["event_labels"].split(","))
        yield Row(record.at, video_id, Tags(labels), record.fault, link=link)

    for modality in ("audio", "visual"):
        for record in read_sheet(_file(inputs, f"eval_{modality}"), _DENSE):
            clip = record["filename"]
            video_id, _ = _located(clip)
            times = ((record["onset"], record["offset"]),)
            fault = record.fault
            if clips.get(video_id) != clip:
                fault = Fault(ORPHAN, f"the clip {clip!r} is not in {weak.name}")
            yield Row(
                record.at, video_id, Timed(record["event_labels"], times, "event", modality), fault
            )


def _file(inputs: Inputs, name: str) -> Path:
    return inputs.require(f"data/AVVP_{name}.csv", f"AVVP_{name}.csv")


def _located(clip: str) -> tuple[str, Link | None]:
    if parts := _CLIP.fullmatch(clip):
        return parts[1], youtube(parts[1], Span(float(parts[2]), float(parts[3])))
    return clip, None


CONVERTER = Converter(
    name="llp",
    license="GPL-3.0",
    credit="Yapeng Tian, Dingzeyu Li and Chenliang Xu, ECCV 2020",
    read=_rows,
    known_by=("data/AVVP_dataset_full.csv", "AVVP_dataset_full.csv"),
    media_folders=("data/LLP_dataset/video", "LLP_dataset/video"),
    why_no_link="the clip's name does not end in its start and end",
    annotated_s=10.0,
    resolution_s=1.0,
)
