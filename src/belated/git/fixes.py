"""Which commits are fixes, by their messages."""

import re
from typing import NamedTuple

# Both are searched for in the subject line, in any letter case.
FIX = (
    r"\b((bug|hot)?fix(e[sd]|ing)?|bugs?|regressions?|crash(es|ed|ing)?|defects?|broken|incorrect(ly)?|wrong(ly)?"
    r"|leaks?|deadlocks?|race conditions?|segfaults?|overflows?|npe|off-by-one|cve-\d+)\b"
    r"(?![- ](size|length|width|point))"
)
NOT_FIX = (
    r"^(docs?|tests?|chore|ci|style|build|refactor|feat|perf|examples?)(\(.*?\))?!?:"
    r"|\bfix\w*(\(|:? (\w+ ){0,2})"
    r"(typos?|spelling|grammar|wording|lint\w*|flake8|pep ?8|clippy|rubocop|eslint|mypy|format(ting)?$"
    r"|(code |coding )?style"
    r"|indent\w*|whitespace|(java)?doc(s|strings?|umentation)?|comments?|readme|changelog|links?$|warnings?"
    r"|tests?|specs|ci|travis|merge|examples?)\b"
    r"|\b(typos?|spelling|lint|style|(java)?docs?|tests?|warnings?) fix(es)?\b"
)
_NAMED = re.compile(
    r"^(?:Fixes:[ \t]*(?:commit )?|This reverts commit )([0-9a-f]{7,64})\b", re.MULTILINE | re.IGNORECASE
)


class Reading(NamedTuple):
    """`named` holds the ids, perhaps abbreviated, that a revert or a `Fixes:` trailer gives."""

    subject: str
    is_fix: bool
    named: list[str]


class FixFinder:
    def __init__(self, fix: str, not_fix: str, fixes: list[str], not_fixes: list[str]) -> None:
        self._fix, self._not_fix = re.compile(fix, re.IGNORECASE), re.compile(not_fix or "(?!)", re.IGNORECASE)
        self._corrections = dict.fromkeys(fixes, True) | dict.fromkeys(not_fixes, False)

    def read(self, sha: str, message: str) -> Reading:
        subject = message.strip().partition("\n")[0].strip()[:300]
        named = [name.lower() for name in _NAMED.findall(message)]
        is_fix = bool(named or (self._fix.search(subject) and not self._not_fix.search(subject)))
        is_fix = self._corrections.get(sha, is_fix)
        return Reading(subject, is_fix, named if is_fix else [])
