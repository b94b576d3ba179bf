"""How large a file may be."""

from belated.data.features import MAX_FEATURES
from belated.errors import InputError

MAX_BYTES = 1 << 30
MAX_COLUMNS = MAX_FEATURES + 1_000
MAX_CELLS = 200_000_000
MAX_LINE = 2_000_000  # characters
MAX_WORKBOOK_BYTES = 200 << 20
MAX_WORKBOOK_CELLS = 5_000_000


def require_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"The file holds more than the limit of {MAX_BYTES >> 30} GB. Split it, or use Python.")


def require_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"The file has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Leave some out.")
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(f"The file has {n_rows * n_columns:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
