"""For each commit as it lands: whether it is a fix, whom it blames, and how often its files had needed fixes."""

from typing import NamedTuple

from belated.git.history.store import CodeFile, Store, subject_of, unpack_code_files
from belated.git.labels.clock import Slot
from belated.git.labels.messages import NO_FIX, FixFinder
from belated.git.units import DAY

_HALF_LIFE_OF_FIXES = 365 * DAY
# A file is taken to have had this many fixes in this many more lines, so that a new or tiny one is not extreme.
_PRIOR_FIXES = 0.3
_PRIOR_LINES = 50
# A merge that names a bug and brings in more commits than this is a release, and not that bug's fix.
_MOST_COMMITS_IN_A_FIX = 20


class Heat(NamedTuple):
    """A file's fixes so far, each faded by its age at `clock`."""

    clock: int = 0
    faded: float = 0.0

    def at(self, clock: int) -> float:
        return self.faded * 0.5 ** (max(clock - self.clock, 0) / _HALF_LIFE_OF_FIXES)

    def per_line(self, clock: int, size: int) -> float:
        return (self.at(clock) + _PRIOR_FIXES) / (size + _PRIOR_LINES)


def heat_of(store: Store, file: int, position: int) -> Heat:
    """A file's fading count of fixes, from those before a position of the timeline."""
    query = "SELECT clock, faded FROM file_fixes WHERE file = ? AND position < ? ORDER BY position DESC LIMIT 1"
    return Heat(*store.database.execute(query, [file, position]).fetchone() or ())


class Labeller:
    """Adds commits to the end of the store's timeline, whose length is `start`."""

    def __init__(self, store: Store, finder: FixFinder, start: int) -> None:
        self._store = store
        self._finder = finder
        self._start = start
        self._position = start
        self._heat: dict[int, Heat] = {}

    def add(self, slots: list[Slot]) -> None:
        """Add the commits of one landing, which ends with its lander."""
        query = """
            SELECT sha, message, content IS NULL, suspect, is_by_tests, code_files
            FROM commits CROSS JOIN details USING (number) WHERE number = ?
        """
        database = self._store.database
        rows = [database.execute(query, [slot.number]).fetchone() for slot in slots]
        is_bug_branch = 1 < len(slots) <= _MOST_COMMITS_IN_A_FIX + 1 and self._finder.is_listed(*rows[-1][:2])
        for slot, (sha, message, is_merge, suspect, is_by_tests, packed) in zip(slots, rows, strict=True):
            reading = NO_FIX if is_merge else self._finder.read(sha, subject_of(message), message, is_bug_branch)
            files = unpack_code_files(packed)
            named = self._find_named(reading.named)
            culprits = named or ([suspect] if reading.ground and suspect else [])
            if culprits and not named and is_by_tests and self._store.content(suspect).changes_code:
                culprits = []  # a test that needed a fix says nothing against the code that came with it
            labels = (reading.ground, " ".join(map(str, culprits)), bool(named))
            row = (self._position, *slot, *labels, *self._heat_features(files, slot.clock))
            database.execute("INSERT INTO timeline VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            if reading.ground:
                self._note_fix(files, slot.clock)
            self._position += 1

    def _find_named(self, names: tuple[str, ...]) -> list[int]:
        """The commits that have landed and are no merges, for those ids that fit just one."""
        query = """
            SELECT number FROM commits CROSS JOIN timeline USING (number)
            WHERE sha >= ?1 AND sha < ?1 || 'g' AND content IS NOT NULL
        """
        found = []
        for name in names:
            matches = [number for (number,) in self._store.database.execute(query, [name])]
            if len(matches) == 1 and matches[0] not in found:
                found += matches
        return found

    def _heat_features(self, files: list[CodeFile], clock: int) -> tuple[float, float]:
        """Each added line counts for its file's recent fixes per line; and then the root of each file's added lines."""
        fix_heat = 0.0
        file_heat = 0.0
        for file in files:
            fixes_per_line = self._heat_now(file.file).per_line(clock, file.size)
            lines = max(file.code_added, 1)  # a deletion too changes the file
            fix_heat += lines * fixes_per_line
            file_heat += lines**0.5 * fixes_per_line
        return fix_heat, file_heat

    def _note_fix(self, files: list[CodeFile], clock: int) -> None:
        for file in {each.file for each in files}:
            heat = self._heat[file] = Heat(clock, self._heat_now(file).at(clock) + 1)
            self._store.database.execute("INSERT INTO file_fixes VALUES (?, ?, ?, ?)", [self._position, file, *heat])

    def _heat_now(self, file: int) -> Heat:
        if file not in self._heat:
            self._heat[file] = heat_of(self._store, file, self._start) if self._start else Heat()
        return self._heat[file]
