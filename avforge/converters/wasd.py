"""WASD: half-minute clips of people talking, cut from long YouTube videos.

A clip is named `<YouTube id>_<start>-<end>`. The per-frame speaker labels are not read.
"""

import re
from collections.abc import Iterator

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.documents import as_number
from avforge.converters.rows import Fault, Row, Tags, youtube
from avforge.converters.sheets import read_sheet
from avforge.core.clock import Span

_FILES = ("eval/wasd_metadata.csv", "wasd_metadata.csv")
_COLUMNS = Columns(("Video", "Delayed Speech"))
_CLIP = re.compile(r"(.+)_(\d{1,6})-(\d{1,6})")


def _rows(inputs: Inputs) -> Iterator[Row]:
    for record in read_sheet(inputs.require(*_FILES), _COLUMNS):
        clip = record["Video"]
        parts = _CLIP.fullmatch(clip)
        if not parts or int(parts[3]) <= int(parts[2]):
            # With no original video it could not be kept to one split, so it is no source.
            problem = f"{clip!r} is not <YouTube id>_<start>-<end>"
            yield Row(record.at, "", Tags(), Fault("malformed_row", problem))
            continue
        window = Span(float(parts[2]), float(parts[3]))
        yield Row(
            record.at,
            clip,
            Tags(),
            record.fault,
            origin_id=parts[1],
            in_sync=as_number(record["Delayed Speech"]) == 0 and not record.fault,
            annotated_s=window.length,
            link=youtube(parts[1], window),
        )


CONVERTER = Converter(
    name="wasd",
    license="CC BY-SA 4.0",
    credit=("Tiago Roxo, Joana Cabral Costa, Pedro R. M. Inácio and Hugo Proença, IEEE TBIOM 2025"),
    read=_rows,
    known_by=_FILES,
    media_folders=("WASD/orig_videos", "orig_videos"),
    frame_folders=("clips_videos", "clips_audios"),
)
