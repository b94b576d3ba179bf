"""One commit's label, and a survey of a history's labels, as lines of text."""

from typing import Any

from belated.data.wording import counted
from belated.git.labels import messages
from belated.git.shown.marks import day_of, short_id
from belated.git.units import DAY
from belated.report.terminal import table

_HOW = {"message": "by its message.", "config": "by the config file."}
_GROUNDS = {
    messages.BY_CONFIG: "The config file lists",
    messages.BY_TRACKER: "The tracker's list gives",
    messages.BY_NAMING: "A revert, or the id of the commit at fault, marks",
    messages.BY_SUBJECT: "Words in the subject mark",
}


def explanation_lines(story: dict[str, Any]) -> list[str]:
    """What `belated git explain` prints, from the document of its `--json`."""
    lines = [_headline(story)]
    if story["fixes"]:
        days = int((story["event_time"] - story["time"]) // DAY)
        when = f"after {counted(days, 'day')}" if days > 0 else "within a day"
        lines.append(f"It needed a fix. The first came {when}.")
    elif story["corrected"]:
        lines.append("The config file says that it is clean.")
    else:
        lines.append("No fix has blamed it so far." if story["code_added"] else "It adds no production code to blame.")
    for fix in story["fixes"]:
        by_lines = "since it took out these lines:" if fix["lines"] else "since it added code beside these lines:"
        lines += ["", f"Fixed by {_headline(fix)}", f"  Blamed {_HOW.get(fix['by'], by_lines)}", *_quoted(fix)]
    if story["is_fix"]:
        lines += ["", "It is a fix itself" + (", and blames:" if story["blames"] else ", but blames no commit.")]
    for culprit in story["blames"]:
        lines += [_headline(culprit), *_quoted(culprit)]
    return lines


def survey_lines(found: dict[str, Any]) -> list[str]:
    """What `belated git labels` prints, from the document of its `--json`."""
    lines = [
        f"{counted(found['commits'], 'commit')}, of which {found['with_code']:,} change production code.",
        f"{found['fixes']:,} were taken for fixes, and {found['fixes_that_blame']:,} of those blame a commit.",
    ]
    if found["fixed"]:
        days = f"{found['median_days']:,.0f}"
        lines.append(f"{found['fixed']:,} changes to code later needed a fix, half of them within {days} days.")
    if found["imported"]:
        lines.append(f"{found['imported']:,} came with an imported history, and keep their own dates.")
    if found["tracker"]:
        lines.append(
            "Commits answer to {found:,} of the {listed:,} entries in the tracker's list.".format(**found["tracker"])
        )
    for ground, group in found["grounds"].items():
        if group["count"]:
            lines += ["", f"{_GROUNDS[ground]} {group['count']:,}, such as:", *_samples(group)]
    if found["not_fixes"]["count"]:
        lines += ["", "Changes to code that were not taken for fixes, such as:", *_samples(found["not_fixes"])]
    kinds = {kind: files for kind, files in found["files"].items() if files["count"]}
    rows = [[kind, f"{files['count']:,}", f"{files['lines']:,}"] for kind, files in kinds.items()]
    places = ["mostly in", *(" ".join(files["places"]) for files in kinds.values())]
    figures = table(["kind", "files", "lines added"], rows)
    lines += ["", *(f"{row}  {place}" for row, place in zip(figures, places, strict=True))]
    if "code" in kinds:
        lines += ["", "Files that were taken for code, such as:", *(f"  {path}" for path in kinds["code"]["samples"])]
    return [*lines, "", *(found["problems"] or ["There are enough fixes to learn from."])]


def _samples(group: dict[str, Any]) -> list[str]:
    return [f"  {short_id(commit['id'])}  {commit['subject']}" for commit in group["samples"]]


def _headline(commit: dict[str, Any]) -> str:
    return f"{short_id(commit['id'])}  {day_of(commit['time'])}  {commit['subject']}"


def _quoted(link: dict[str, Any]) -> list[str]:
    taken_out = [f"    {line['path']}:{line['line']}: {line['text'].strip()}" for line in link["lines"]]
    return taken_out or [f"    {line['path']}:{line['line']}" for line in link["beside"]]
