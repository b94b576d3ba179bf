"""Before any score: whether a change is real, known to be harmless, or beyond what can be assessed."""

from dataclasses import dataclass
from typing import NamedTuple

from belated.git.history import paths
from belated.git.history.languages import LANGUAGES
from belated.git.history.store import Touched
from belated.git.project import Project

# A lexer reads about this much in ten seconds.
_MOST_BYTES_COMPARED = 4 << 20
_TOO_LARGE = "too much to check"
_WHY_NOT = {
    paths.DEPENDENCIES: "dependencies",
    paths.GENERATED: "generated",
    paths.VENDORED: "vendored",
    paths.UNREADABLE: "can't be read",
    paths.OTHER: "not source code",
}


@dataclass(frozen=True)
class Unassessed:
    """A file that may matter, and that no score covers."""

    path: str
    why: str


class Triage(NamedTuple):
    """A change is harmless if it is not real, and has no unassessed file.

    Attributes:
        is_real: Whether it changes what production code does, or may.
        unseen: If mining found no code in it, the files that it changes all the same: by indentation, inside a
            string, by a rename, and so on.
    """

    is_real: bool
    unseen: list[Touched]
    unassessed: list[Unassessed]


def triage(project: Project, files: list[Touched]) -> Triage:
    """Sort a commit's files into code that changes, harmless changes, and what can't be assessed."""
    unassessed = [Unassessed(file.path, _WHY_NOT[file.kind]) for file in files if file.kind in _WHY_NOT]
    code = [file for file in files if file.kind == paths.CODE]
    has_seen_code = any(file.changes_code for file in code)
    changed = [file for file in code if not file.to_compare]
    comparer = _Comparer(project)
    for file in code:
        if has_seen_code and changed:
            break
        if file.to_compare:
            is_same = comparer.is_same(file.to_compare)
            if is_same is None and not has_seen_code:
                unassessed.append(Unassessed(file.path, _TOO_LARGE))
            elif not is_same:
                changed.append(file)
    return Triage(bool(changed), [] if has_seen_code else changed, unassessed)


class _Comparer:
    """Asks a lexer about the files of one change, and keeps the answers in the cache."""

    def __init__(self, project: Project) -> None:
        self._repository = project.repository
        self._database = project.store.database
        self._bytes_left = _MOST_BYTES_COMPARED

    def is_same(self, to_compare: str) -> bool | None:
        """Whether a file means what it did; None once too much has been read."""
        known = self._database.execute("SELECT * FROM comparisons WHERE blobs = ?", [to_compare]).fetchone()
        if self._bytes_left < 0:
            return None
        if known is None:
            known = (to_compare, *self._compare(*to_compare.split()))
            self._database.execute("INSERT INTO comparisons VALUES (?, ?, ?)", known)
        _, is_same, n_bytes = known
        self._bytes_left -= n_bytes  # of cached files too, so that the answer does not depend on the cache
        return bool(is_same)

    def _compare(self, extension: str, *blobs: str) -> tuple[bool, int]:
        from belated.git.risk.tokens import mean_the_same

        old, new = self._repository.read_blobs(blobs)
        if old is None or new is None:
            return False, 0
        return mean_the_same(old, new, LANGUAGES[extension]), len(old) + len(new)
