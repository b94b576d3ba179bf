"""The commit that a diff points at, if it is a fix: SZZ, with one suspect to a fix.

Each line that the fix takes out is a vote for its owner. Blaming all the owners would mostly blame bystanders.
"""

from collections.abc import Iterator

from belated.git.history.edits import CodeHunk, FileEdit
from belated.git.history.lines import DECLARATIONS, INERT
from belated.git.history.owners import OWNER_SHIFT, Lines
from belated.git.history.paths import TRACED
from belated.git.history.store import Store
from belated.git.units import DAY

# A fix that takes out more than this is a rewrite, and blames no one.
MOST_BLAMED_LINES = 300
# A hunk that only adds votes for the line beside it, if there is one this near.
_REACH = 3
_NEIGHBOUR_WEIGHT = 0.1
# Imports and moved lines change along with a fix more often than they cause it.
_BYSTANDER_WEIGHT = 0.01
# Of two owners the newer is the likelier culprit, since its bug has had less time to be found.
_AGE_POWER = -0.5
_AGE_OFFSET = 30 * DAY


def telling_files(files: list[FileEdit]) -> list[FileEdit]:
    """The files that show what a fix mends: production code; failing that, build and config files; then tests."""
    edited = [file for file in files if file.hunks]
    for kind in TRACED:
        if of_kind := [file for file in edited if file.kind == kind]:
            return of_kind
    return []


def find_suspect(store: Store, files: list[FileEdit], time: int) -> int:
    """The number of the commit with the most votes from a fix's telling files, or 0."""
    if sum([file.n_gone for file in files]) > MOST_BLAMED_LINES:
        return 0
    votes: dict[int, float] = {}
    for file in files:
        for place, _, weight in clues_in(file):
            owner = file.old_lines[place] >> OWNER_SHIFT
            votes[owner] = votes.get(owner, 0.0) + weight
    if len(votes) < 2:
        return next(iter(votes), 0)

    def strength(owner: int) -> tuple[float, int]:
        owned_at = store.node(owner).time
        age = max(time - owned_at, 0) + _AGE_OFFSET
        return votes[owner] * age**_AGE_POWER, store.node(owner).depth

    return max(votes, key=strength)


def clues_in(file: FileEdit) -> Iterator[tuple[int, bytes | None, float]]:
    """The old file's lines that vote: the place from 0, the text if the fix takes it out, and the weight."""
    if not file.old_lines:
        return
    added = set(map(bytes.strip, file.code)) if file.n_gone else set()
    for hunk in file.hunks:
        start, deleted, _ = hunk.hunk
        for place in hunk.gone:
            text = deleted[place - start]
            bare = text.strip()
            yield place, text, _BYSTANDER_WEIGHT if bare in added or bare.startswith(DECLARATIONS) else 1.0
        if not hunk.gone and (neighbour := _neighbour(file.old_lines, hunk)) is not None:
            is_import = hunk.code[0].lstrip().startswith(DECLARATIONS)
            yield neighbour, None, _BYSTANDER_WEIGHT if is_import else _NEIGHBOUR_WEIGHT


def _neighbour(old: Lines, hunk: CodeHunk) -> int | None:
    """The nearest line of code above a hunk, or failing that below it."""
    start = hunk.hunk.start
    end = start + len(hunk.hunk.deleted)
    for place in (*range(start - 1, start - 1 - _REACH, -1), *range(end, end + _REACH)):
        if 0 <= place < len(old) and not old[place] & INERT:
            return place
    return None
