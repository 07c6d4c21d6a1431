"""OV-AVEBench: 10 s VGGSound clips, each with one class and a flag for each of its seconds.

An entry is `"EpxQKLhAP0s": {"category": "people burping", "label": "[0, 1, 1, 1, 0, ...]"}`.
A flag is 1 where the event is both seen and heard.
"""

import re
from collections.abc import Iterator
from functools import cache

from avforge.converters.converter import Converter, Inputs
from avforge.converters.documents import as_text, embedded_list, keyed_records
from avforge.converters.rows import Fault, Row, Tags, Timed

_LABELS = "released_ovavel_dataset_anno.json"
_FILES = (f"meta_anno_files/{_LABELS}", _LABELS)


def _rows(inputs: Inputs) -> Iterator[Row]:
    file = inputs.require(*_FILES)
    name, runs_of = file.name, cache(_runs)
    for number, (video_id, entry) in enumerate(keyed_records(file), 1):
        at = f"{name} row {number}"
        category = as_text(entry.get("category"))
        runs = runs_of(str(entry.get("label")))
        if runs is None:
            fault = Fault("malformed_row", f"the label {entry.get('label')!r} is not ten 0s and 1s")
            yield Row(at, video_id, Timed(category, ()), fault)
        elif runs:
            yield Row(at, video_id, Timed(category, runs))
        else:
            yield Row(at, video_id, Tags((category,), events_marked=True))


def _runs(label: str) -> tuple[tuple[float, float], ...] | None:
    flags = embedded_list(label) or []
    if len(flags) != 10 or flags.count(0) + flags.count(1) != 10:
        return None
    runs = re.finditer("1+", "".join("1" if flag else "0" for flag in flags))
    return tuple((float(run.start()), float(run.end())) for run in runs)


CONVERTER = Converter(
    name="ov_avebench",
    license="none stated",
    credit=(
        "Jinxing Zhou, Dan Guo, Ruohao Guo, Yuxin Mao, Jingjing Hu, Yiran Zhong, Xiaojun Chang "
        "and Meng Wang, CVPR 2025"
    ),
    read=_rows,
    known_by=_FILES,
    # The archive of raw videos unpacks under several undocumented folders.
    media_folders=(".",),
    frame_folders=("ovave_dataset_preprocessed",),
    why_no_link=(
        "OV-AVEBench does not record where a clip lies in its YouTube video; "
        "use its archive of raw videos"
    ),
    annotated_s=10.0,
    resolution_s=1.0,
)
