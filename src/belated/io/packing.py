"""A file's bytes, unpacked if it is compressed or zipped."""

import bz2
import gzip
import lzma
import os
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, Any

from belated.data.wording import first_few
from belated.errors import InputError
from belated.io import limits

ZIP = b"PK\3\4"
_CHUNK = 1 << 20
_MOST_FILES_NAMED = 30
_COMPRESSIONS: dict[bytes, tuple[str, Any]] = {
    b"\x1f\x8b": ("gzip", gzip),
    b"\xfd7zXZ\0": ("xz", lzma),
    b"\x28\xb5\x2f\xfd": ("zstd", zstd),
    **{b"BZh%d" % level: ("bzip2", bz2) for level in range(1, 10)},
}
# zipfile raises the last two for a password, and for a method that it lacks.
_BROKEN = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, RuntimeError)
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_NO_DATA = {".md", ".names", ".pdf", ".doc", ".docx", ".html", ".png"}


def read_bytes(path: Path) -> bytes:
    """A path of "-" is standard input."""
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file, tempfile.TemporaryFile() as spool:
        if not file.seekable():  # a pipe tells its size only by being read
            while spool.tell() <= limits.MAX_BYTES and (chunk := file.read(_CHUNK)):
                spool.write(chunk)
        whole = file if file.seekable() else spool
        limits.require_bytes(whole.seek(0, os.SEEK_END))
        whole.seek(0)
        return whole.read()


def decompress(data: bytes) -> bytes:
    for magic, (name, library) in _COMPRESSIONS.items():
        if data.startswith(magic):
            return _unpack(lambda library=library: library.open(BytesIO(data)), name)  # type: ignore[misc]
    return data


def unzip(data: bytes, wanted: str | None) -> bytes | None:
    """The zip's one data file, or the one that is named; None if the zip is a workbook."""
    try:
        archive = zipfile.ZipFile(BytesIO(data))
    except _BROKEN:
        raise InputError("The file is no whole zip or xlsx workbook. Save or download it again.") from None
    if not _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
        return None
    files = [name for name in archive.namelist() if may_be_data(name)]
    chosen = files
    if wanted and len(files) > 1:
        chosen = [name for name in files if wanted in (name, PurePosixPath(name).name, PurePosixPath(name).stem)]
    if len(chosen) != 1:
        shown = first_few(files, _MOST_FILES_NAMED) or "no data file"
        raise InputError(f"The zip holds {shown}. Name one with --sheet, or unpack it.")
    return _unpack(lambda: archive.open(chosen[0]), "zip")


def may_be_data(name: str) -> bool:
    path = PurePosixPath(name.lower())
    is_hidden = any(part.startswith((".", "__macosx")) for part in path.parts)
    return not (name.endswith("/") or is_hidden or path.suffix in _NO_DATA or path.stem in ("readme", "license"))


def _unpack(open_stream: Callable[[], IO[bytes]], format_name: str) -> bytes:
    try:
        # A first pass holds no more than a chunk, so a file that would unpack to too much is refused in little memory.
        size = 0
        with open_stream() as stream:
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                limits.require_bytes(size)
        with open_stream() as stream:
            return stream.read()
    except _BROKEN:
        raise InputError(f"The file is not a whole {format_name} file, or it has a password. Pack it again.") from None
