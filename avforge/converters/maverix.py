"""MAVERIX: untimed questions that need both picture and sound.

Its field names are not known to us, so the manifest gives them, as for a `table`.
"""

from collections.abc import Iterator

from avforge.converters.columns import Columns
from avforge.converters.converter import Converter, Inputs
from avforge.converters.errors import FieldError
from avforge.converters.rows import Row
from avforge.converters.sheets import read_sheet
from avforge.converters.table import table_rows

QUESTIONS = "maverix/test.jsonl"
"""Where the download is said to keep them."""

_COLUMNS = Columns(("video", "label"), ("answer", "origin_id", "url"))


def _rows(inputs: Inputs) -> Iterator[Row]:
    if inputs.entry.annotations is None:
        raise FieldError(
            "annotations",
            "maverix needs its file of questions, and `columns` to name the fields that hold "
            "the `video` and the `label`, which is the question",
        )
    records = read_sheet(inputs.entry.annotations, _COLUMNS.renaming(inputs.entry.columns))
    return table_rows(records, inputs, kind="question")


CONVERTER = Converter(
    name="maverix",
    license="none stated",
    credit=(
        "Liuyue Xie, Avik Kuthiala, George Z. Wei, Ce Zheng, Ananya Bal, Mosam Dabhi, Liting Wen, "
        "Taru Rustagi, Ethan Lai, Sushil Khyalia, Rohan Choudhury, Morteza Ziyadi, Xu Zhang, "
        "Hao Yang and László A. Jeni, AAAI 2026"
    ),
    read=_rows,
    why_no_link="`columns` names no `url`",
    takes_table=True,
)
