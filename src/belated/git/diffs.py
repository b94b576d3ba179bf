"""What each commit changed, from a few long-running `git diff-tree` commands read side by side."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO, NamedTuple

from belated.git.paths import NEVER_CODE
from belated.git.repository import Repository

_CHUNK = 1 << 16
_DIFF_TREE = ["diff-tree", "--stdin", "--always", "--root", "-r", "--no-ext-diff", "--no-textconv"]
_PATCH = ["-p", "-w", "--full-index", "--indent-heuristic", "--diff-algorithm=myers"]
# A larger file is not written by hand, so it gets no patch. Its lines still count in la and ld.
_SMALL_FILES_ONLY = ["-c", "core.bigFileThreshold=2m"]
_SMALL_CACHE = ["-c", "core.deltaBaseCacheLimit=24m"]  # filling the usual one costs more than it saves
_BLOBS = re.compile(rb"\nindex ([0-9a-f,]+)\.\.([0-9a-f]+)")


class Commit(NamedTuple):
    sha: str
    parents: list[str]
    time: int  # the committer's
    author: str
    message: str


class Change(NamedTuple):
    """One file. A blob is empty where the file does not exist."""

    old_path: bytes
    path: bytes
    old_blob: bytes
    blob: bytes
    is_regular: bool  # neither a link nor a submodule
    added: int
    deleted: int


class Diff(NamedTuple):
    """Against the first parent. `patches` ignore whitespace, and go by their (old, new) blobs.

    A merge's changes have no counts, and its patches are combined ones, for the files that match no parent.
    """

    commit: Commit
    changes: list[Change]
    patches: dict[tuple[bytes, bytes], bytes]


def read_commits(repository: Repository, tip: str, known: Sequence[str]) -> list[Commit]:
    """Those that `tip` reaches and `known` do not, parents first."""
    form = "--format=%H%x00%P%x00%ct%x00%an <%ae>%x00%B"
    options = ["--ignore-missing", "--stdin", "--topo-order", "--reverse", "--encoding=UTF-8", "-z", form]
    output = repository.run("log", *options, lines=[tip, *(f"^{sha}" for sha in known)])
    fields = iter(output.decode(errors="replace").split("\0")[:-1])
    return [
        Commit(sha, parents.split(), min(int(time) if time.isdecimal() else 0, 10**11 - 1), author, message)
        for sha, parents, time, author, message in zip(*[fields] * 5, strict=True)
    ]


def read_diffs(repository: Repository, commits: list[Commit], renames: bool, skip_usual: bool) -> Iterator[Diff]:
    """With `skip_usual`, git spends no time on patches for the commonest files that are not production code."""
    plain = [commit.sha for commit in commits if len(commit.parents) < 2]
    merges = [commit for commit in commits if len(commit.parents) > 1]
    # Past this many files, only exact renames are found, so that a huge commit cannot stall the search.
    finding = ["-M", "-l1000"] if renames else ["--no-renames"]
    with ExitStack() as stack:

        def start(lines: list[str], *options: str, settings: Sequence[str] = ()) -> IO[bytes]:
            return stack.enter_context(repository.stream(*_SMALL_CACHE, *settings, *_DIFF_TREE, *options, lines=lines))

        readers = {}
        if plain:
            counted = _changes(start(plain, *finding, "-z", "--raw", "--numstat"), is_counted=True)
            skipped = "".join(f"{pattern} -diff\n" for pattern in NEVER_CODE) if skip_usual else ""
            settings = [*_SMALL_FILES_ONLY, "-c", f"core.attributesFile={repository.scratch_file('skipped', skipped)}"]
            readers[False] = counted, _patches(start(plain, *finding, *_PATCH, "-U0", settings=settings), plain)
        if merges:
            shas = [merge.sha for merge in merges]
            listed = start([f"{merge.sha} {merge.parents[0]}" for merge in merges], "--no-renames", "-z", "--raw")
            # With no context, a combined patch hides some of the lines inside its hunks.
            readers[True] = (
                _changes(listed, is_counted=False),
                _patches(start(shas, *finding, *_PATCH, "-c", "-U1"), shas),
            )
        for commit in commits:
            changes, patches = readers[len(commit.parents) > 1]
            yield Diff(commit, next(changes), next(patches))


def _fields(output: IO[bytes]) -> Iterator[bytes]:
    """Fields that end in NUL, and then an empty one."""
    rest = b""
    while chunk := output.read(_CHUNK):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from whole
    yield b""
    raise EOFError


def _changes(output: IO[bytes], is_counted: bool) -> Iterator[list[Change]]:
    take = _fields(output).__next__
    field = take()
    while field:  # a commit's id
        entries, field = [], take()
        while field.startswith(b":"):
            _, mode, old_blob, blob, status = field.split()
            old_path = take()
            path = take() if status.startswith(b"R") else old_path
            blobs = b"" if status == b"A" else old_blob, b"" if status == b"D" else blob
            entries.append((old_path, path, *blobs, mode.startswith((b"100", b"000"))))
            field = take()
        changes = []
        for entry in entries:
            added, deleted = b"-", b"-"
            if is_counted:
                if not field:
                    raise EOFError
                added, deleted, path = field.split(b"\t", 2)
                if not path:  # a rename's two paths follow
                    take(), take()
                field = take()
            changes.append(Change(*entry, 0, 0) if added == b"-" else Change(*entry, int(added), int(deleted)))
        yield changes
    raise EOFError


def _patches(output: IO[bytes], shas: list[str]) -> Iterator[dict[tuple[bytes, bytes], bytes]]:
    """No line of a patch can be a bare id, so the next commit's id ends each one."""
    buffer = bytearray()
    for following in [*shas[1:], "the end"]:
        mark, searched = f"\n{following}\n".encode(), 0
        while (end := buffer.find(mark, searched)) < 0:
            searched = max(len(buffer) - len(mark), 0)
            buffer += output.read(_CHUNK) or (mark[1:] if following == "the end" else _run_out())
        files = bytes(buffer[:end]).split(b"\ndiff --")
        del buffer[: end + 1]
        found = ((_BLOBS.search(patch), patch) for patch in files[1:])
        yield {
            (blobs[1] if blobs[1].strip(b"0") else b"", blobs[2] if blobs[2].strip(b"0") else b""): patch
            for blobs, patch in found
            if blobs
        }


def _run_out() -> bytes:
    raise EOFError
