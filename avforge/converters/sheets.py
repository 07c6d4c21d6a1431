"""Tables as people save them (CSV, TSV, workbooks, JSON, parquet), read as rows of text."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import time, timedelta
from itertools import accumulate, islice
from pathlib import Path
from typing import TypeAlias

from avforge.converters.columns import Columns, heading_key
from avforge.converters.rows import Fault
from avforge.converters.text import parse_json, read_text
from avforge.converters.times import clock_seconds
from avforge.converters.workbooks import refuse_minutes_as_hours, visible_sheets
from avforge.core.errors import InputError
from avforge.core.limits import (
    CELL_CHARACTERS,
    TABLE_BYTES,
    TABLE_CELLS,
    TABLE_ROWS,
    unpacked_bytes,
)

Cells: TypeAlias = Sequence[object]

_DELIMITERS = ",;\t|&"
_HEADER_WITHIN = 50
_HEAD_CHARACTERS = 1_000_000
_BATCH_ROWS = 256


@dataclass(frozen=True, slots=True)
class Record:
    at: str
    cells: Mapping[str, str]
    """By our name for the column. An optional column that the file lacks is absent."""
    fault: Fault | None = None

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True, slots=True)
class Grid:
    header: Cells
    rows: Sequence[tuple[int, Cells]]
    """Numbered as the user's editor shows them."""


def read_sheet(file: Path, columns: Columns, *, headerless: str | None = None) -> list[Record]:
    """Every row but blank ones, titles and headers.

    With `headerless`, a text file may lack its header, and then has that delimiter and the
    required columns in order.
    """
    suffix = file.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        grid = _workbook(file, columns)
    elif suffix in (".jsonl", ".ndjson", ".json"):
        grid = _json(file)
    elif suffix in (".parquet", ".pq"):
        grid = _parquet(file)
    else:
        grid = _delimited(file, columns, headerless)
    if not grid.header:
        raise InputError(f"{file} is empty")
    _check_size(file, len(grid.rows), len(grid.rows) * len(grid.header))
    return list(_records(grid, columns.positions(grid.header, at=str(file)), file.name))


def _check_size(file: Path, rows: int, cells: int) -> None:
    TABLE_ROWS.check(rows, file)
    TABLE_CELLS.check(cells, file)


def _records(grid: Grid, positions: Mapping[str, int], name: str) -> Iterator[Record]:
    headings = {column: heading_key(grid.header[index]) for column, index in positions.items()}
    width, places = len(grid.header), list(positions.items())
    first, first_heading = next(iter(headings.items()))
    for number, row in grid.rows:
        if len(row) < width:
            row = [*row, *[""] * (width - len(row))]
        cells = {column: _text(row[index]) for column, index in places}
        if (longest := max(map(len, cells.values()))) > CELL_CHARACTERS.most:
            raise InputError(f"{name} row {number}: a cell {CELL_CHARACTERS.excess(longest)}")
        # Files that were joined end to end repeat their header.
        if first_heading[:1] in cells[first][:2].casefold() and all(
            heading_key(cells[column]) == key for column, key in headings.items()
        ):
            continue
        if not (any(cells.values()) or any(map(_text, row))):
            continue
        fault = None
        if len(row) > width and any(map(_text, row[width:])):
            problem = f"it has {len(row)} cells under {width} headings: {', '.join(map(repr, row))}"
            fault = Fault("malformed_row", problem)
        elif nested := [row[index] for _, index in places if type(row[index]) in (list, dict)]:
            fault = Fault("malformed_row", f"{nested[0]!r} is not a single value")
        yield Record(f"{name} row {number}", cells, fault)


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return (cell if cell.isascii() else unicodedata.normalize("NFC", cell)).strip()
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, time | timedelta):
        cell = clock_seconds(cell)
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _header(rows: Iterable[Cells], columns: Columns) -> tuple[tuple[int, int], int]:
    """The score and index of the row most like a header: by known headings, then by width."""
    scored = [
        ((columns.matches(row), sum(bool(_text(cell)) for cell in row)), index)
        for index, row in enumerate(islice(rows, _HEADER_WITHIN))
    ]
    return max(scored, key=lambda each: each[0], default=((0, 0), 0))


def _delimited(file: Path, columns: Columns, headerless: str | None) -> Grid:
    text = read_text(file, TABLE_BYTES)
    guesses = {}
    head = text[:_HEAD_CHARACTERS]
    for delimiter in _DELIMITERS:
        # Under the wrong delimiter, a stray quote can open a field that is too long to read.
        with suppress(csv.Error):
            sample = csv.reader(io.StringIO(head), delimiter=delimiter, skipinitialspace=True)
            guesses[delimiter] = _header(sample, columns)
    delimiter = max(guesses, key=lambda each: guesses[each][0], default=",")
    (known, _), index = guesses.get(delimiter, ((0, 0), 0))
    if headerless and not known:
        return Grid(columns.required, _split(text, headerless, file))
    rows = _split(text, delimiter, file)
    return Grid(rows[index][1] if rows else (), rows[index + 1 :])


def _split(text: str, delimiter: str, file: Path) -> list[tuple[int, Cells]]:
    lines = text.count("\n")
    _check_size(file, lines - 1, lines + text.count(delimiter))
    # Strict, because an unclosed quote would otherwise swallow the rows after it.
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[tuple[int, Cells]] = []
    line = 1
    try:
        for row in reader:
            rows.append((line, row))
            line = reader.line_num + 1
    except csv.Error as error:
        problem = f"a quote is out of place ({error})"
        if "field limit" in str(error):
            problem = f"a quote is out of place, or a cell {CELL_CHARACTERS.excess()}"
        raise InputError(f"{file} row {line}: {problem}") from None
    return rows


def _json(file: Path) -> Grid:
    """One object a line, or one list of objects."""
    text = read_text(file, TABLE_BYTES)
    if text.lstrip().startswith("["):
        objects = list(enumerate(parse_json(text, at=str(file)), 1))
    else:
        TABLE_ROWS.check(text.count("\n"), file)
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        objects = [(n, parse_json(line, at=f"{file} row {n}")) for n, line in lines]
    for number, each in objects:
        if not isinstance(each, dict):
            raise InputError(f"{file} row {number}: expected an object with a key for each column")
    keys = list(dict.fromkeys(key for _, each in objects for key in each))
    _check_size(file, len(objects), len(objects) * len(keys))
    return Grid(keys, [(n, [each.get(key) for key in keys]) for n, each in objects])


def _parquet(file: Path) -> Grid:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        stored = pq.ParquetFile(file)
        footer = stored.metadata
        _check_size(file, footer.num_rows, footer.num_rows * footer.num_columns)
        TABLE_BYTES.check(unpacked_bytes(footer), f"{file}, unpacked,")
        # A text that many rows repeat is stored once, so only reading shows the whole size.
        unpacked = accumulate(batch.nbytes for batch in stored.iter_batches(_BATCH_ROWS))
        if any(size > TABLE_BYTES.most for size in unpacked):
            raise InputError(f"{file}, unpacked, {TABLE_BYTES.excess()}")
        table = stored.read()
        # Widening 1.2 from 32 bits would give 1.2000000477. Its text is "1.2".
        columns = [
            column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column
            for column in table.columns
        ]
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
    except (OSError, ValueError, OverflowError, pa.ArrowException) as error:
        raise InputError(f"cannot read {file} as parquet: {error}") from None
    return Grid(table.column_names, list(enumerate(rows, 1)))


def _workbook(file: Path, columns: Columns) -> Grid:
    sheets = visible_sheets(file)
    headers = {name: _header(rows, columns) for name, rows in sheets.items()}
    fitting = [name for name, ((known, _), _) in headers.items() if known >= len(columns.required)]
    if len(fitting) > 1:
        raise InputError(
            f"{file}: the sheets {fitting[0]!r} and {fitting[1]!r} both hold annotations. "
            "Join them, or hide all but one."
        )
    name = max(headers, key=lambda name: headers[name][0], default="")
    if not sheets.get(name):
        return Grid((), ())
    rows, index = sheets[name], headers[name][1]
    grid = Grid(rows[index], list(enumerate(rows[index + 1 :], index + 2)))
    wanted = columns.positions(grid.header, at=str(file)).values()
    refuse_minutes_as_hours(file, ((n, row[i]) for n, row in grid.rows for i in wanted))
    return grid
