"""Saved models and states: a zip of JSON and `.npy` arrays, with a version and a checksum, and never a pickle."""

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from belated.errors import InputError
from belated.io.output import replacing

_HEADER = "belated.json"
_FIRST_NAME_OFFSET = 30  # where a zip holds the name of its first member
_DIGEST_LENGTH = 64  # the zip's comment: the SHA-256, in hex, of every byte before it


class Archive:
    """An open, whole archive. What it gives is no larger than the file, or than the array it is read into."""

    def __init__(self, members: zipfile.ZipFile, prefix: str = "") -> None:
        self._members = members
        self._prefix = prefix
        self.digest = members.comment

    def within(self, prefix: str) -> Archive:
        """The arrays whose names start so, by the rest of their names."""
        return Archive(self._members, prefix)

    def document(self, name: str = _HEADER) -> Any:
        with self._open_stored(name) as member:
            return json.load(member)

    def array(self, name: str, dtype: DTypeLike) -> np.ndarray:
        with self._open_stored(f"{self._prefix}{name}.npy") as member:
            shape = _read_shape(member, np.dtype(dtype))
            return np.frombuffer(bytearray(member.read()), dtype).reshape(shape)

    def read_into(self, name: str, target: np.ndarray) -> None:
        with self._members.open(f"{self._prefix}{name}.npy") as member:
            require_sound(_read_shape(member, target.dtype) == target.shape)
            target[...] = np.frombuffer(member.read(target.nbytes), target.dtype).reshape(target.shape)

    def _open_stored(self, name: str) -> IO[bytes]:
        require_sound(self._members.getinfo(name).compress_type == zipfile.ZIP_STORED)
        return self._members.open(name)


def require_sound(*conditions: Any) -> None:
    """Compiled code trusts its indices, so a loader states here what they must satisfy."""
    if not all(np.all(condition) for condition in conditions):
        raise ValueError("the contents contradict each other")


def save_archive(
    path: Path,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    packed: Mapping[str, np.ndarray] | None = None,
) -> bytes:
    """Gives the file's digest. `packed` arrays are compressed, and can be read only into an array of their shape."""
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w") as members:
            members.comment = bytes(_DIGEST_LENGTH)
            members.writestr(zipfile.ZipInfo(_HEADER), json.dumps({"kind": kind, "version": version, **header}))
            for method, group in ((zipfile.ZIP_STORED, arrays), (zipfile.ZIP_DEFLATED, packed or {})):
                members.compression, members.compresslevel = method, 1
                for name, array in group.items():
                    with members.open(f"{name}.npy", "w", force_zip64=True) as member:
                        npy.write_array(member, np.require(array, requirements="C"), (1, 0), allow_pickle=False)
        digest = _digest(file)
        file.write(digest)
    return digest


def is_archive(path: Path) -> bool:
    """Whether the file starts as a saved model or state does, even if the rest is damaged. A pipe is not read."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        file.seek(_FIRST_NAME_OFFSET)
        return file.read(len(_HEADER)) == _HEADER.encode()


def stated_digest(path: Path) -> bytes:
    """The digest at the end of an archive, which changes whenever anything in it does."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _DIGEST_LENGTH, 0))
        return file.read()


@contextmanager
def open_archive(path: Path, kind: str, version: int) -> Iterator[tuple[dict[str, Any], Archive]]:
    """The header and the arrays. Whatever goes wrong while they are in use counts as damage to the file."""
    with open(path, "rb") as file:
        try:
            archive = Archive(zipfile.ZipFile(file))
            header = archive.document()
            is_foreign = header["kind"] != kind
            is_newer = header["version"] > version
            if not (is_foreign or is_newer):
                require_sound(_digest(file) == file.read())
                yield header, archive
                return
        except MemoryError:
            raise
        except Exception as error:  # zipfile alone has a dozen ways to fail on bad bytes
            raise InputError(
                f"{path} is not a belated {kind}, or it was cut short or altered. Restore it from a copy."
            ) from error
    if is_foreign:
        raise InputError(f"{path} holds a {str(header['kind'])[:40]}, not a {kind}. Name another file.")
    raise InputError(f"{path} has format version {header['version']}, from a newer release. Upgrade belated.")


def _digest(file: IO[bytes]) -> bytes:
    """Hash all but the file's last bytes, and stop in front of those."""
    left, digest = file.seek(-_DIGEST_LENGTH, os.SEEK_END), hashlib.sha256()
    file.seek(0)
    for _ in range(math.ceil(left / 2**20)):
        digest.update(file.read(min(left - file.tell(), 2**20)))
    return digest.hexdigest().encode()


def _read_shape(member: IO[bytes], dtype: np.dtype) -> tuple[int, ...]:
    npy.read_magic(member)
    shape, is_fortran, found = npy.read_array_header_1_0(member)
    require_sound(found == dtype, not is_fortran)
    return shape
