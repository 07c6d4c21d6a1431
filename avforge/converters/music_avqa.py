"""MUSIC-AVQA: minute-long performances with untimed questions, each a template and its values.

An id that starts with letters is a video that the authors made by replacing, overlaying or
stitching. No file gives the original videos' ids.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import Fault, Row
from avforge.converters.sheets import Record, read_sheet
from avforge.converters.text import embedded_list
from avforge.core.labels import spoken
from avforge.core.source import Question

# "anser" is the dataset's own spelling.
_COLUMNS = Columns(("video_id", "question_content", "templ_values", "anser"), ("question_deleted",))
_SLOT = re.compile(r"<\w+>")


def _rows(inputs: Inputs) -> Iterator[Row]:
    for file in _files(inputs):
        yield from map(_row, read_sheet(file, _COLUMNS))


def _files(inputs: Inputs) -> list[Path]:
    """Each split that is there, from the corrected release if that has it."""
    folders = ("data/json_update", "json_update", "data/json", "json")
    splits = [[f"{at}/avqa-{split}.json" for at in folders] for split in ("train", "val", "test")]
    found = [file for paths in splits if (file := inputs.locate(*paths))]
    return found or [inputs.require(*(path for paths in splits for path in paths))]


def _row(record: Record) -> Row:
    text, fault = record["question_content"], record.fault
    values = embedded_list(record["templ_values"])
    if values is None or len(values) != len(_SLOT.findall(text)):
        fault = Fault("malformed_row", f"{record['templ_values']!r} does not fill {text!r}")
    else:
        remaining = iter(values)
        text = _SLOT.sub(lambda _: spoken(str(next(remaining))), text).replace("\uff1f", "?")
    if record["question_deleted"] == "1":
        fault = Fault("withdrawn_row", f"the authors marked {text!r} as deleted")
    question = Question(text, spoken(record["anser"]) or None)
    video_id = record["video_id"]
    return Row(record.at, video_id, question, fault, in_sync=video_id[:1].isdigit())


CONVERTER = Converter(
    name="music_avqa",
    license="CC BY-NC 4.0",
    credit="Guangyao Li, Yake Wei, Yapeng Tian, Chenliang Xu, Ji-Rong Wen and Di Hu, CVPR 2022",
    read=_rows,
    # Two archives, which users unpack or merge wherever they like.
    media_folders=(".",),
)
