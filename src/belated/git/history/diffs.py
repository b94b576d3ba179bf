"""What each commit changed, from a few long-running `git diff-tree` commands read side by side."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import IO, NamedTuple, NoReturn

from belated.git.history.paths import UNTRACED
from belated.git.history.program import as_lines
from belated.git.history.repository import Repository

# A larger file is not written by hand, so it gets no patch. Its lines still count in la and ld.
LARGEST_FILE = 2 << 20
NO_PATCH = b"\nBinary files "
_LATEST_TIME = 10**11 - 1
_CHUNK = 1 << 16
_DIFF_TREE = ("diff-tree", "--stdin", "--always", "--root", "-r", "--no-ext-diff", "--no-textconv")
_PATCH = ("-p", "--full-index", "--indent-heuristic", "--diff-algorithm=myers")
# Past this many files, only exact renames are found, so that a huge commit cannot stall the search.
_FIND_RENAMES = ("-M", "-l1000")
_SMALL_FILES_ONLY = ("-c", f"core.bigFileThreshold={LARGEST_FILE}")
_SMALL_CACHE = ("-c", "core.deltaBaseCacheLimit=8m")  # filling the usual one costs more than it saves
_BLOBS = re.compile(rb"\nindex ([0-9a-f,]+)\.\.([0-9a-f]+)")
_LOG_FIELDS = ("%H", "%P", "%ct", "%an <%ae>", "%B")
_END = "the end"

Patches = dict[tuple[bytes, bytes], bytes]


class Commit(NamedTuple):
    """A commit as `git log` gives it. `time` is the committer's."""

    sha: str
    parents: list[str]
    time: int = 0
    author: str = ""
    message: str = ""


class Change(NamedTuple):
    """One file of a commit. A blob is empty where the file does not exist."""

    old_path: bytes
    path: bytes
    old_blob: bytes
    blob: bytes
    old_mode: bytes
    mode: bytes
    added: int = 0
    deleted: int = 0


class Diff(NamedTuple):
    """Against the first parent. `patches` go by their (old, new) blobs.

    A merge's changes have no counts, and its patches are combined ones, for the files that match no parent.
    """

    commit: Commit
    changes: list[Change]
    patches: Patches


class Differ(NamedTuple):
    """How diffs are made.

    Attributes:
        skips_usual: Whether git makes no patches for the commonest files that are not production code.
    """

    repository: Repository
    finds_renames: bool
    skips_usual: bool

    def read(self, commits: Sequence[Commit], with_white_space: bool = False) -> Iterator[Diff]:
        """Each commit's diff, in order. Its patches ignore white space, unless that is asked for."""
        plain = [commit.sha for commit in commits if len(commit.parents) < 2]
        merges = [commit for commit in commits if len(commit.parents) > 1]
        renames = _FIND_RENAMES if self.finds_renames else ("--no-renames",)
        patch = (*renames, *_PATCH) if with_white_space else (*renames, *_PATCH, "-w")
        with ExitStack() as stack:

            def start(lines: list[str], *options: str, settings: Sequence[str] = ()) -> IO[bytes]:
                arguments = (*_SMALL_CACHE, *settings, *_DIFF_TREE, *options)
                return stack.enter_context(self.repository.sealed.stream(*arguments, given=as_lines(lines)))

            if plain:
                plain_changes = _changes(start(plain, *renames, "-z", "--raw", "--numstat"), is_counted=True)
                plain_patches = _patches(start(plain, *patch, "-U0", settings=self._patch_settings()), plain)
            if merges:
                shas = [merge.sha for merge in merges]
                pairs = [f"{merge.sha} {merge.parents[0]}" for merge in merges]
                merge_changes = _changes(start(pairs, "--no-renames", "-z", "--raw"), is_counted=False)
                # With no context, a combined patch hides some of the lines inside its hunks.
                merge_patches = _patches(start(shas, *patch, "-c", "-U1"), shas)
            for commit in commits:
                if len(commit.parents) > 1:
                    yield Diff(commit, next(merge_changes), next(merge_patches))
                else:
                    yield Diff(commit, next(plain_changes), next(plain_patches))

    def _patch_settings(self) -> tuple[str, ...]:
        skipped = "\n".join(UNTRACED) if self.skips_usual else ""
        attributes = self.repository.scratch_file("skipped", skipped)
        return (*_SMALL_FILES_ONLY, "-c", f"core.attributesFile={attributes}")


def read_commits(repository: Repository, tip: str, known: Sequence[str]) -> list[Commit]:
    """The commits that `tip` reaches and `known` do not, parents first."""
    form = "--format=" + "%x00".join(_LOG_FIELDS)
    options = ("--ignore-missing", "--stdin", "--topo-order", "--reverse", "--encoding=UTF-8", "-z", form)
    output = repository.sealed.run("log", *options, given=as_lines([tip, *(f"^{sha}" for sha in known)]))
    fields = output.decode(errors="replace").split("\0")[:-1]
    commits = []
    for start in range(0, len(fields), len(_LOG_FIELDS)):
        sha, parents, time, author, message = fields[start : start + len(_LOG_FIELDS)]
        seconds = min(int(time), _LATEST_TIME) if time.isdecimal() else 0
        commits.append(Commit(sha, parents.split(), seconds, author, message))
    return commits


def _fields(output: IO[bytes]) -> Iterator[bytes]:
    """Fields that end in NUL, and then an empty one."""
    rest = b""
    while chunk := output.read(_CHUNK):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from whole
    yield b""
    _run_out()


def _changes(output: IO[bytes], is_counted: bool) -> Iterator[list[Change]]:
    """From each commit's id, its raw entries, and then perhaps their counts in the same order."""
    next_field = _fields(output).__next__
    field = next_field()
    while field:
        entries = []
        field = next_field()
        while field.startswith(b":"):
            old_mode, mode, old_blob, blob, status = field[1:].split()
            old_path = next_field()
            path = next_field() if status.startswith(b"R") else old_path
            old_blob = b"" if status == b"A" else old_blob
            blob = b"" if status == b"D" else blob
            entries.append((old_path, path, old_blob, blob, old_mode, mode))
            field = next_field()
        changes = []
        for entry in entries:
            added = deleted = b"-"
            if is_counted:
                added, deleted, path = (field or _run_out()).split(b"\t", 2)
                if not path:  # a rename's two paths follow
                    next_field()
                    next_field()
                field = next_field()
            changes.append(Change(*entry) if added == b"-" else Change(*entry, int(added), int(deleted)))
        yield changes
    _run_out()


def _patches(output: IO[bytes], shas: list[str]) -> Iterator[Patches]:
    """No line of a patch can be a bare id, so the next commit's id ends each one."""
    buffer = bytearray()
    for following in [*shas[1:], _END]:
        mark = f"\n{following}\n".encode()
        searched = 0
        while (end := buffer.find(mark, searched)) < 0:
            searched = max(len(buffer) - len(mark), 0)
            buffer += output.read(_CHUNK) or (mark[1:] if following == _END else _run_out())
        text = bytes(buffer[:end])
        del buffer[: end + 1]
        yield _by_blobs(text)


def _by_blobs(text: bytes) -> Patches:
    patches: Patches = {}
    for patch in text.split(b"\ndiff --")[1:]:
        if found := _BLOBS.search(patch):
            old_blob, blob = found.groups()
            blobs = (old_blob if old_blob.strip(b"0") else b"", blob if blob.strip(b"0") else b"")
            # Files with the same blobs have the same lines, but git may have been told to skip one of them.
            if blobs not in patches or NO_PATCH not in patch:
                patches[blobs] = patch
    return patches


def _run_out() -> NoReturn:
    raise EOFError
