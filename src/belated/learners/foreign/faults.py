"""Errors in a user's own code, told in one line that says where they were raised."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import belated
from belated.errors import InputError

_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_LIBRARY_ROOTS = (Path(sysconfig.get_path("stdlib")), Path(belated.__file__).parent)


def is_users_file(path: Path) -> bool:
    """Whether a source file belongs neither to Python, to belated nor to an installed package."""
    if _PACKAGE_FOLDERS.intersection(path.parts):
        return False
    return path.is_file() and not any(map(path.is_relative_to, _LIBRARY_ROOTS))


@contextmanager
def blaming(action: str) -> Iterator[None]:
    """Turn any error into an `InputError` whose message starts with `action`. The error stays as its cause."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, MemoryError):
            raise
        message = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{action} raised {type(error).__name__}{_place_of(error)}: {message}.") from error


def _place_of(error: BaseException) -> str:
    """The last line of the user's own files that ran, if any did."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if is_users_file(path):
            return f" at line {frame.lineno} of {path.name}"
    return ""
