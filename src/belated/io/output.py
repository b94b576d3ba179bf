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
_BLOCK = 4_096

Columns = Mapping[str, Any]  # each a NumPy array or a sequence


def escape_cell(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def check_output(path: Path, others: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, an output that has no folder or would replace one of `others`."""
    if not path.resolve().parent.is_dir():
        raise InputError(f"The folder of {path} does not exist. Make it, or name another file.")
    for other in filter(None, others):
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise InputError(f"Writing {path} would overwrite {other}. Name another file.")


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
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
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
        for owner in (-1, status.st_uid):  # anyone may choose among their own groups
            with suppress(OSError):
                os.chown(path, owner, status.st_gid, follow_symlinks=False)


def _descriptor_of(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for."""
    name = os.path.abspath(path)
    numbered = _DESCRIPTOR.fullmatch(name)
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(name)


def remove_drafts(path: Path) -> None:
    """Those that a killed writer left. Only for one who holds a lock against other writers."""
    path = path.resolve()
    ending = f".{'[0-9a-f]' * 8}.draft"
    name = glob.escape(path.name)
    for draft in [*path.parent.glob(f".{name}{ending}"), *path.parent.glob(f"..{name}{ending}{ending}")]:
        draft.unlink(missing_ok=True)


def save_csv(path: Path, columns: Columns) -> None:
    with replacing(path) as file:
        file.writelines(block.encode() for block in csv_blocks(columns))


def as_records(columns: Columns) -> list[dict[str, object]]:
    """The rows, ready for JSON."""
    lists = [column.tolist() if hasattr(column, "dtype") else column for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def csv_blocks(columns: Columns) -> Iterator[str]:
    """Numbers are written in full, NaN and None as an empty cell, and flags as 0 or 1."""
    yield ",".join(_cells(list(columns))) + "\n"
    for start in range(0, max(map(len, columns.values())), _BLOCK):
        rows = zip(*(_cells(column[start : start + _BLOCK]) for column in columns.values()), strict=True)
        yield "\n".join(map(",".join, rows)) + "\n"


def _cells(column: Any) -> Iterable[str]:
    kind = column.dtype.kind if hasattr(column, "dtype") else "O"
    if kind in "biu" or (kind == "f" and (column == column).all()):
        return map(repr, (column + 0).tolist())
    cells = column.tolist() if hasattr(column, "dtype") else column
    return [
        _text_cell(cell) if isinstance(cell, str) else "" if cell is None or cell != cell else str(cell)
        for cell in cells
    ]


def _text_cell(cell: str) -> str:
    if cell.isalnum():
        return cell
    cell = escape_cell(cell)
    # A spreadsheet may take a semicolon or a tab for the separator, and what follows for a cell of its own.
    return '"{}"'.format(cell.replace('"', '""')) if _NEEDS_QUOTES.search(cell) else cell
