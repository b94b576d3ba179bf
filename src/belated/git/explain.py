"""Why a commit has its label."""

from typing import Any

from belated.errors import InputError
from belated.git.content import Content
from belated.git.project import Project
from belated.git.timeline import Landed, culprits_of, find_labels, position_of, read_landed


def explain(project: Project, name: str) -> dict[str, Any]:
    """As of HEAD, or as of the commit itself if HEAD does not have it."""
    sha, store = project.repository.require_commit(name), project.store
    project.visit(project.repository.find_commit("HEAD") or sha)
    if position_of(store, sha) is None:
        project.visit(sha)
    landed = read_landed(store, position_of(store, sha) or 0)
    if not landed or landed[0].sha != sha:
        raise InputError(f"{name} is a merge, and merges have no label. Name one of the commits that it brought in.")
    commit, content = landed[0], Content.unpack(landed[0].features)
    label = find_labels(store, landed, project.config).get(commit.number)
    fixes = [] if label is None else [(label.fix, label.how)]
    for fix in landed if label else ():
        culprits, how = culprits_of(store, fix) if fix.suspects else ([], "")
        if commit.number in culprits and fix is not fixes[0][0]:
            fixes.append((fix, how))
    return {
        **_headline(project, commit),
        "label": "positive" if label else "negative",
        "event_time": label and label.fix.clock,
        "corrected": sha in project.config.clean or sha in project.config.buggy,
        "code_added": int(content.code_added),
        "fixes": [_link(project, fix, fix, commit, how) for fix, how in fixes],
        "is_fix": bool(content.fix),
        "blames": _blames(project, commit),
    }


def _blames(project: Project, fix: Landed) -> list[dict[str, Any]]:
    culprits, how = culprits_of(project.store, fix)
    query = "SELECT position FROM timeline WHERE number = ?"
    positions = sorted(project.store.database.execute(query, [number]).fetchone()[0] for number in culprits)
    landed = [commit for position in positions for commit in read_landed(project.store, position, position + 1)]
    return [_link(project, culprit, fix, culprit, how) for culprit in landed]


def _headline(project: Project, commit: Landed) -> dict[str, Any]:
    return {"id": commit.sha, "subject": project.store.details(commit.number).subject, "time": commit.clock}


def _link(project: Project, shown: Landed, fix: Landed, culprit: Landed, how: str) -> dict[str, Any]:
    blamed = project.store.details(fix.number).blamed
    lines = [
        {"path": path, "line": line, "text": text} for owner, path, line, text in blamed if owner == culprit.number
    ]
    return {**_headline(project, shown), "by": how, "lines": lines}
