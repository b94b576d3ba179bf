"""An xlsx sheet as CSV text, so that its titles, gaps and spellings are read like any other file's."""

import csv
import io
import warnings
import zipfile
from typing import Any

from belated.errors import InputError

MAX_UNPACKED_BYTES = 200 << 20
MAX_CELLS = 5_000_000


def workbook_as_csv(data: bytes, notes: list[str]) -> str:
    """The first sheet that holds anything. A formula stands as its last computed value."""
    import openpyxl

    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"The workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB. Save it as CSV."
            )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions that it skips
            sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
            title, rows = next(((sheet.title, rows) for sheet in sheets if any(rows := _read_rows(sheet))), ("", []))
    except (InputError, MemoryError):
        raise
    except Exception:  # a zip of XML has many ways to be wrong
        raise InputError("The file is a zip, but no whole xlsx workbook. Save it again as xlsx or CSV.") from None
    if len(sheets) > 1:
        notes.append(f"Read the sheet {title!r}, and left out the workbook's others.")
    width, text = max(map(len, rows), default=0), io.StringIO()
    _require_size(len(rows) * width)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(row + [None] * (width - len(row)) for row in rows)
    return text.getvalue()


def _read_rows(sheet: Any) -> list[list[object]]:
    sheet.reset_dimensions()  # some programs state them wrongly
    rows, count = [], 0
    for cells in sheet.iter_rows(values_only=True):
        _require_size(count := count + len(cells) + 1)
        rows.append(list(cells))
        while rows[-1] and rows[-1][-1] is None:
            rows[-1].pop()
    return rows


def _require_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"The sheet spans more than the limit of {MAX_CELLS:,} cells. Save it as CSV.")
