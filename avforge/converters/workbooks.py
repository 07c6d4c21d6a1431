"""The cells of a spreadsheet file, and what spreadsheets do to typed times."""

from collections.abc import Iterable
from datetime import time, timedelta
from pathlib import Path
from zipfile import BadZipFile, ZipFile, is_zipfile

from avforge.converters.times import clock_seconds
from avforge.core.errors import InputError
from avforge.core.limits import TABLE_BYTES, TABLE_CELLS


def visible_sheets(file: Path) -> dict[str, list[list[object]]]:
    """Each sheet's rows from A1. A cell merged down several rows counts in each of them."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets, cells = {}, 0
    try:
        _check_bytes(file)
        with CalamineWorkbook.from_path(file) as book:
            for about in book.sheets_metadata:
                if (
                    about.typ != SheetTypeEnum.WorkSheet
                    or about.visible != SheetVisibleEnum.Visible
                ):
                    continue
                merges = file.suffix.lower() != ".ods"
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=merges)
                last_row, last_column = sheet.end or (0, 0)
                cells += (last_row + 1) * (last_column + 1)
                TABLE_CELLS.check(cells, f"{file}, from A1 to its last cell,")
                rows = [list[object](row) for row in sheet.to_python(skip_empty_area=False)]
                for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
                sheets[about.name] = rows
    except (OSError, ValueError, NotImplementedError, BadZipFile, CalamineError) as error:
        raise InputError(f"cannot read {file} as a workbook: {error}") from None
    return sheets


def _check_bytes(file: Path) -> None:
    TABLE_BYTES.check(file.stat().st_size, file)
    if is_zipfile(file):
        with ZipFile(file) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        TABLE_BYTES.check(unpacked, f"{file}, unpacked,")


def refuse_minutes_as_hours(file: Path, cells: Iterable[tuple[int, object]]) -> None:
    """A spreadsheet stores a typed `1:30` as an hour and a half, but `1:30.5` as 90.5 s.

    So whole minutes are trusted only where some cell shows that H:MM:SS was typed.
    """
    clocks = [(n, clock_seconds(cell)) for n, cell in cells if isinstance(cell, time | timedelta)]
    if any(seconds.is_integer() and seconds % 60 for _, seconds in clocks):
        return
    for number, seconds in clocks:
        if seconds and not seconds % 60:
            minutes = int(seconds) // 60
            raise InputError(
                f"{file} row {number}: the time {minutes // 60}:{minutes % 60:02d} may mean "
                f"{minutes} s or {minutes} min. Write seconds, or format the column as text."
            )
