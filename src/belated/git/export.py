"""A history as a stream file: the change metrics of Kamei et al. (2013), and our own."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from belated.git.history.content import Content
from belated.git.history.program import as_lines
from belated.git.history.store import Touched
from belated.git.labels.timeline import Landed, in_time_order
from belated.git.project import Project
from belated.git.units import DAY

KAMEI = ("ns", "nd", "nf", "entropy", "la", "ld", "lt", "fix", "ndev", "age", "nuc", "exp", "rexp", "sexp")
_OF_CODE = (
    *("code_added", "code_deleted", "code_hunks", "characters", "calls", "assignments", "boilerplate"),
    *("version_lines", "deepest"),
)
_MORE = ("test_lines", "code_replaced", "largest_file", "branches", "comparisons")
_COLUMNS = ("id", "time", "event_time", *KAMEI, *_OF_CODE, "fix_heat", "file_heat", *_MORE)
_YEAR = 365 * DAY


class _FileRecord(NamedTuple):
    """A file's past so far: who has changed it, and its latest commit and that one's time."""

    developers: set[str]
    last_commit: int
    last_clock: int


def stream_columns(project: Project, tip: str) -> dict[str, Sequence[Any]]:
    """The history of `tip` as the columns of a stream file, in time order."""
    project.visit(tip)
    landed = project.timeline.read()
    labels = project.timeline.labels(landed)
    authors = dict(project.store.database.execute("SELECT number, author FROM details"))
    developers = _developers(project, tip, list(set(authors.values())))
    past = _Past()
    rows = []
    with project.setup.progress("Measuring commits", len(landed)) as advance:
        for commit in in_time_order(landed):
            files = project.store.files(commit.number)
            content = Content.unpack(commit.content)
            subsystems = frozenset(map(_subsystem, files))
            experience = past.add(commit, developers[authors[commit.number]], files, subsystems)
            kamei = (len(subsystems), *_size_and_spread(files), int(bool(commit.fix_by)), *experience)
            of_code = [int(getattr(content, name)) for name in _OF_CODE]
            more = [int(getattr(content, name)) for name in _MORE]
            label = labels.get(commit.number)
            event_time = label and max(label.fix.clock, commit.clock)
            heat = _tidy(commit.fix_heat), _tidy(commit.file_heat)
            rows.append((commit.sha, commit.clock, event_time, *kamei, *of_code, *heat, *more))
            advance(1)
    return dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))


def _tidy(value: float) -> float:
    return int(value) if value % 1 == 0 else value


def _developers(project: Project, tip: str, authors: list[str]) -> dict[str, str]:
    """Each author's address, after the tip's `.mailmap`."""
    command = ("-c", f"mailmap.blob={tip}:.mailmap", "check-mailmap", "--stdin")
    mapped = project.repository.sealed.run(*command, given=as_lines(authors))
    identities = mapped.decode(errors="replace").casefold().split("\n")[:-1]
    addresses = (identity.rpartition("<")[2].rstrip(">") or identity for identity in identities)
    return dict(zip(authors, addresses, strict=True))


def _subsystem(file: Touched) -> str:
    return file.path.partition("/")[0] if "/" in file.path else ""


def _size_and_spread(files: list[Touched]) -> tuple[float, ...]:
    """ND, NF, entropy in bits, LA, LD and LT, which is the files' mean length before the commit."""
    added = sum([file.added for file in files])
    deleted = sum([file.deleted for file in files])
    shares = [(file.added + file.deleted) / (added + deleted) for file in files if file.added + file.deleted]
    entropy = -sum([share * math.log2(share) for share in shares])
    folders = {file.path.rpartition("/")[0] for file in files}
    return len(folders), len(files), _tidy(entropy), added, deleted, _mean([file.size for file in files])


def _mean(values: list[Any]) -> float:
    return _tidy(sum(values) / len(values)) if values else 0


class _Past:
    """Who has changed what, and when."""

    def __init__(self) -> None:
        self.files: dict[str, _FileRecord] = {}
        self.clocks: dict[str, list[int]] = defaultdict(list)
        self.subsystems: dict[str, Counter[frozenset[str]]] = defaultdict(Counter)

    def add(
        self, commit: Landed, developer: str, files: list[Touched], subsystems: frozenset[str]
    ) -> tuple[float, ...]:
        """Note a commit, and give its NDEV, AGE in days, NUC, EXP, REXP and SEXP from before it."""
        records = [self.files[file.old_path] for file in files if file.old_path in self.files]
        clocks = self.clocks[developer]
        earlier_subsystems = self.subsystems[developer]
        features = (
            len(set().union(*[record.developers for record in records])),
            _mean([(commit.clock - record.last_clock) / DAY for record in records]),
            len({record.last_commit for record in records}),
            len(clocks),
            _tidy(_recent_experience(clocks, commit.clock)),
            sum([count for earlier, count in earlier_subsystems.items() if not earlier.isdisjoint(subsystems)]),
        )
        for file in files:
            developers = self.files[file.old_path].developers if file.old_path in self.files else set()
            if file.old_path != file.path:
                developers = developers.copy()
            developers.add(developer)
            self.files[file.path] = _FileRecord(developers, commit.number, commit.clock)
        clocks.append(commit.clock)
        earlier_subsystems[subsystems] += 1
        return features


def _recent_experience(clocks: list[int], now: int) -> float:
    """A commit from n whole years ago counts 1 / (n + 1)."""
    total = 0.0
    end = len(clocks)
    while end:
        years = (now - clocks[end - 1]) // _YEAR
        start = bisect_right(clocks, now - (years + 1) * _YEAR, 0, end)
        total += (end - start) / (years + 1)
        end = start
    return total
