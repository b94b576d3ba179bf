"""The bugs that a tracker knows, and the commits that name them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

SHORTEST_ID = 7
# As GitHub, GitLab and Bugzilla link them. A number after another project's name, as in owner/other#12, is not ours.
_NUMBER = re.compile(r"(?:(?<![\w&/])#|\bgh-|/issues/|/pull/|\b(?:bug|issue)[ :]+)(\d{1,12})(?!\w)", re.I | re.ASCII)


@dataclass(frozen=True)
class Tracker:
    """A list of bugs.

    Attributes:
        keys: Such as ZOOKEEPER-12, each as its project in capitals and its number.
        numbers: Of issues or pull requests, such as the 12 of #12.
        commits: Ids of fixes, whole or abbreviated, in lower case.
    """

    keys: frozenset[tuple[str, int]] = frozenset()
    numbers: frozenset[int] = frozenset()
    commits: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.keys) + len(self.numbers) + len(self.commits)

    def lists(self, sha: str, message: str) -> bool:
        """Whether a commit is listed, or names a listed bug."""
        return bool(self.entries_for(sha, message))

    def entries_for(self, sha: str, message: str) -> set[object]:
        """The keys, numbers and ids of the list that a commit answers to."""
        entries: set[object] = set(self.commits.intersection(sha[:length] for length in self._id_lengths))
        if self.keys:
            entries |= self.keys.intersection(self._keys_in(message))
        if self.numbers:
            entries |= self.numbers.intersection(map(int, _NUMBER.findall(message)))
        return entries

    def clears(self, subject: str) -> bool:
        """Whether a subject names an issue that the list covers, and so would hold if it were a bug.

        An export is of some date, and may be cut short. So it covers only the numbers from its lowest to its highest.
        """
        return bool(self.keys) and any(number in self._covered[project] for project, number in self._keys_in(subject))

    def as_text(self) -> str:
        """The same for the same list, in any order."""
        return repr([sorted(self.keys), sorted(self.numbers), sorted(self.commits)])

    def _keys_in(self, text: str) -> Iterable[tuple[str, int]]:
        return ((project.upper(), int(number)) for project, number in self._key_pattern.findall(text))

    @cached_property
    def _key_pattern(self) -> re.Pattern[str]:
        projects = "|".join(map(re.escape, sorted(self._covered)))
        # With a space, a number may be a version, as in "ZooKeeper 3.4".
        return re.compile(rf"(?<![A-Za-z0-9])({projects})(?:[-_–]| (?=\d+[.:] ))(\d{{1,12}})(?!\.?\d)", re.I | re.ASCII)

    @cached_property
    def _covered(self) -> dict[str, range]:
        numbers: dict[str, list[int]] = {}
        for project, number in self.keys:
            numbers.setdefault(project, []).append(number)
        return {project: range(min(listed), max(listed) + 1) for project, listed in numbers.items()}

    @cached_property
    def _id_lengths(self) -> set[int]:
        return set(map(len, self.commits))
