"""A sheet of an Excel or OpenDocument workbook as a raw table. A number or a date keeps its type."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from belated.data.raw import RawTable, Unreadable
from belated.data.words import as_text, name_key
from belated.errors import InputError
from belated.io import limits
from belated.io.header import FIRST_ROWS, LAST_ROWS, Wanted, count_footer, find_header
from belated.io.packing import ZIP
from belated.io.rows import table_of_rows

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
# A formula whose result is an empty text has the type "str", and is no fault.
_BARE_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>([^<]*)</f>)(?:<v ?/>|<v></v>)?</c>'
)
_NOT_COMPUTED = "which is a formula with no stored value, as the workbook was never calculated and saved"


class _Sheet(NamedTuple):
    """`filled` are the places of the rows that hold anything."""

    name: str
    rows: list[list[Any]]
    filled: list[int]

    def texts(self, places: list[int]) -> list[list[str]]:
        return [list(map(as_text, self.rows[place])) for place in places]


def read_workbook(data: bytes, wanted: Wanted) -> RawTable:
    """The sheet that is named; or else the first visible one that has most of the wanted columns."""
    try:
        parts = _sheet_parts(data) if data.startswith(ZIP) else {}
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        sheet = _choose((_read_sheet(book, name, parts.get(name)) for name in _candidates(book, wanted)), wanted)
    except CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError:
        raise InputError("The file is no whole workbook, or it has a password. Save it again as xlsx or CSV.") from None
    header = find_header(sheet.texts(sheet.filled[:FIRST_ROWS]), wanted)
    first = sheet.filled[header.first_data - 1] + 1 if header.first_data else sheet.filled[0]
    data_rows = sheet.filled[header.first_data :]
    n_footer, footer_notes = count_footer(sheet.texts(data_rows[-LAST_ROWS:]), len(header.names))
    end = data_rows[-n_footer] if n_footer else len(sheet.rows)
    table = table_of_rows(header.names, sheet.rows[first:end], lambda row: first + row + 1)
    if len(book.sheet_names) > 1 and not wanted.sheet:
        table.notes.append(f"Read the sheet {sheet.name!r}. --sheet names another.")
    table.notes += header.notes + footer_notes
    return table


def _candidates(book: CalamineWorkbook, wanted: Wanted) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted.sheet is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    named = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(wanted.sheet)]
    if not named:
        raise InputError(f"There is no sheet {wanted.sheet!r}. Give --sheet one of: {', '.join(book.sheet_names)}.")
    return named


def _choose(sheets: Iterator[_Sheet], wanted: Wanted) -> _Sheet:
    """A data dictionary names the columns too, but further down, and with fewer rows below."""
    best = _Sheet("", [], [])
    best_rank = (-1, 0)
    for sheet in sheets:
        found = [wanted.found_in(row) for row in sheet.texts(sheet.filled[:FIRST_ROWS])]
        if not found:
            continue
        if found[0] == len(wanted.columns) and len(found) > 1:
            return sheet
        rank = max(found), len(sheet.filled) - found.index(max(found))
        if rank > best_rank:
            best = sheet
            best_rank = rank
    return best


def _read_sheet(book: CalamineWorkbook, name: str, part: bytes | None) -> _Sheet:
    if part:  # the library makes room for the whole rectangle, however few cells it holds
        cells = _FILLED_CELL.findall(part)
        height = max((int(row) for _, row in cells), default=0)
        _require_cells(height * max(map(_column_number, {letters for letters, _ in cells}), default=0))
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    _require_cells(sheet.total_height * sheet.total_width)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for letters, row, formula in _BARE_FORMULA.findall(part or b""):
        _put(rows, int(row) - 1, _column_number(letters) - 1, Unreadable(f"={formula.decode()}", _NOT_COMPUTED))
    width = max(map(len, rows), default=0)
    left = sheet.start[1] if sheet.start else 0
    rows = [[_as_time(cell) for cell in islice(row, left, None)] + [""] * (width - len(row)) for row in rows]
    return _Sheet(name, rows, [place for place, row in enumerate(rows) if row.count("") < len(row)])


def _as_time(cell: Any) -> Any:
    """The library gives a time at midnight as a date, although the sheet holds no such difference."""
    return datetime(cell.year, cell.month, cell.day) if type(cell) is date else cell


def _put(rows: list[list[Any]], row: int, column: int, cell: Unreadable) -> None:
    rows += [[] for _ in range(row + 1 - len(rows))]
    rows[row] += [""] * (column + 1 - len(rows[row]))
    rows[row][column] = cell


def _sheet_parts(data: bytes) -> dict[str, bytes]:
    """The XML of each sheet of an xlsx workbook, by the sheet's name."""
    archive = zipfile.ZipFile(BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        megabytes = limits.MAX_WORKBOOK_BYTES >> 20
        raise InputError(f"The workbook unpacks to more than the limit of {megabytes} MB. Save it as CSV.")
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for target in (targets[value] for key, value in sheet.attrib.items() if key.endswith("}id")):
            parts[sheet.attrib["name"]] = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    return parts


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _require_cells(cells: int) -> None:
    if cells > limits.MAX_WORKBOOK_CELLS:
        raise InputError(f"The sheet spans more than the limit of {limits.MAX_WORKBOOK_CELLS:,} cells. Save it as CSV.")
