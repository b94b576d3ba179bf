"""What was taken for a fix and for code in a history, with samples, and whether that is enough to learn from."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

from belated.data.wording import counted
from belated.git.history import paths
from belated.git.history.content import Content
from belated.git.labels.messages import GROUNDS
from belated.git.labels.timeline import Label, Landed
from belated.git.project import Project
from belated.git.units import DAY

# What the model needs before it gives more than a rank by size.
LEAST_CHANGES = 200
LEAST_FIXED = 20
# Most projects' messages mark a tenth to a third of their changes to code as fixes.
_LOW_SHARE_OF_FIXES = 0.05
_N_SAMPLES = 5
_N_PLACES = 5
_SHARE_WITH_KEYS = 0.2
_ISSUE_KEY = re.compile(r"\b([A-Z][A-Z0-9]+)-\d+\b")
_KINDS = (*paths.KINDS, paths.DEPENDENCIES, paths.UNREADABLE, paths.OTHER)


def survey(project: Project) -> dict[str, Any]:
    """The document of `belated git labels --json`, for the timeline that the project has visited."""
    landed = project.timeline.read()
    labels = project.timeline.labels(landed)
    with_code = [commit for commit in landed if Content.unpack(commit.content).changes_code]
    fixes = [commit for commit in landed if commit.fix_by]
    fixed = [commit for commit in with_code if commit.number in labels]
    found = {
        "commits": len(landed),
        "with_code": len(with_code),
        "imported": sum(bool(commit.imported_by) for commit in landed),
        "fixes": len(fixes),
        "fixes_with_code": sum(bool(commit.fix_by) for commit in with_code),
        "fixes_that_blame": sum(bool(fix.blamed) for fix in fixes),
        "fixed": len(fixed),
        "median_days": median(_days_to_fix(commit, labels[commit.number]) for commit in fixed) if fixed else None,
        "grounds": {ground: _group(project, [fix for fix in fixes if fix.fix_by == ground]) for ground in GROUNDS},
        "not_fixes": _group(project, [commit for commit in with_code if not commit.fix_by]),
        "files": _files(project, landed),
        "tracker": _tracker_use(project),
    }
    return found | {"problems": _problems(project, found, with_code)}


def _days_to_fix(commit: Landed, label: Label) -> float:
    return max(label.fix.clock - commit.clock, 0) / DAY


def _spread[Sampled](values: Sequence[Sampled]) -> list[Sampled]:
    """A few, evenly spaced."""
    n_samples = min(len(values), _N_SAMPLES)
    return [values[(2 * sample + 1) * len(values) // (2 * n_samples)] for sample in range(n_samples)]


def _group(project: Project, commits: list[Landed]) -> dict[str, Any]:
    samples = [{"id": commit.sha, "subject": project.store.subject(commit.number)} for commit in _spread(commits)]
    return {"count": len(commits), "samples": samples}


def _files(project: Project, landed: list[Landed]) -> dict[str, Any]:
    """For each kind: its files, the lines ever added to them, and the places that gained most."""
    added: dict[str, Counter[str]] = {kind: Counter() for kind in _KINDS}
    for commit in landed:
        for file in project.store.files(commit.number):
            added[file.kind][file.path] += file.added
    kinds = {}
    for kind, by_path in added.items():
        by_place: Counter[str] = Counter()
        for path, lines in by_path.items():
            by_place[_place_of(path)] += lines
        places = [place for place, _ in by_place.most_common(_N_PLACES)]
        kinds[kind] = {"count": len(by_path), "lines": by_path.total(), "places": places}
        kinds[kind]["samples"] = _spread(sorted(by_path))
    return kinds


def _place_of(path: str) -> str:
    """A file's first two folders; at the root, its name."""
    *folders, name = path.split("/")
    return "/".join(folders[:2]) + "/" if folders else name


def _tracker_use(project: Project) -> dict[str, int] | None:
    """How many of the listed bugs some commit answers to."""
    tracker = project.setup.tracker
    if tracker is None:
        return None
    query = "SELECT sha, message FROM timeline CROSS JOIN commits USING (number) CROSS JOIN details USING (number)"
    used: set[object] = set()
    for sha, message in project.store.database.execute(query):
        used |= tracker.entries_for(sha, message)
    return {"listed": len(tracker), "found": len(used)}


def _problems(project: Project, found: dict[str, Any], with_code: list[Landed]) -> list[str]:
    problems = []
    n_fixes = found["fixes_with_code"]
    if len(with_code) < LEAST_CHANGES:
        problems.append(
            f"The history has {counted(len(with_code), 'commit')} with code. "
            f"Until it has {LEAST_CHANGES}, changes are ranked by size."
        )
    if found["fixed"] < LEAST_FIXED or n_fixes < _LOW_SHARE_OF_FIXES * len(with_code):
        problems.append(
            f"The messages hold too few fixes to learn from: {n_fixes:,} among {counted(len(with_code), 'commit')} "
            f"with code, and they blame {found['fixed']:,}. Give --fixes a tracker's list of bugs, "
            "or set the pattern `fix` in .belated.toml."
        )
    if project.setup.tracker is None:
        keys = (_ISSUE_KEY.search(project.store.subject(commit.number)) for commit in with_code)
        for prefix, count in Counter(key[1] for key in keys if key).most_common(1):
            if count > _SHARE_WITH_KEYS * len(with_code):
                problems.append(
                    f"{count:,} subjects name an issue such as {prefix}-12. Words find only a few of the bugs that a "
                    "tracker knows, so export its bugs and give them to --fixes."
                )
    return problems
