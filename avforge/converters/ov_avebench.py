"""OV-AVEBench: 10 s VGGSound clips, each with one class and a flag for each of its seconds.

An entry is `"EpxQKLhAP0s": {"category": "people burping", "label": "[0, 1, 1, 1, 0, ...]"}`.
A flag is 1 where the event is both seen and heard.
"""

import re
from collections.abc import Iterator

from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import Fault, Row, Tags, Timed
from avforge.converters.text import embedded_list, parse_json, read_text
from avforge.core.errors import InputError

_LABELS = "released_ovavel_dataset_anno.json"


def _rows(inputs: Inputs) -> Iterator[Row]:
    file = inputs.require(f"meta_anno_files/{_LABELS}", _LABELS)
    # As pairs, since a dict would drop a repeated id without a trace.
    entries = parse_json(read_text(file), at=str(file), object_pairs_hook=tuple)
    if not isinstance(entries, tuple):
        raise InputError(f"{file}: expected one object with a key for each video")
    for number, (video_id, pairs) in enumerate(entries, 1):
        at = f"{file.name} row {number}"
        entry = dict(pairs) if isinstance(pairs, tuple) else {}
        category = str(entry.get("category") or "").strip()
        flags = embedded_list(entry.get("label")) or []
        if len(flags) != 10 or flags.count(0) + flags.count(1) != 10:
            fault = Fault("malformed_row", f"the label {entry.get('label')!r} is not ten 0s and 1s")
            yield Row(at, video_id, Timed(category, ()), fault)
        elif any(flags):
            runs = re.finditer("1+", "".join("1" if flag else "0" for flag in flags))
            yield Row(at, video_id, Timed(category, tuple(run.span() for run in runs)))
        else:
            yield Row(at, video_id, Tags((category,), events_marked=True))


CONVERTER = Converter(
    name="ov_avebench",
    license="none stated",
    credit=(
        "Jinxing Zhou, Dan Guo, Ruohao Guo, Yuxin Mao, Jingjing Hu, Yiran Zhong, Xiaojun Chang "
        "and Meng Wang, CVPR 2025"
    ),
    read=_rows,
    # The archive of raw videos unpacks under several undocumented folders.
    media_folders=(".",),
    annotated_s=10.0,
    resolution_s=1.0,
)
