"""MUSIC-AVQA: minute-long performances with untimed questions, each a template and its values.

An id that starts with letters is a video that the authors made by replacing, overlaying or
stitching. No file gives the original videos' ids.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.documents import as_number, embedded_list
from avforge.converters.rows import Fault, Row
from avforge.converters.sheets import Record, read_sheet
from avforge.core.labels import spoken
from avforge.core.source import Question

# "anser" is the dataset's own spelling.
_COLUMNS = Columns(("video_id", "question_content", "templ_values", "anser"), ("question_deleted",))
_SLOT = re.compile(r"<\w+>")
_FOLDERS = ("data/json_update", "json_update", "data/json", "json")
_SPLITS = [[f"{at}/avqa-{split}.json" for at in _FOLDERS] for split in ("train", "val", "test")]
_FILES = tuple(path for paths in _SPLITS for path in paths)


def _rows(inputs: Inputs) -> Iterator[Row]:
    for file in _files(inputs):
        yield from map(_row, read_sheet(file, _COLUMNS))


def _files(inputs: Inputs) -> list[Path]:
    """Each split that is there, from the corrected release if that has it."""
    found = [file for paths in _SPLITS if (file := inputs.locate(*paths))]
    return found or [inputs.require(*_FILES)]


def _row(record: Record) -> Row:
    template, values, fault = record["question_content"], record["templ_values"], record.fault
    text = _filled(template, values)
    if text is None:
        text, fault = template, Fault("malformed_row", f"{values!r} does not fill {template!r}")
    if as_number(record["question_deleted"]) == 1:
        fault = Fault("withdrawn_row", f"the authors marked {text!r} as deleted")
    question = Question(text, spoken(record["anser"]) or None)
    video_id = record["video_id"]
    return Row(record.at, video_id, question, fault, in_sync=video_id[:1].isdigit())


@lru_cache(maxsize=4096)
def _filled(template: str, written: str) -> str | None:
    values = embedded_list(written)
    if values is None or len(values) != len(_SLOT.findall(template)):
        return None
    remaining = iter(values)
    return _SLOT.sub(lambda _: spoken(str(next(remaining))), template).replace("\uff1f", "?")


CONVERTER = Converter(
    name="music_avqa",
    license="CC BY-NC 4.0",
    credit="Guangyao Li, Yake Wei, Yapeng Tian, Chenliang Xu, Ji-Rong Wen and Di Hu, CVPR 2022",
    read=_rows,
    known_by=_FILES,
    why_no_link="MUSIC-AVQA gives no YouTube ids; use its two archives",
    # Two archives, which users unpack or merge wherever they like.
    media_folders=(".",),
)
