"""Saved models and states: a zip of JSON and `.npy` arrays, with a version and a checksum, and never a pickle."""

import hashlib
import json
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
_HASHED_AT_ONCE = 2**20  # bytes
_NPY_VERSION = (1, 0)
_FASTEST_COMPRESSION = 1
_LONGEST_KIND = 40  # characters that a message quotes of a foreign file's kind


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
        """A JSON member; by default, the header."""
        with self._open_stored(name) as member:
            return json.load(member)

    def array(self, name: str, dtype: DTypeLike) -> np.ndarray:
        """A new, writable array from an uncompressed member, which must have this type."""
        with self._open_stored(f"{self._prefix}{name}.npy") as member:
            shape = _read_shape(member, np.dtype(dtype))
            return np.frombuffer(bytearray(member.read()), dtype).reshape(shape)

    def read_into(self, name: str, target: np.ndarray) -> None:
        """Fill `target` from a member, which may be compressed, and must have its shape and type."""
        with self._members.open(f"{self._prefix}{name}.npy") as member:
            require_sound(_read_shape(member, target.dtype) == target.shape)
            values = np.frombuffer(member.read(target.nbytes), target.dtype)
            target[...] = values.reshape(target.shape)

    def _open_stored(self, name: str) -> IO[bytes]:
        """Open a member that is not compressed, and so can't be larger than the file."""
        require_sound(self._members.getinfo(name).compress_type == zipfile.ZIP_STORED)
        return self._members.open(name)


def require_sound(*conditions: Any) -> None:
    """Refuse an open archive as damaged, unless every condition holds in all its elements.

    Compiled code trusts its indices, so a loader states here what they must satisfy.
    """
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
    """Write an archive in place of `path`, whole or not at all.

    Args:
        kind, version: What the file holds and in which format, for `open_archive` to check.
        header: What else goes in the JSON.
        arrays: By name, those to store as they are.
        packed: Those to compress. Each can be read only into an array of its shape.

    Returns:
        The file's digest.
    """
    document = json.dumps({"kind": kind, "version": version, **header})
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w", compresslevel=_FASTEST_COMPRESSION) as members:
            members.comment = bytes(_DIGEST_LENGTH)  # room for the digest
            members.writestr(zipfile.ZipInfo(_HEADER), document)
            _write_arrays(members, arrays, zipfile.ZIP_STORED)
            _write_arrays(members, packed or {}, zipfile.ZIP_DEFLATED)
        digest = _digest(file)
        file.write(digest)
    return digest


def _write_arrays(members: zipfile.ZipFile, arrays: Mapping[str, np.ndarray], compression: int) -> None:
    members.compression = compression
    for name, array in arrays.items():
        contiguous = np.require(array, requirements="C")
        with members.open(f"{name}.npy", "w", force_zip64=True) as member:
            npy.write_array(member, contiguous, _NPY_VERSION, allow_pickle=False)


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
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _DIGEST_LENGTH, 0))
        return file.read()


@contextmanager
def open_archive(path: Path, kind: str, version: int) -> Iterator[tuple[dict[str, Any], Archive]]:
    """Open an archive of this kind, in this format version or an older one, and give its header and its arrays.

    Whatever goes wrong while they are in use counts as damage to the file.
    """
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
        raise InputError(f"{path} holds a {str(header['kind'])[:_LONGEST_KIND]}, not a {kind}. Name another file.")
    raise InputError(f"{path} has format version {header['version']}, from a newer release. Upgrade belated.")


def _digest(file: IO[bytes]) -> bytes:
    """The hash of all but the file's stated digest. It leaves the file's position in front of that."""
    end = file.seek(-_DIGEST_LENGTH, os.SEEK_END)
    file.seek(0)
    digest = hashlib.sha256()
    for start in range(0, end, _HASHED_AT_ONCE):
        digest.update(file.read(min(end - start, _HASHED_AT_ONCE)))
    return digest.hexdigest().encode()


def _read_shape(member: IO[bytes], dtype: np.dtype) -> tuple[int, ...]:
    """Read past an array's header, which must state this type and C order."""
    npy.read_magic(member)
    shape, is_fortran, found = npy.read_array_header_1_0(member)
    require_sound(found == dtype, not is_fortran)
    return shape
