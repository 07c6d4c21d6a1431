"""EPIC-KITCHENS-100: head-camera recordings of cooking, with a narration for every action.

Rows are not in time order, and actions overlap. Narrations are free text, so a step's `action`
is its verb class and noun class.
"""

from collections.abc import Iterator
from pathlib import Path

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.documents import as_number, as_positive, as_text
from avforge.converters.rows import Row, Timed
from avforge.converters.sheets import read_sheet
from avforge.converters.times import parse_time
from avforge.core.clock import Seconds

_TOPS = ("", "epic-kitchens-100-annotations/")
_MAIN = [[f"{top}EPIC_100_{split}.csv" for top in _TOPS] for split in ("train", "validation")]
_UDA = [
    [f"{top}EPIC_100_uda_{split}.csv" for top in ("", "UDA_annotations/")]
    for split in ("source_train", "target_val")
]
_FILES = tuple(path for paths in (*_MAIN, *_UDA) for path in paths)
_ACTIONS = Columns(
    ("video_id", "start_timestamp", "stop_timestamp", "narration", "verb_class", "noun_class")
)
_LENGTHS = Columns(("video_id", "duration"))


def _rows(inputs: Inputs) -> Iterator[Row]:
    lengths = _lengths(inputs)
    for file in _files(inputs):
        for record in read_sheet(file, _ACTIONS):
            video_id = record["video_id"]
            verb, noun = as_number(record["verb_class"]), as_number(record["noun_class"])
            times = ((record["start_timestamp"], record["stop_timestamp"]),)
            action = "" if verb is None or noun is None else f"verb {verb:g}, noun {noun:g}"
            step = Timed(as_text(record["narration"]), times, "step", action=action)
            yield Row(record.at, video_id, step, record.fault, annotated_s=lengths.get(video_id))


def _files(inputs: Inputs) -> list[Path]:
    """The domain-adaptation files divide the same recordings anew, so they only stand in."""
    for splits in (_MAIN, _UDA):
        if found := [file for paths in splits if (file := inputs.locate(*paths))]:
            return found
    return [inputs.require(*_FILES)]


def _lengths(inputs: Inputs) -> dict[str, Seconds | None]:
    file = inputs.locate(*(f"{top}EPIC_100_video_info.csv" for top in _TOPS))
    records = read_sheet(file, _LENGTHS) if file else []
    return {record["video_id"]: as_positive(parse_time(record["duration"])) for record in records}


CONVERTER = Converter(
    name="epic_kitchens_100",
    license="CC BY-NC 4.0",
    credit=(
        "Dima Damen, Hazel Doughty, Giovanni Maria Farinella, Antonino Furnari, Evangelos Kazakos, "
        "Jian Ma, Davide Moltisanti, Jonathan Munro, Toby Perrett, Will Price and Michael Wray, "
        "IJCV 2022"
    ),
    read=_rows,
    known_by=_FILES,
    frame_folders=("rgb_frames", "flow_frames", "frames_rgb_flow"),
    why_no_link="EPIC-KITCHENS is the authors' own recordings; use their downloader",
    resolution_s=0.0,
)
