"""What a name on the command line stands for: a commit, a merge or a range, and the base that it is made on."""

import re
from typing import NamedTuple

from belated.git.history.repository import Repository

# What a pre-receive hook is told for the old id of a new branch, and for the new id of a deleted one.
_NO_COMMIT = re.compile("0{40}|0{64}")


class Target(NamedTuple):
    """The commits that `tip` reaches and `base` does not.

    Attributes:
        base: Where the config comes from. None before the first commit.
        fork: The commit that the net diff starts from: the merge base, if there is one.
        is_whole: Whether it is a range or a merge, which gets a headline.
    """

    base: str | None
    fork: str | None
    tip: str
    is_whole: bool


def find_target(repository: Repository, name: str) -> Target:
    """The change that a commit's or a range's name stands for.

    `A..B` and `A...B` both stand for what B would bring to A, as a pull request shows it.
    """
    ends = re.split(r"\.\.\.?", name, maxsplit=1)
    if len(ends) == 1:
        tip = repository.require_commit(name)
        parents = repository.parents_of(tip)
        base = parents[0] if parents else None
        return Target(base, base, tip, is_whole=len(parents) > 1)

    start, end = ends
    start = start or "HEAD"
    end = end or "HEAD"
    if _NO_COMMIT.fullmatch(end):
        end = start
    if _NO_COMMIT.fullmatch(start):
        base = repository.find_commit("HEAD")
        tip = repository.require_commit(end)
    else:
        base, tip = repository.require_commits([start, end])
    return Target(base, base and repository.merge_base(base, tip), tip, is_whole=True)


def commits_of(repository: Repository, target: Target) -> list[str]:
    """The ids of those that are no merges."""
    if not target.is_whole:
        return [target.tip]
    limits = [f"^{target.base}"] if target.base else []
    return repository.sealed.run("rev-list", "--no-merges", target.tip, *limits).decode().split()
