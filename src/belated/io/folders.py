"""Which files a folder or a pattern stands for."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from belated.errors import InputError
from belated.io import limits
from belated.io.packing import may_be_data

_DIGITS = re.compile(r"([0-9]+)")
# What warehouses write beside their parts, other than under a name that starts with a dot or an underscore.
_SIDECAR = re.compile(r".*\.crc|(.*[._-])?manifest(\.json)?|.*_\$folder\$", re.IGNORECASE)


def has_parts(path: Path) -> bool:
    """Whether it is a folder or a pattern. A file whose name looks like a pattern is just that file."""
    return path.is_dir() or (glob.has_magic(str(path)) and not path.exists())


def find_parts(path: Path) -> list[Path]:
    """The data files in and below a folder, or that a pattern matches; by name, with part-2 before part-10."""
    found: dict[Path, Path] = {}
    for match in _matches(path):
        for part in _walk(match, set()) if match.is_dir() else [match]:
            found.setdefault(part.resolve(), part)  # a pattern with ** can reach a file twice
            limits.require_parts(len(found))
    if not found:
        raise InputError(f"There are no data files in {path}. Name a file, or a folder or pattern of parts.")
    return sorted(found.values(), key=_natural_key)


def would_be_part(file: Path, path: Path) -> bool:
    """Whether a file, once written, would be read as one of the parts of a folder or a pattern."""
    file = file.resolve()
    for folder in map(Path.resolve, filter(Path.is_dir, _matches(path))):
        if file.is_relative_to(folder) and not any(map(_is_passed_over, file.relative_to(folder).parts)):
            return may_be_data(file.name)
    folders = glob.glob(str(path.parent), recursive=True)
    is_matched = file.match(path.name or "*") and any(Path(each).resolve() == file.parent for each in folders)
    return not path.is_dir() and is_matched and _is_part(file.name)


def _matches(path: Path) -> list[Path]:
    if path.is_dir():
        return [path]
    depth = next(place for place, name in enumerate(path.parts) if glob.has_magic(name))
    matches = map(Path, glob.glob(str(path), recursive=True))
    shown = (match for match in matches if not any(map(_is_passed_over, match.parts[depth:])))
    return [match for match in shown if match.is_dir() or _is_part(match.name)]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """A folder that can't be listed is an error, as its rows would be missed."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for name in sorted(os.listdir(folder)):
        path = folder / name
        if path.is_dir() and not _is_passed_over(name):
            yield from _walk(path, seen)
        elif _is_part(name):
            yield path


def _is_part(name: str) -> bool:
    return not _is_passed_over(name) and may_be_data(name)


def _is_passed_over(name: str) -> bool:
    """Such as _SUCCESS and _temporary; but a partition may be called _day=2024-01-31."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or bool(_SIDECAR.fullmatch(name))


def _natural_key(path: Path) -> tuple[list[str | int], str]:
    runs = _DIGITS.split(path.as_posix())
    return [int(run) if place % 2 else run for place, run in enumerate(runs)], path.as_posix()
