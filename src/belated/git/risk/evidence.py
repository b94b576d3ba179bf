"""What a reviewer can open: the earlier fixes to a change's files, and the commits that they blamed."""

from dataclasses import dataclass

from belated.git.history.store import Touched
from belated.git.labels.timeline import Landed
from belated.git.project import Project

_MOST_FIXES = 5
_MOST_FIXES_PER_FILE = 3


@dataclass(frozen=True)
class Mention:
    """A commit, with the time at which it landed."""

    id: str
    subject: str
    time: int


@dataclass(frozen=True)
class EarlierFix(Mention):
    """A fix that changed the code of the file now at `path`."""

    path: str
    blamed: list[Mention]


def mention(project: Project, commit: Landed) -> Mention:
    return Mention(commit.sha, project.store.subject(commit.number), commit.clock)


def earlier_fixes(project: Project, files: list[Touched], position: int) -> list[EarlierFix]:
    """The latest fixes to these files before a position of the timeline, newest first."""
    fixes: dict[Landed, str] = {}
    for file in files:
        for fix in project.timeline.fixes_of(file.file, position, _MOST_FIXES_PER_FILE):
            fixes.setdefault(fix, file.path)
    evidence = []
    for fix in sorted(fixes, key=lambda each: -each.position)[:_MOST_FIXES]:
        culprits = [project.timeline.find(number) for number in fix.culprits]
        blamed = [mention(project, each) for each in culprits if each.sha not in project.timeline.corrections.clean]
        evidence.append(EarlierFix(fix.sha, project.store.subject(fix.number), fix.clock, fixes[fix], blamed))
    return evidence
