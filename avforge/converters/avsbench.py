"""AVSBench: clips of 5 or 10 s, with masks of what makes the sound and no event times.

The first release lists its subsets S4 and MS3 in a file each. The later, semantic release lists
those as `v1s` and `v1m`, and its own clips as `v2`, in one `metadata.csv`.
"""

import re
from collections.abc import Iterator

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import Fault, Row, Tags, youtube
from avforge.converters.sheets import Record, read_sheet
from avforge.core.clock import Span

_TOPS = ("avsbench_data/", "")
_FIRST = {
    "v1s": [f"{top}Single-source/s4_meta_data.csv" for top in _TOPS] + ["s4_meta_data.csv"],
    "v1m": [f"{top}Multi-sources/ms3_meta_data.csv" for top in _TOPS] + ["ms3_meta_data.csv"],
}
_SEMANTIC = ["avs_released/metadata.csv", "metadata.csv"]
_KNOWN_BY = (*_FIRST["v1s"], *_FIRST["v1m"], _SEMANTIC[0])
# The heading of the first release's clip names is not documented. They come first.
_FIRST_COLUMNS = Columns(("split",), ("category",), leading="name")
_SEMANTIC_COLUMNS = Columns(("vid", "uid", "a_obj", "label"))
_LENGTHS = {"v1s": 5.0, "v1m": 5.0, "v2": 10.0}
_NAME = re.compile(r"([\w-]{11})(?:_(\d{1,12})(?:_(\d{1,12}))?)?")


def _rows(inputs: Inputs) -> Iterator[Row]:
    inputs.require(*_KNOWN_BY, "metadata.csv")
    first = {subset: file for subset, paths in _FIRST.items() if (file := inputs.locate(*paths))}
    for subset, file in first.items():
        for record in read_sheet(file, _FIRST_COLUMNS):
            tags = (record["category"],) if record["category"] else ()
            yield _row(record, record["name"], tags, subset)
    if semantic := inputs.locate(*_SEMANTIC):
        for record in read_sheet(semantic, _SEMANTIC_COLUMNS):
            if record["label"] not in first:
                yield _semantic_row(record, inputs)


def _semantic_row(record: Record, inputs: Inputs) -> Row:
    subset, uid = record["label"], record["uid"]
    # One row has `h orse`.
    tags = tuple(filter(None, record["a_obj"].replace(" ", "").split("_")))
    if subset == "v1s":
        # Under its id in the first release, whichever of its two names the file has.
        row = _row(record, record["vid"], tags, subset)
        return row._replace(file=uid) if uid in inputs.media.ids else row
    row = _row(record, uid, tags, subset)
    if subset == "v2" and (parts := _NAME.fullmatch(uid)) and parts[3]:
        return row._replace(link=youtube(parts[1], Span(int(parts[2]) / 1e3, int(parts[3]) / 1e3)))
    return row


def _row(record: Record, name: str, tags: tuple[str, ...], subset: str) -> Row:
    fault = record.fault
    if subset not in _LENGTHS:
        fault = Fault("malformed_row", f"there is no subset {subset!r}")
    parts = _NAME.fullmatch(name)
    origin = parts[1] if parts else name
    return Row(record.at, name, Tags(tags), fault, origin, annotated_s=_LENGTHS.get(subset))


CONVERTER = Converter(
    name="avsbench",
    license="CC BY-NC 4.0",
    credit=(
        "Jinxing Zhou, Jianyuan Wang, Jiayi Zhang, Weixuan Sun, Jing Zhang, Stan Birchfield, "
        "Dan Guo, Lingpeng Kong, Meng Wang and Yiran Zhong, ECCV 2022"
    ),
    read=_rows,
    known_by=_KNOWN_BY,
    media_folders=("raw_videos", "."),
    frame_folders=("visual_frames", "gt_masks", "audio_wav", "audio_log_mel", "frames"),
    why_no_link=(
        "AVSBench does not record where the clips of S4 and MS3 lie in their YouTube videos; "
        "use its archives"
    ),
)
