"""What a commit did to each of its files: the file's kind, and the code that went in and came out."""

from array import array
from collections.abc import Collection
from dataclasses import dataclass, field

from belated.git.history.diffs import LARGEST_FILE, NO_PATCH, Change, Diff
from belated.git.history.languages import LANGUAGES, UNKNOWN, Comments, script_extension
from belated.git.history.lines import INERT, STATE, Hunk, classify, is_reformatting, looks_generated, parse_hunks
from belated.git.history.owners import NO_FILE, NO_LINES, OWNER_SHIFT, Lines, Traits, Version, inherit, take
from belated.git.history.paths import CODE, GENERATED, HARMLESS, OTHER, TESTS, TRACED, UNREADABLE, Paths
from belated.git.history.repository import Repository
from belated.git.history.store import Store

_FILE_MODES = (b"100", b"000")  # neither a link nor a submodule
_EXECUTABLE = b"100755"
_GLANCE = 8_000  # git too looks this far for the NUL of a binary file


@dataclass(slots=True)
class CodeHunk:
    """A hunk that adds or takes out code.

    Attributes:
        new_start: How many lines of the new file come before it.
        lines: The added lines' owners and flags.
        code: The added lines that are code.
        gone: The places in the old file, from 0, of the code that it takes out.
    """

    hunk: Hunk
    new_start: int
    lines: list[int]
    code: list[bytes]
    gone: list[int]

    def gone_texts(self) -> list[bytes]:
        return [self.hunk.deleted[place - self.hunk.start] for place in self.gone]


@dataclass(slots=True)
class FileEdit:
    """One file of a commit that is no merge.

    Attributes:
        kind: One of those in `paths`. A file that leaves production code, or enters it, is code.
        extension: That of its language, if it is code.
        old_lines: The owners of its lines before.
        edits: To those, as a `Version` keeps them; None if it has no lines from now on.
        code, n_gone: Over all its hunks: the code that is added, and how many lines of code are taken out.
    """

    change: Change
    old_name: str
    name: str
    kind: str
    old: Version
    traits: Traits
    extension: str = ""
    old_lines: Lines = field(default_factory=lambda: NO_LINES)
    edits: Lines | None = None
    hunks: list[CodeHunk] = field(default_factory=list)
    code: list[bytes] = field(default_factory=list)
    n_gone: int = 0


class EditReader:
    """Reads diffs against the owners in a store, which it does not change.

    Args:
        ignored: The commits that blame looks through.
    """

    def __init__(self, repository: Repository, store: Store, paths: Paths, ignored: Collection[str]) -> None:
        self._repository = repository
        self._store = store
        self._paths = paths
        self._ignored = frozenset(ignored)

    def read(self, diff: Diff, number: int, is_literal: bool = False) -> list[FileEdit]:
        """The files of the commit with this number, whose parent is mined. With `is_literal` all lines are code."""
        is_ignored = diff.commit.sha in self._ignored and not is_literal
        parent = self._store.node(number).parent
        files = [self._describe(change, parent) for change in diff.changes]
        crossing = self._read_crossing([file for file in files if file.old_name != file.name])
        for file in files:
            if file.kind not in TRACED:
                continue
            patch = diff.patches.get((file.change.old_blob, file.change.blob), b"")
            hunks = crossing[file.name] if file.name in crossing else _hunks_of(patch)
            if file.kind != TESTS:
                _settle_kind(file, hunks)
            if file.kind in TRACED and hunks is not None:
                comments = LANGUAGES[file.extension].comments if file.kind == CODE and not is_literal else None
                self._follow(file, hunks, comments, number << OWNER_SHIFT, is_ignored)
        return files

    def _describe(self, change: Change, parent: int) -> FileEdit:
        """What the paths alone say."""
        before = self._paths[change.old_path]
        after = self._paths[change.path]
        old = (change.old_blob and self._store.find(change.old_blob, change.old_path, parent)) or NO_FILE
        # To move a file among the tests is to take it out of the product.
        known = before if before.kind == CODE or after.kind in HARMLESS else after
        known = after if after.kind == CODE else known
        return FileEdit(change, before.name, after.name, known.kind, old, old.traits, known.extension)

    def _read_crossing(self, renamed: list[FileEdit]) -> dict[str, list[Hunk] | None]:
        """For each file that moves into production code or out of it: a hunk that adds it all, or takes it all out."""
        entering = {}
        for file in renamed:
            was_code = self._paths[file.change.old_path].kind == CODE
            is_code = self._paths[file.change.path].kind == CODE
            if was_code != is_code and not file.traits.script and file.change.mode.startswith(_FILE_MODES):
                entering[file.name] = is_code, file.change.blob if is_code else file.change.old_blob
        contents = self._repository.read_blobs([blob.decode() for _, blob in entering.values()])
        crossing: dict[str, list[Hunk] | None] = dict.fromkeys(entering)
        for (name, (is_entering, _)), content in zip(entering.items(), contents, strict=True):
            if content is not None and len(content) <= LARGEST_FILE and b"\0" not in content[:_GLANCE]:
                texts = content.removesuffix(b"\n").split(b"\n") if content else []
                crossing[name] = [Hunk(0, [], texts) if is_entering else Hunk(0, texts, [])]
        return crossing

    def _follow(
        self, file: FileEdit, hunks: list[Hunk], comments: Comments | None, owner: int, is_ignored: bool
    ) -> None:
        """Carry the owners through the hunks, and note those that change code. Without `comments`, all do."""
        old = file.old_lines = self._store.lines_of(file.old)
        edits = file.edits = array("i")
        growth = 0
        for hunk in hunks:
            start, deleted, added = hunk
            end = start + len(deleted)
            if comments and added:
                state = old[start - 1] & STATE if 0 < start <= len(old) else 0
                lines, code = classify(added, comments, state, owner)
            else:
                lines = [owner] * len(added)
                code = added
            if is_ignored and deleted:
                lines = inherit(lines, take(old, start, end))
            elif is_ignored or (comments and code and deleted and is_reformatting(hunk, comments)):
                lines = [line | INERT for line in lines]
            else:
                gone = [place for place, line in enumerate(old[start:end], start) if not line & INERT]
                if code or gone:
                    file.hunks.append(CodeHunk(hunk, start + growth, lines, code, gone))
                    file.code += code
                    file.n_gone += len(gone)
            edits.extend((start, len(deleted), len(lines), *lines))
            growth += len(added) - len(deleted)


def _hunks_of(patch: bytes) -> list[Hunk] | None:
    """None if git could not read the file as text."""
    hunks = parse_hunks(patch)
    return None if not hunks and NO_PATCH in patch else hunks


def _settle_kind(file: FileEdit, hunks: list[Hunk] | None) -> None:
    """What the content adds to the paths: a script is code, and what is generated or can't be read is not."""
    change = file.change
    if hunks is None or not change.mode.startswith(_FILE_MODES) or not change.old_mode.startswith(_FILE_MODES):
        is_plain_data = file.kind == OTHER and hunks is None and not file.traits.script
        file.kind = OTHER if is_plain_data else UNREADABLE
        return
    top = hunks[0].added if hunks and hunks[0].start == 0 else []
    if file.kind == OTHER or file.extension == UNKNOWN:
        if top and top[0].startswith(b"#!"):
            file.traits = file.traits._replace(script=script_extension(top[0]))
        elif top and change.mode == _EXECUTABLE and not file.traits.script and "." not in file.name.rpartition("/")[2]:
            file.traits = file.traits._replace(script=UNKNOWN)
        if file.traits.script:
            file.kind = CODE
            file.extension = file.traits.script
    if file.kind == CODE and top and not change.old_blob and looks_generated(top, LANGUAGES[file.extension].comments):
        file.traits = file.traits._replace(is_generated=True)
    if file.kind == CODE and file.traits.is_generated:
        file.kind = GENERATED
