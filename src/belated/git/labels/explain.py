"""Why a commit has its label."""

from typing import Any

from belated.errors import InputError
from belated.git.history.blame import clues_in, telling_files
from belated.git.history.content import Content
from belated.git.history.edits import FileEdit
from belated.git.history.lines import LONGEST_TEXT
from belated.git.history.owners import OWNER_SHIFT
from belated.git.labels.timeline import Landed
from belated.git.project import Project


def explain(project: Project, name: str) -> dict[str, Any]:
    """Why a commit has its label: as of HEAD, or as of the commit itself if HEAD does not have it."""
    timeline = project.timeline
    sha = project.repository.require_commit(name)
    project.visit(project.repository.find_commit("HEAD") or sha)
    if timeline.position_of(sha) is None:
        project.visit(sha)
    landed = timeline.read(timeline.position_of(sha) or 0)
    if not landed or landed[0].sha != sha:
        raise InputError(f"{name} is a merge, and merges have no label. Name one of the commits that it brought in.")

    commit = landed[0]
    label = timeline.labels(landed).get(commit.number)
    fixes = {label.fix: label.how} if label else {}
    for fix in landed if label else ():
        if commit.number in fix.culprits:
            fixes.setdefault(fix, fix.how)
    own_files, *files_of_fixes = project.miner.reread([each.number for each in (commit, *fixes)])
    culprits = sorted(map(timeline.find, commit.culprits))
    return {
        **_headline(project, commit),
        "label": "positive" if label else "negative",
        "event_time": label and label.fix.clock,
        "corrected": sha in timeline.corrections.clean or sha in timeline.corrections.buggy,
        "code_added": int(Content.unpack(commit.content).code_added),
        "fixes": [
            {**_headline(project, fix), "by": how, **_blamed_lines(files, commit)}
            for (fix, how), files in zip(fixes.items(), files_of_fixes, strict=True)
        ],
        "is_fix": bool(commit.fix_by),
        "blames": [
            {**_headline(project, culprit), "by": commit.how, **_blamed_lines(own_files, culprit)}
            for culprit in culprits
        ],
    }


def _headline(project: Project, commit: Landed) -> dict[str, Any]:
    return {"id": commit.sha, "subject": project.store.subject(commit.number), "time": commit.clock}


def _blamed_lines(fix: list[FileEdit], culprit: Landed) -> dict[str, list[dict[str, Any]]]:
    """The culprit's `lines` that a fix took out, and those that it added code `beside`, as in the fix's parent."""
    taken_out = []
    beside = []
    for file in telling_files(fix):
        for place, text, _ in clues_in(file):
            if file.old_lines[place] >> OWNER_SHIFT != culprit.number:
                continue
            line = {"path": file.old_name, "line": place + 1}
            if text is None:
                beside.append(line)
            else:
                taken_out.append(line | {"text": text[:LONGEST_TEXT].decode(errors="replace")})
    return {"lines": taken_out, "beside": beside}
