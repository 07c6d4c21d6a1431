"""Upstream datasets and users' tables, turned into Source records."""

from avforge.converters import (
    ave,
    avsbench,
    coin,
    epic_kitchens_100,
    llp,
    maverix,
    music_avqa,
    ov_avebench,
    perception_test,
    r_avst,
    recordings,
    table,
    unav100,
    wasd,
)
from avforge.converters.columns import Columns
from avforge.converters.conversion import Conversion, assemble
from avforge.converters.converter import Converter, Inputs
from avforge.converters.errors import FieldError
from avforge.converters.rows import Fault, Row, Tags, Timed, youtube
from avforge.converters.sheets import read_sheet
from avforge.core.errors import InputError
from avforge.core.manifest import SourceEntry
from avforge.core.registry import Registry

__all__ = [
    "CONVERTERS",
    "Columns",
    "Conversion",
    "Converter",
    "Fault",
    "Inputs",
    "Row",
    "Tags",
    "Timed",
    "convert",
    "read_sheet",
    "youtube",
]

CONVERTERS: Registry[Converter] = Registry(
    "dataset",
    "avforge.converters",
    [
        ave.CONVERTER,
        avsbench.CONVERTER,
        coin.CONVERTER,
        epic_kitchens_100.CONVERTER,
        llp.CONVERTER,
        maverix.CONVERTER,
        music_avqa.CONVERTER,
        ov_avebench.CONVERTER,
        perception_test.CONVERTER,
        r_avst.CONVERTER,
        recordings.CONVERTER,
        table.CONVERTER,
        unav100.CONVERTER,
        wasd.CONVERTER,
    ],
)


def convert(entry: SourceEntry, *, where: str) -> Conversion:
    """`where` is the entry's place, such as `bench.yaml: sources[0]`, for errors."""
    converter = CONVERTERS.get(entry.dataset, where=f"{where}.dataset")
    try:
        inputs = converter.inputs(entry)
        return assemble(converter.read(inputs), converter, inputs)
    except FieldError as error:
        raise InputError(f"{where}.{error.field}: {error}") from None
    except InputError as error:
        field = "annotations" if entry.annotations else "root"
        raise InputError(f"{where}.{field}: {error}") from None
