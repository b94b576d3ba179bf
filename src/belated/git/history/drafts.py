"""Commits made only to be measured: of the index, and of a range's net diff. They go with the sealed repository."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from belated.errors import InputError
from belated.git.history.repository import Repository

_IDENTITY = ("-c", "user.name=draft", "-c", "user.email=draft")
_STAGED = ("--cached", "--raw", "-z", "--no-renames", "--ita-invisible-in-index", "--ignore-submodules=none")
_LONG_AGO = "@1 +0000"
_ABSENT = b"000000"
_ALL_LINES = "-U1000000"


class Entry(NamedTuple):
    """A file of a tree. With the mode `_ABSENT`, it is taken out."""

    mode: bytes
    blob: bytes
    path: bytes


class Staged(NamedTuple):
    """A draft of the index, and whether a merge is in progress."""

    sha: str
    is_merge: bool


def draft_squash(repository: Repository, base: str | None, tip: str) -> str:
    """One commit on `base` with the files of `tip`. It is dated long ago, so it lands when `base` did."""
    return _commit(repository, f"{tip}^{{tree}}", [base] if base else [], _LONG_AGO)


def draft_staged(repository: Repository, head: str | None) -> Staged | None:
    """A commit of the index, if that holds a change. In a merge, its diff is only what no parent holds."""
    base = head or repository.sealed.run("hash-object", "-t", "tree", "--stdin").decode().strip()
    entries = _staged_entries(repository, base)
    others = _being_merged(repository) if head else []
    if not entries and not others:
        return None
    # Writing a tree from the real index could run the repository's filters, so the sealed one replays the changes.
    tree = _write_tree(repository, base, entries)
    if not others:
        return Staged(_commit(repository, tree, [head] if head else []), is_merge=False)
    parents = [base, *others]
    merge = _commit(repository, tree, parents)
    plain_tree = _write_tree(repository, tree, _without_own_edits(repository, merge, len(parents)))
    plain_merge = _commit(repository, plain_tree, parents)
    return Staged(_commit(repository, tree, [plain_merge]), is_merge=True)


def _staged_entries(repository: Repository, base: str) -> list[Entry]:
    fields = repository.real.run("diff-index", *_STAGED, base, "--").split(b"\0")[:-1]
    entries = []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        _, mode, _, blob, status = header.split()
        if status == b"U":
            raise InputError("Some staged files have conflicts. Resolve them first.")
        entries.append(Entry(mode, blob, path))
    return entries


def _being_merged(repository: Repository) -> list[str]:
    """The other heads of a merge in progress. The pre-merge-commit hook runs before git writes MERGE_HEAD."""
    merge_head = repository.git_dir / "MERGE_HEAD"
    if merge_head.is_file():
        names = merge_head.read_text("ascii", "replace").split()
    else:
        names = re.findall(r"(?m)^GITHEAD_([0-9a-f]+)$", "\n".join(os.environ))
    return [sha for sha in repository.find_commits(names) if sha]


def _without_own_edits(repository: Repository, merge: str, n_parents: int) -> list[Entry]:
    """The files that match no parent, as they would be if the merge had only joined its parents' lines."""
    options = ("diff-tree", "--no-commit-id", "-r", "-c", "-M", "--no-ext-diff", "--no-textconv")
    fields = repository.sealed.run(*options, "--raw", "-z", merge).split(b"\0")[:-1]
    patches = (b"\n" + repository.sealed.run(*options, "-p", "--full-index", _ALL_LINES, merge)).split(b"\ndiff --")
    by_blobs = {found[1]: patch for patch in patches if (found := re.search(rb"\nindex (\S+)", patch))}
    entries = []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        words = header.lstrip(b":").split()
        *old_modes, mode = words[: n_parents + 1]
        *old_blobs, blob = words[n_parents + 1 : -1]
        _, has_lines, rows = by_blobs.get(b",".join(old_blobs) + b".." + blob, b"").partition(b"\n@@@")
        if blob in old_blobs:  # only its name or mode is new
            continue
        if not has_lines or mode == _ABSENT or set(old_modes) == {_ABSENT}:
            entries.append(Entry(old_modes[0], old_blobs[0], path))
        else:
            joined = _joined_lines(rows.split(b"\n")[1:], n_parents)
            written = repository.sealed.run("hash-object", "-w", "--stdin", given=joined)
            entries.append(Entry(mode, written.strip(), path))
    return entries


def _joined_lines(rows: list[bytes], n_parents: int) -> bytes:
    """From a whole combined patch: the lines that came from a parent, and those that all had and the merge cut."""
    lines = []
    for row in rows:
        marks = row[:n_parents]
        is_inherited = b" " in marks and b"-" not in marks and not row.startswith(b"\\")
        if is_inherited or marks == b"-" * n_parents:
            lines.append(row[n_parents:] + b"\n")
    return b"".join(lines)


def _write_tree(repository: Repository, base: str, entries: list[Entry]) -> str:
    repository.sealed.run("read-tree", base)
    listed = b"".join(b"%s %s\t%s\0" % entry for entry in entries)
    repository.sealed.run("update-index", "-z", "--index-info", given=listed)
    return repository.sealed.run("write-tree").decode().strip()


def _commit(repository: Repository, tree: str, parents: Sequence[str], date: str | None = None) -> str:
    git = repository.sealed
    if date:
        git = git._replace(environment={**git.environment, "GIT_COMMITTER_DATE": date})
    options = [option for parent in parents for option in ("-p", parent)]
    return git.run(*_IDENTITY, "commit-tree", tree, *options, "-m", "Draft").decode().strip()
