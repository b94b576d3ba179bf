"""How large a file may be, and a table of many parts."""

from belated.data.features import MAX_FEATURES
from belated.errors import InputError

MAX_BYTES = 1 << 30
MAX_COLUMNS = MAX_FEATURES + 1_000
MAX_CELLS = 200_000_000
MAX_LINE = 2_000_000  # characters
MAX_WORKBOOK_BYTES = 200 << 20
MAX_WORKBOOK_CELLS = 5_000_000
MAX_PARTS = 20_000
MAX_TOTAL_ROWS = 100_000_000
MAX_TOTAL_CELLS = 2_000_000_000

_SPLIT = "Split it into parts in a folder"


def require_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"The file holds more than the limit of {MAX_BYTES >> 30} GB. {_SPLIT}.")


def require_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"The file has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Leave some out.")
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(f"The file has {n_rows * n_columns:,} cells, and the limit is {MAX_CELLS:,}. {_SPLIT}.")


def require_parts(count: int) -> None:
    if count > MAX_PARTS:
        raise InputError(f"There are more parts than the limit of {MAX_PARTS:,}. Merge some, or name fewer.")


def require_total(n_rows: int, n_columns: int) -> None:
    """Refuse parts that together have too many rows or cells."""
    for count, limit, what in ((n_rows, MAX_TOTAL_ROWS, "rows"), (n_rows * n_columns, MAX_TOTAL_CELLS, "cells")):
        if count > limit:
            raise InputError(f"The parts hold more than the limit of {limit:,} {what}. Name fewer with a pattern.")
