"""A branch's commits in the order in which they landed, with the labels that their fixes give them."""

from collections.abc import Collection, Mapping
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from belated.errors import InputError
from belated.git.history.store import Store
from belated.git.labels.clock import WITNESSES, Arranger, Slot, landing_clocks
from belated.git.labels.labeller import Labeller
from belated.git.labels.messages import FixFinder

_END = 2**62
_IS_LANDER = "landing = number AND NOT imported_by"


class Landed(NamedTuple):
    """A commit that is no merge. `position` counts merges too.

    Attributes:
        landing, imported_by: As in a `Slot`.
        content: A packed `Content`.
        fix_by: The ground on which it was taken for a fix; empty if it is none.
        blamed: The numbers of the commits that it blames, with spaces.
        is_named: Whether its message names them.
        fix_heat, file_heat: How much it adds to files that had needed fixes.
    """

    position: int
    number: int
    sha: str
    clock: int
    landing: int
    imported_by: int
    content: bytes
    fix_by: str
    blamed: str
    is_named: bool
    fix_heat: float
    file_heat: float

    @property
    def culprits(self) -> list[int]:
        return list(map(int, self.blamed.split()))

    @property
    def how(self) -> str:
        return "message" if self.is_named else "blame"


class Label(NamedTuple):
    """A commit's first fix. `how` is "blame", "message" or "config"."""

    fix: Landed
    how: str


class Corrections(NamedTuple):
    """The user's word on single commits, by their ids: those that had no bug, and those that had, each with its fix."""

    clean: Collection[str]
    buggy: Mapping[str, str]


class _Lander(NamedTuple):
    """A first-parent commit on the timeline, which landed itself and any commits that it merged."""

    position: int
    number: int
    clock: int


class Timeline:
    """The store's timeline, which is that of one tip at a time.

    Args:
        fingerprint: Of all that the finder's answers depend on.
    """

    def __init__(self, store: Store, finder: FixFinder, fingerprint: str, corrections: Corrections) -> None:
        self._store = store
        self._database = store.database
        self._finder = finder
        self._fingerprint = fingerprint
        self.corrections = corrections

    def lay_out(self, tip: int) -> None:
        """Make it that of `tip`. It changes only from where the branch left the last one, or a date proved stray."""
        self._forget_other_settings()
        new = []
        while tip and not self._has_lander(tip):
            new.append(tip)
            tip = self._store.node(tip).parent
        settled, *recent = self._landers_up_to(tip)
        landers = [each.number for each in recent] + new[::-1]
        clocks = landing_clocks([self._store.node(each).time for each in landers], settled.clock)
        n_kept = 0
        while n_kept < len(recent) and recent[n_kept].clock == clocks[n_kept]:
            n_kept += 1
        length = [settled, *recent][n_kept].position + 1
        self._cut_to(length)

        arranger = Arranger(self._store, self._slot_of if length else lambda number: None)
        labeller = Labeller(self._store, self._finder, length)
        for lander, clock in zip(landers[n_kept:], clocks[n_kept:], strict=True):
            for _, slots in groupby(arranger.land(lander, clock), attrgetter("landing")):
                labeller.add(list(slots))

    def position_of(self, sha: str) -> int | None:
        query = "SELECT position FROM timeline WHERE number = (SELECT number FROM commits WHERE sha = ?)"
        return next((position for (position,) in self._database.execute(query, [sha])), None)

    def read(self, start: int = 0, stop: int = _END) -> list[Landed]:
        """The commits between two positions."""
        return self._select("position >= ? AND position < ?", start, stop)

    def find(self, number: int) -> Landed:
        """A commit that is on the timeline, and is no merge."""
        return self._select("number = ?", number)[0]

    def fixes_of(self, file: int, before: int, most: int) -> list[Landed]:
        """The latest fixes that changed a file's code, before a position."""
        latest = "SELECT position FROM file_fixes WHERE file = ? AND position < ? ORDER BY position DESC LIMIT ?"
        return self._select(f"position IN ({latest})", file, before, most)

    def labels(self, landed: list[Landed]) -> dict[int, Label]:
        """The first of these commits that fixes each commit, by the fixed one's number."""
        labels: dict[int, Label] = {}
        for fix in sorted((commit for commit in landed if commit.blamed), key=attrgetter("clock")):
            for culprit in fix.culprits:
                labels.setdefault(culprit, Label(fix, fix.how))
        for sha in self.corrections.clean:
            labels.pop(self._store.number_of(sha) or 0, None)
        by_sha = {commit.sha: commit for commit in landed} if self.corrections.buggy else {}
        for sha, fix_sha in self.corrections.buggy.items():
            if sha in by_sha and fix_sha in by_sha:
                if by_sha[fix_sha].position <= by_sha[sha].position:
                    raise InputError(
                        f"The config has {sha[:10]} fixed by {fix_sha[:10]}, which is no later. Correct it."
                    )
                labels[by_sha[sha].number] = Label(by_sha[fix_sha], "config")
        return labels

    def _select(self, condition: str, *values: int) -> list[Landed]:
        query = f"""
            SELECT position, number, sha, clock, landing, imported_by, content,
                fix_by, culprits, is_named, fix_heat, file_heat
            FROM timeline CROSS JOIN commits USING (number) WHERE {condition} AND content IS NOT NULL ORDER BY position
        """
        return list(map(Landed._make, self._database.execute(query, values)))

    def _forget_other_settings(self) -> None:
        if self._database.execute("SELECT fingerprint FROM label_settings").fetchone() != (self._fingerprint,):
            self._cut_to(0)
            self._database.execute("DELETE FROM label_settings")
            self._database.execute("INSERT INTO label_settings VALUES (?)", [self._fingerprint])

    def _cut_to(self, length: int) -> None:
        for table in ("timeline", "file_fixes"):
            self._database.execute(f"DELETE FROM {table} WHERE position >= ?", [length])

    def _has_lander(self, number: int) -> bool:
        query = f"SELECT 1 FROM timeline WHERE number = ? AND {_IS_LANDER}"
        return self._database.execute(query, [number]).fetchone() is not None

    def _landers_up_to(self, last: int) -> list[_Lander]:
        """Those whose dates a later commit could still call in doubt, after one whose clock is settled."""
        query = f"""
            SELECT position, number, clock FROM timeline
            WHERE position <= (SELECT position FROM timeline WHERE number = ?) AND {_IS_LANDER}
            ORDER BY position DESC LIMIT ?
        """
        landers = list(map(_Lander._make, self._database.execute(query, [last, WITNESSES + 1])))
        if len(landers) <= WITNESSES:
            landers.append(_Lander(-1, 0, 0))
        return landers[::-1]

    def _slot_of(self, number: int) -> Slot | None:
        query = "SELECT number, clock, landing, imported_by FROM timeline WHERE number = ?"
        return next(map(Slot._make, self._database.execute(query, [number])), None)


def in_time_order(landed: list[Landed]) -> list[Landed]:
    """The commits by their clocks. On a timeline, only imported ones are out of that order."""
    return sorted(landed, key=attrgetter("clock"))
