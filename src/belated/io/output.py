"""Writing files: whole or not at all, never over an input, and with users' text kept as text."""

import glob
import os
import re
import secrets
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from belated.errors import InputError

# What a spreadsheet would run. Apostrophes already in front count too, so that escaping can be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_ROWS_IN_A_BLOCK = 4_096
# A draft's name has this many random hex digits, so that two writers never share one.
_DRAFT_DIGITS = 8
_SAME_OWNER = -1  # to `os.chown`

Columns = Mapping[str, Any]  # each a NumPy array or a sequence


def escape_cell(cell: str) -> str:
    """The cell, with an apostrophe in front if a spreadsheet would run it as a formula."""
    if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def unescape_cell(cell: str) -> str:
    """The cell as it was before `escape_cell`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def check_output(path: Path, others: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, an output that has no folder or would replace one of `others`."""
    if not path.resolve().parent.is_dir():
        raise InputError(f"The folder of {path} does not exist. Make it, or name another file.")
    for other in filter(None, others):
        if _is_same_file(path, other):
            raise InputError(f"Writing {path} would overwrite {other}. Name another file.")


def _is_same_file(path: Path, other: Path) -> bool:
    """By name, or by a link. Neither need exist yet."""
    if path.resolve() == other.resolve():
        return True
    return path.exists() and other.exists() and path.samefile(other)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path`, with its owner and permissions, once it is whole and on the disk."""
    if (descriptor := _descriptor_of(path)) is not None:  # the shell opened it, and perhaps to append
        with open(descriptor, "wb", closefd=False) as stream:
            yield stream
        return
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    draft = new_draft(path)
    try:
        with draft.open("rb+") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        move_into_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def new_draft(path: Path) -> Path:
    """A new, empty file beside `path`, with its owner and permissions."""
    token = secrets.token_hex(_DRAFT_DIGITS // 2)
    draft = path.with_name(f".{path.name}.{token}.draft")
    draft.touch(exist_ok=False)
    if path.exists():
        give_owner_of(path, draft)
        draft.chmod(path.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
    return draft


def move_into_place(draft: Path, path: Path) -> None:
    """Make a whole file, which is on the disk, the one at `path`."""
    if path.exists():
        draft.chmod(path.stat().st_mode)
    draft.replace(path)
    if os.name == "posix":  # the new name must reach the disk too
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


def give_owner_of(model: Path, path: Path) -> None:
    """Give `path` the owner and group of `model`, as far as this user may."""
    if hasattr(os, "chown"):
        status = model.stat()
        for owner in (_SAME_OWNER, status.st_uid):  # anyone may choose among their own groups
            with suppress(OSError):
                os.chown(path, owner, status.st_gid, follow_symlinks=False)


def _descriptor_of(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for."""
    name = os.path.abspath(path)
    numbered = _DESCRIPTOR.fullmatch(name)
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(name)


def remove_drafts(path: Path) -> None:
    """Delete the drafts of `path` that a killed writer left. The caller must hold a lock against other writers."""
    path = path.resolve()
    token = "[0-9a-f]" * _DRAFT_DIGITS
    draft_pattern = f".{glob.escape(path.name)}.{token}.draft"
    draft_of_draft_pattern = f".{draft_pattern}.{token}.draft"
    for pattern in (draft_pattern, draft_of_draft_pattern):
        for draft in path.parent.glob(pattern):
            draft.unlink(missing_ok=True)


def save_csv(path: Path, columns: Columns) -> None:
    """Write the columns as CSV in UTF-8, whole or not at all."""
    with replacing(path) as file:
        file.writelines(block.encode() for block in csv_blocks(columns))


def as_records(columns: Columns) -> list[dict[str, object]]:
    """The rows, ready for JSON."""
    lists = map(_python_values, columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def csv_blocks(columns: Columns) -> Iterator[str]:
    """The text of a CSV file in pieces that end with a line: its header, and then blocks of rows.

    Numbers are written in full, NaN and None as an empty cell, and flags as 0 or 1.
    """
    yield ",".join(_cells(list(columns))) + "\n"
    n_rows = max(map(len, columns.values()))
    for start in range(0, n_rows, _ROWS_IN_A_BLOCK):
        block = slice(start, start + _ROWS_IN_A_BLOCK)
        cells = [_cells(column[block]) for column in columns.values()]
        lines = map(",".join, zip(*cells, strict=True))
        yield "\n".join(lines) + "\n"


def _python_values(column: Any) -> Any:
    return column.tolist() if hasattr(column, "dtype") else column


def _cells(column: Any) -> Iterable[str]:
    if _holds_only_numbers(column):
        numbers = column + 0  # flags become 0 and 1
        return map(repr, numbers.tolist())
    return [_text_cell(value) if isinstance(value, str) else _other_cell(value) for value in _python_values(column)]


def _holds_only_numbers(column: Any) -> bool:
    """Whether it is an array of flags, integers or floats, with no gap."""
    if not hasattr(column, "dtype"):
        return False
    if column.dtype.kind == "f":
        return not _is_nan(column).any()
    return column.dtype.kind in "biu"


def _is_nan(value: Any) -> Any:
    """For a value of any type or an array, and without importing NumPy: NaN alone differs from itself."""
    return value != value


def _other_cell(value: object) -> str:
    return "" if value is None or _is_nan(value) else str(value)


def _text_cell(cell: str) -> str:
    if cell.isalnum():
        return cell
    cell = escape_cell(cell)
    # A spreadsheet may take a semicolon or a tab for the separator, and what follows for a cell of its own.
    if not _NEEDS_QUOTES.search(cell):
        return cell
    doubled = cell.replace('"', '""')
    return f'"{doubled}"'
