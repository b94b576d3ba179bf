"""The change metrics of Kamei et al. (2013), in the order in which commits landed."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from belated.git import content
from belated.git.content import Content
from belated.git.project import Project
from belated.git.store import Touched
from belated.git.timeline import Landed, find_labels, read_landed

NAMES = ("ns", "nd", "nf", "entropy", "la", "ld", "lt", "fix", "ndev", "age", "nuc", "exp", "rexp", "sexp")
_DAY, _YEAR = 86_400, 365 * 86_400


class _FileRecord(NamedTuple):
    developers: set[str]
    last_commit: int
    last_clock: int


def stream_columns(project: Project, tip: str) -> dict[str, Any]:
    """The history of `tip` as the columns of a stream file."""
    project.visit(tip)
    landed, past = read_landed(project.store), _Past()
    labels, developers = find_labels(project.store, landed, project.config), _developers(project, tip)
    extras, rows = [name for name in content.NAMES if name not in NAMES], []
    with project.progress("Measuring commits", len(landed)) as advance:
        for commit in landed:
            author, _, files, _ = project.store.details(commit.number)
            features, label = Content.unpack(commit.features), labels.get(commit.number)
            kamei = (*_size_and_spread(files), features.fix, *past.add(commit, developers[author], files))
            values = (*kamei, *(getattr(features, name) for name in extras))
            rows.append((commit.sha, commit.clock, label and label.fix.clock, *map(_tidy, values)))
            advance(1)
    return dict(zip(("id", "time", "event_time", *NAMES, *extras), zip(*rows, strict=True), strict=True))


def _tidy(value: float) -> float:
    return int(value) if value % 1 == 0 else value


def _developers(project: Project, tip: str) -> dict[str, str]:
    """Each author's address, after the tip's `.mailmap`."""
    authors = [author for (author,) in project.store.database.execute("SELECT DISTINCT author FROM details")]
    mapped = project.repository.run("-c", f"mailmap.blob={tip}:.mailmap", "check-mailmap", "--stdin", lines=authors)
    identities = mapped.decode(errors="replace").casefold().split("\n")[:-1]
    return {
        author: identity.rpartition("<")[2].rstrip(">") or identity
        for author, identity in zip(authors, identities, strict=True)
    }


def _subsystem(file: Touched) -> str:
    return file.path.partition("/")[0] if "/" in file.path else ""


def _size_and_spread(files: list[Touched]) -> tuple[float, ...]:
    """NS, ND, NF, entropy in bits, LA, LD and LT, which is the files' mean length before the commit."""
    added, deleted = sum(file.added for file in files), sum(file.deleted for file in files)
    shares = [(file.added + file.deleted) / (added + deleted) for file in files if file.added + file.deleted]
    folders, subsystems = {file.path.rpartition("/")[0] for file in files}, set(map(_subsystem, files))
    entropy = -sum(share * math.log2(share) for share in shares)
    return len(subsystems), len(folders), len(files), entropy, added, deleted, _mean([file.size for file in files])


def _mean(values: list[Any]) -> float:
    return sum(values) / len(values) if values else 0


class _Past:
    """Who has changed what, and when."""

    def __init__(self) -> None:
        self.files: dict[str, _FileRecord] = {}
        self.clocks: dict[str, list[int]] = defaultdict(list)
        self.subsystems: dict[str, Counter[frozenset[str]]] = defaultdict(Counter)

    def add(self, commit: Landed, developer: str, files: list[Touched]) -> tuple[float, ...]:
        """NDEV, AGE in days, NUC, EXP, REXP and SEXP, from before this commit."""
        records = [self.files[file.old_path] for file in files if file.old_path in self.files]
        clocks, subsystems = self.clocks[developer], frozenset(map(_subsystem, files))
        features = (
            len(set().union(*(record.developers for record in records))),
            _mean([(commit.clock - record.last_clock) / _DAY for record in records]),
            len({record.last_commit for record in records}),
            len(clocks),
            _recent_experience(clocks, commit.clock),
            sum(count for earlier, count in self.subsystems[developer].items() if not earlier.isdisjoint(subsystems)),
        )
        for file in files:
            developers = self.files[file.old_path].developers if file.old_path in self.files else set()
            developers = developers if file.old_path == file.path else developers.copy()
            developers.add(developer)
            self.files[file.path] = _FileRecord(developers, commit.number, commit.clock)
        clocks.append(commit.clock)
        self.subsystems[developer][subsystems] += 1
        return features


def _recent_experience(clocks: list[int], now: int) -> float:
    """A commit from n whole years ago counts 1 / (n + 1)."""
    total, end = 0.0, len(clocks)
    while end:
        years = (now - clocks[end - 1]) // _YEAR
        start = bisect_right(clocks, now - (years + 1) * _YEAR, 0, end)
        total, end = total + (end - start) / (years + 1), start
    return total
