"""Which commits are fixes, and why: by their messages, a tracker's list, or the user's word."""

import re
from typing import NamedTuple

from belated.git.labels.tracker import Tracker

# Why a commit was taken for a fix, strongest first.
BY_CONFIG = "config"
BY_TRACKER = "tracker"
BY_NAMING = "naming"  # its message names the commit at fault
BY_SUBJECT = "subject"
GROUNDS = (BY_CONFIG, BY_TRACKER, BY_NAMING, BY_SUBJECT)

# Both are searched for in the subject line, in any letter case.
FIX = (
    r"\b((bug|hot)?fix(e[sd]|ing)?|bugs?|regressions?|crash(es|ed|ing)?|defects?|broken|incorrect(ly)?|wrong(ly)?"
    r"|leaks?|deadlocks?|race conditions?|segfaults?|overflows?|npe|off-by-one|cve-\d+"
    r"|corrig\w+|correç(ão|ões)|corrección|arregl\w+|behoben|behebt?|fehlerbehebung|исправ\w+|пофикс\w+|баг\w{0,2})\b"
    r"(?![- ](size|length|width|point))"
    r"|修[复復正]|缺陷|崩溃|空指针|バグ|不具合|버그|오류|🐛|🚑"
)
NOT_FIX = (
    r"^(docs?|tests?|chore|ci|style|build|refactor|feat|perf|examples?)(\(.*?\))?!?[:：]"
    r"|\bfix\w*(\(|:? (\w+ ){0,2})"
    r"(typos?|spelling|grammar|wording|lint\w*|flake8|pep ?8|clippy|rubocop|eslint|mypy|format(ting)?$"
    r"|(code |coding )?style"
    r"|indent\w*|whitespace|(java)?doc(s|strings?|umentation)?|comments?|readme|changelog|links?$|warnings?"
    r"|tests?|specs|ci|travis|merge|examples?)\b"
    r"|\b(typos?|spelling|lint|style|(java)?docs?|tests?|warnings?) fix(es)?\b"
    r"|文档|文檔|注释|註釋|错别字|错字|拼写|文案|誤字|タイポ|오타|опечат"
)

_ID = r"(?:commit:? +)?(?:\S+/commit/)?[`(\"']?([0-9a-f]{7,64})\b"
_FLAGS = re.MULTILINE | re.IGNORECASE | re.ASCII
_HAS_ID = re.compile(r"[0-9a-fA-F]{7}")
# These say both that a commit is a fix, and of what.
_ACCUSES = re.compile(
    r"(?:^[ \t]*(?:fixes|introduced[- ](?:by|in)):?|this reverts|\bfixes(?= commit)"
    r"|\b(?:caused|broken)[-\s]+(?:by|in|since):?"
    rf"|\b(?:bug|regress\w+)\s+(?:(?:was|is)\s+)?(?:introduced\s+)?(?:by|in|from|since|with))\s*{_ID}",
    _FLAGS,
)
# Any commit may say where something came from, so this counts only in a fix.
_TRACES = re.compile(rf"\bintroduced\s+(?:by|in|with)\s+{_ID}", _FLAGS)
# Chinese, Japanese and Korean put no space beside a Latin word, and to \b their letters are part of it.
_CJK = r"[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f]"
_CHANGE_OF_SCRIPT = rf"(?<=[A-Za-z0-9])(?={_CJK})|(?<={_CJK})(?=[A-Za-z0-9])"


class Reading(NamedTuple):
    """Whether a commit's message marks it as a fix.

    Attributes:
        ground: Why it is a fix; empty if it is none.
        named: The ids, perhaps abbreviated, that it blames.
    """

    ground: str
    named: tuple[str, ...] = ()


NO_FIX = Reading("")


class FixFinder:
    """Reads messages.

    Args:
        fix, not_fix: Patterns for the subject.
        corrections: The user's word on whether some commits are fixes, by their ids.
    """

    def __init__(self, fix: str, not_fix: str, corrections: dict[str, bool], tracker: Tracker | None = None) -> None:
        self._fix = re.compile(fix, re.IGNORECASE)
        self._not_fix = re.compile(not_fix or "(?!)", re.IGNORECASE)
        self._corrections = corrections
        self._tracker = tracker

    def read(self, sha: str, subject: str, message: str, came_with_bug: bool = False) -> Reading:
        """Decide whether a commit is a fix. `came_with_bug` says that the tracker lists the merge that landed it."""
        if self._corrections.get(sha) is False:
            return NO_FIX
        has_id = _HAS_ID.search(message)
        accused = _ACCUSES.findall(message) if has_id else []
        is_bug = came_with_bug or self.is_listed(sha, message)
        if sha in self._corrections:
            ground = BY_CONFIG
        elif is_bug:
            ground = BY_TRACKER
        elif accused:
            ground = BY_NAMING
        elif self._sounds_like_fix(subject) and not (self._tracker and self._tracker.clears(subject)):
            ground = BY_SUBJECT
        else:
            return NO_FIX
        named = accused or (_TRACES.findall(message) if has_id else [])
        return Reading(ground, tuple(name.lower() for name in named))

    def is_listed(self, sha: str, message: str) -> bool:
        """Whether the tracker lists the commit, or a bug that its message names."""
        return self._tracker is not None and self._tracker.lists(sha, message)

    def _sounds_like_fix(self, subject: str) -> bool:
        if subject.isascii():
            return bool(self._fix.search(subject)) and not self._not_fix.search(subject)
        spellings = (subject, re.sub(_CHANGE_OF_SCRIPT, " ", subject))
        return any(map(self._fix.search, spellings)) and not any(map(self._not_fix.search, spellings))
