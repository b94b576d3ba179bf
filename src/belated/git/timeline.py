"""The order in which a branch's commits landed, and the labels that their fixes give them."""

import json
from typing import NamedTuple

from belated.errors import InputError
from belated.git.config import Config
from belated.git.content import Content
from belated.git.store import Store


class Landed(NamedTuple):
    """A commit that is no merge. `position` counts merges too."""

    position: int
    number: int
    sha: str
    clock: int
    features: bytes
    suspects: str | None  # of a fix: the ids that its message names, and the commits that its deleted lines blame


class Label(NamedTuple):
    fix: Landed
    how: str  # "blame", "message" or "config"


def lay_out(store: Store, tip: int) -> None:
    """Make the store's timeline that of `tip`. It changes only from where the branch left the last one.

    A commit lands with the first-parent commit that brought it in, at that one's committer time. The clock never
    goes back. So merging an old branch adds to the end, and leaves the past as it was.
    """
    database, landers, position, clock = store.database, [], -1, 0
    while tip:
        if found := database.execute(
            "SELECT position, clock FROM timeline WHERE number = ?1 AND lander = ?1", [tip]
        ).fetchone():
            position, clock = found
            break
        landers.append(tip)
        tip = store.node(tip).parent
    database.execute("DELETE FROM timeline WHERE position > ?", [position])
    for lander in reversed(landers):
        clock = max(clock, store.node(lander).time)
        for number in _brought_in(store, lander):
            position += 1
            database.execute("INSERT INTO timeline VALUES (?, ?, ?, ?)", [position, number, clock, lander])


def _brought_in(store: Store, lander: int) -> list[int]:
    """Its ancestors that have not landed, parents first, and then itself."""
    query = "SELECT parents FROM commits WHERE number = ?1 AND NOT EXISTS (SELECT 1 FROM timeline WHERE number = ?1)"
    order, seen, stack = [], {store.node(lander).parent}, [(lander, False)]
    while stack:
        number, is_ready = stack.pop()
        if is_ready:
            order.append(number)
        elif number not in seen:
            seen.add(number)
            for (parents,) in store.database.execute(query, [number]):
                stack += [(number, True), *((int(parent), False) for parent in reversed(parents.split()))]
    return order


def position_of(store: Store, sha: str) -> int | None:
    query = "SELECT position FROM timeline WHERE number = (SELECT number FROM commits WHERE sha = ?)"
    return next((position for (position,) in store.database.execute(query, [sha])), None)


def read_landed(store: Store, start: int = 0, stop: int = 2**62) -> list[Landed]:
    query = """
        SELECT position, number, sha, clock, features, suspects FROM timeline CROSS JOIN commits USING (number)
        WHERE position >= ? AND position < ? AND features IS NOT NULL ORDER BY position
    """
    return list(map(Landed._make, store.database.execute(query, [start, stop])))


def find_labels(store: Store, landed: list[Landed], config: Config) -> dict[int, Label]:
    """The first fix of each commit that has one, by the commit's number."""
    labels: dict[int, Label] = {}
    for fix in landed:
        if fix.suspects:
            culprits, how = culprits_of(store, fix)
            for culprit in culprits:
                labels.setdefault(culprit, Label(fix, how))
    if config.clean or config.buggy:
        by_sha = {commit.sha: commit for commit in landed}
        for sha in config.clean:
            labels.pop(store.number_of(sha) or 0, None)
        for sha, fix_sha in config.buggy.items():
            if sha in by_sha and fix_sha in by_sha:
                if by_sha[fix_sha].position <= by_sha[sha].position:
                    raise InputError(
                        f"The config has {sha[:10]} fixed by {fix_sha[:10]}, which is no later. Correct it."
                    )
                labels[by_sha[sha].number] = Label(by_sha[fix_sha], "config")
    return labels


def culprits_of(store: Store, fix: Landed) -> tuple[list[int], str]:
    """The earlier commits that a fix names, if they changed production code; failing any name, those it blames."""
    named, blamed = json.loads(fix.suspects or "[[], []]")
    query = """
        SELECT number, features FROM commits CROSS JOIN timeline USING (number)
        WHERE sha >= ?1 AND sha < ?1 || 'g' AND position < ?2 AND features IS NOT NULL
    """
    matches = [store.database.execute(query, [name, fix.position]).fetchall() for name in named]
    if found := [match[0] for match in matches if len(match) == 1]:
        return [number for number, features in found if _changes_code(Content.unpack(features))], "message"
    return blamed, "blame"


def _changes_code(content: Content) -> bool:
    return bool(content.code_added or content.code_deleted)


def landed_with(store: Store, tip: int) -> list[int]:
    """The positions of the commits that the timeline's tip brought in, itself among them unless it is a merge."""
    query = """
        SELECT position FROM timeline CROSS JOIN commits USING (number) WHERE features IS NOT NULL
        AND position > coalesce((SELECT position FROM timeline WHERE number = ?), -1) ORDER BY position
    """
    return [position for (position,) in store.database.execute(query, [store.node(tip).parent])]
