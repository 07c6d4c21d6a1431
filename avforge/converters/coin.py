"""COIN: whole YouTube videos of everyday tasks, each with its steps in order."""

from collections.abc import Iterator

from avforge.converters.activitynet import segment_rows
from avforge.converters.converter import Converter, Inputs
from avforge.converters.rows import Row, youtube

_FILES = ("COIN.json", "annotations/COIN.json")


def _rows(inputs: Inputs) -> Iterator[Row]:
    file = inputs.require(*_FILES)
    return segment_rows(file, listed_as="annotation", kind="step", link_of=youtube)


CONVERTER = Converter(
    name="coin",
    license="CC BY-NC 4.0",
    credit=(
        "Yansong Tang, Dajun Ding, Yongming Rao, Yu Zheng, Danyang Zhang, Lili Zhao, Jiwen Lu "
        "and Jie Zhou, CVPR 2019"
    ),
    read=_rows,
    known_by=_FILES,
    media_folders=("videos", "annotations/videos"),
)
