"""One pass over the new commits, parents first: carry the line owners along, and note each commit's facts.

No fact depends on which commits are taken for fixes, so new labels need no new mining.
"""

from collections.abc import Collection

from belated.git.history.blame import find_suspect, telling_files
from belated.git.history.content import measure
from belated.git.history.diffs import Diff, Differ, read_commits
from belated.git.history.edits import EditReader, FileEdit
from belated.git.history.languages import LANGUAGES
from belated.git.history.lines import have_same_words
from belated.git.history.merges import place_merged_files
from belated.git.history.owners import NO_FILE, NO_LINES
from belated.git.history.paths import CODE, TESTS, Paths
from belated.git.history.store import Facts, Store, Touched
from belated.report.terminal import Progress

_COMMITS_PER_FLUSH = 2_000


class Miner:
    """Brings commits into a store.

    Args:
        ignored: The commits that blame looks through.
    """

    def __init__(
        self, differ: Differ, store: Store, paths: Paths, ignored: Collection[str], progress: Progress
    ) -> None:
        self._differ = differ
        self._store = store
        self._paths = paths
        self._ignored = frozenset(ignored)
        self._progress = progress
        self._reader = EditReader(differ.repository, store, paths, ignored)
        self._latest: dict[int, list[FileEdit]] = {}  # the files of the commit mined last, which is often scored next

    def mine(self, tip: str, keep: bool = True) -> int:
        """Make sure that the store has `tip` and its ancestors, and give its number. `keep` saves them as it goes."""
        store = self._store
        if keep:
            store.drop_outdated(self._ignored, tip)
        if store.number_of(tip) is None:
            reached = read_commits(self._differ.repository, tip, store.heads())
            commits = [commit for commit in reached if store.number_of(commit.sha) is None]
            with self._progress("Reading commits", len(commits)) as advance:
                for done, diff in enumerate(self._differ.read(commits)):
                    # Only what follows a commit's diff shows that git gave all of it.
                    if done and done % _COMMITS_PER_FLUSH == 0:
                        store.flush(keep)
                    self._take(diff)
                    advance(1)
            store.flush(keep)
        return store.number_of(tip) or 0

    def reread(self, numbers: list[int], is_literal: bool = False) -> list[list[FileEdit]]:
        """The files of mined commits that are no merges, with the text that the store does not keep.

        With `is_literal` every changed line counts as code, whether it is white space or seems to be a comment.
        """
        if len(numbers) == 1 and numbers[0] in self._latest and not is_literal:
            return [self._latest[numbers[0]]]
        commits = list(map(self._store.commit, numbers))
        diffs = self._differ.read(commits, with_white_space=is_literal)
        return [self._reader.read(diff, number, is_literal) for diff, number in zip(diffs, numbers, strict=True)]

    def _take(self, diff: Diff) -> None:
        store = self._store
        number = store.begin_commit(diff.commit)
        is_ignored = diff.commit.sha in self._ignored
        if len(diff.commit.parents) > 1:
            place_merged_files(store, self._paths, diff, number)
            store.end_commit(diff.commit, is_ignored, None)
            return
        files = self._reader.read(diff, number)
        self._latest = {number: files}
        touched = _with_comparisons(files, list(map(self._take_file, files)))
        content = measure(files)
        telling = telling_files(files)
        suspect = find_suspect(store, telling, diff.commit.time)
        is_by_tests = bool(telling) and telling[0].kind == TESTS
        store.end_commit(diff.commit, is_ignored, Facts(content, suspect, is_by_tests, touched))

    def _take_file(self, file: FileEdit) -> Touched:
        """Store the file's new version, and give its record."""
        change = file.change
        identity = file.traits.file
        if change.blob:
            size = max(file.old.size + change.added - change.deleted, 0)
            base = NO_FILE if file.edits is None else file.old
            version = self._store.add_edited_version(size, file.traits, base, file.edits or NO_LINES)
            self._store.place(change.blob, change.path, version)
            identity = version.traits.file
        described = (file.old_name, file.name, file.kind, identity, file.old.size, change.added, change.deleted)
        return Touched(*described, len(file.code), file.n_gone) if file.kind == CODE else Touched(*described)


def _with_comparisons(files: list[FileEdit], touched: list[Touched]) -> list[Touched]:
    """Mark the source files that a lexer might find unchanged, unless the commit plainly changes code."""
    doubtful = []
    for place, file in enumerate(files):
        if file.kind == CODE and _may_mean_the_same(file):
            doubtful.append(place)
        elif touched[place].changes_code:
            return touched
    for place in doubtful:
        change = files[place].change
        to_compare = f"{files[place].extension} {change.old_blob.decode()} {change.blob.decode()}"
        touched[place] = touched[place]._replace(to_compare=to_compare)
    return touched


def _may_mean_the_same(file: FileEdit) -> bool:
    change = file.change
    if change.old_path != change.path or change.old_mode != change.mode or bool(file.code) != bool(file.n_gone):
        return False
    gone = [text for hunk in file.hunks for text in hunk.gone_texts()]
    return have_same_words(gone, file.code, LANGUAGES[file.extension].comments)
