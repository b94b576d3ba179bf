"""The JSON document of `belated git score` as annotations: GitHub's workflow commands, and SARIF 2.1.0."""

import re
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from belated.git.shown.marks import day_of, short_id
from belated.report.terminal import printable

Entry = dict[str, Any]
Level = Literal["notice", "warning", "error"]

# GitHub shows ten annotations of a level for each step, and drops the rest: a headline, five lines and four files.
MOST_LINES = 5
MOST_UNASSESSED_COMMANDS = 4
# SARIF is filtered by a program before anyone reads it, so it can name many more files.
MOST_UNASSESSED_RESULTS = 1000
# A reviewer sees this many lines on each side of an annotation, so those need none of their own.
CONTEXT_LINES = 3
WARN_ABOVE_PERCENTILE = 90
MOST_REASONS = 3
MOST_FIXES = 3
# GitHub cuts a message at 4,096 characters. Short quotations keep one well below that.
LONGEST_QUOTATION = 160

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_SARIF_LEVELS = {"notice": "note", "warning": "warning", "error": "error"}
_DATA_ESCAPES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_PROPERTY_ESCAPES = _DATA_ESCAPES | {":": "%3A", ",": "%2C"}
# The older form of a workflow command may start anywhere in a line, and there is no escape for it.
_LEGACY_PREFIX = "##["


class Rule(NamedTuple):
    """A kind of annotation."""

    id: str
    title: str
    description: str


READ_FIRST = Rule(
    "read-first",
    "Read first",
    "One of the places in this change that a later fix is likeliest to blame. It says where to look, and is no fault.",
)
NOT_ASSESSED = Rule(
    "not-assessed",
    "Not assessed",
    "The percentile says nothing about the change to this file, so it needs a review of its own.",
)
RULES = (READ_FIRST, NOT_ASSESSED)


class Annotation(NamedTuple):
    """A message about a line of the new file, or with no line about the whole file."""

    rule: Rule
    level: Level
    path: str
    line: int | None
    message: str


def github_commands(document: dict[str, Any], fail_above: float | None) -> list[str]:
    """Workflow commands, one to a line: the headline, the lines to read, and the files that were not assessed."""
    entry = _entry_to_annotate(document)
    if entry is None:
        return []
    headline = _headline(entry, fail_above, document["trust"])
    commands = [_command(_level(entry, fail_above), {"title": "belated"}, headline)]
    annotations = _annotations(entry, fail_above, MOST_UNASSESSED_COMMANDS)
    return commands + [_annotation_command(annotation) for annotation in annotations]


def sarif(document: dict[str, Any], fail_above: float | None) -> dict[str, Any]:
    """A SARIF log of one run. Its results are the lines to read and the files that were not assessed."""
    driver = {"name": "belated", "version": version("belated"), "rules": [_sarif_rule(rule) for rule in RULES]}
    run: dict[str, Any] = {"tool": {"driver": driver}, "results": []}
    entry = _entry_to_annotate(document)
    if entry is not None:
        annotations = _annotations(entry, fail_above, MOST_UNASSESSED_RESULTS)
        run["results"] = [_sarif_result(annotation) for annotation in annotations]
        # Code scanning wants a place for every result, and the headline has none.
        run["properties"] = {key: entry[key] for key in ("id", "basis", "percentile", "chance")}
        run["properties"]["headline"] = _headline(entry, fail_above, document["trust"])
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _entry_to_annotate(document: dict[str, Any]) -> Entry | None:
    """The whole change, if there is one: the line numbers of its commits are those of earlier versions."""
    return document.get("change") or next(iter(document["commits"]), None)


def _trips_gate(entry: Entry, fail_above: float | None) -> bool:
    percentile = entry["percentile"]
    return percentile is not None and fail_above is not None and percentile > fail_above


def _level(entry: Entry, fail_above: float | None) -> Level:
    if _trips_gate(entry, fail_above):
        return "error"
    if entry["percentile"] is None or entry["percentile"] > WARN_ABOVE_PERCENTILE:
        return "warning"
    return "notice"


def _annotations(entry: Entry, fail_above: float | None, most_unassessed: int) -> list[Annotation]:
    level = _level(entry, fail_above)
    standing = _standing(entry, fail_above)
    annotations = []
    lines = _spread_out(entry["lines"])
    for rank, line in enumerate(lines, start=1):
        opening = f"Line to read, {rank} of {len(lines)}: {_quoted(line['text'])}"
        message = "\n".join([opening, standing, *_earlier_fixes(entry, line["path"])])
        annotations.append(Annotation(READ_FIRST, level, line["path"], line["line"], message))
    # A change that only deletes has no line to point at, and must not look clean for that.
    if not lines and entry["basis"] in ("model", "size"):
        for path in entry["files"][:MOST_LINES]:
            message = "\n".join(["Read the change to this file.", standing, *_earlier_fixes(entry, path)])
            annotations.append(Annotation(READ_FIRST, level, path, None, message))
    for file in entry["unassessed"][:most_unassessed]:
        opening = f"The change to this file was not assessed: {_quoted(file['why'])}."
        message = "\n".join([opening, *_earlier_fixes(entry, file["path"])])
        annotations.append(Annotation(NOT_ASSESSED, "warning", file["path"], None, message))
    return annotations


def _spread_out(lines: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first few lines, less those that can be seen from an earlier one."""
    chosen: list[dict[str, Any]] = []
    for line in lines:
        distances = [abs(line["line"] - other["line"]) for other in chosen if other["path"] == line["path"]]
        if all(distance > CONTEXT_LINES for distance in distances):
            chosen.append(line)
        if len(chosen) == MOST_LINES:
            break
    return chosen


def _standing(entry: Entry, fail_above: float | None) -> str:
    """A sentence on where the change ranks."""
    if entry["percentile"] is None and entry["basis"] == "size":
        return "No earlier commit changes code, so this change has no percentile."
    if entry["percentile"] is None:
        return "This change was not assessed, so its risk is unknown."
    sentence = f"This change is at percentile {round(entry['percentile'], 1):g}"
    if entry["basis"] == "size":
        sentence += " by size"
    if _trips_gate(entry, fail_above):
        sentence += f", above the limit of {fail_above:g}"
    return sentence + "."


def _headline(entry: Entry, fail_above: float | None, trust: str) -> str:
    sentences = [_standing(entry, fail_above)]
    sentences += [_quoted(reason) for reason in entry["reasons"][:MOST_REASONS]]
    if count := len(entry["unassessed"]):
        sentences.append("1 file was not assessed." if count == 1 else f"{count:,} files were not assessed.")
    if trust:
        sentences.append(printable(trust))
    return "\n".join(sentences)


def _earlier_fixes(entry: Entry, path: str) -> list[str]:
    """A line for each of the newest fixes to a file."""
    fixes = [fix for fix in entry["evidence"] if fix["path"] == path]
    lines = []
    for fix in fixes[:MOST_FIXES]:
        line = f"Earlier fix to this file: {_commit(fix)}"
        if fix["blamed"]:
            first, *others = fix["blamed"]
            line += f", which blamed {_commit(first)}"
            if others:
                line += f" and {len(others):,} more"
        lines.append(line + ".")
    return lines


def _commit(commit: dict[str, Any]) -> str:
    return f'{short_id(commit["id"])} "{_quoted(commit["subject"])}" ({day_of(commit["time"])})'


def _quoted(text: str) -> str:
    """A user's text on one short line, with control characters spelled out."""
    visible = printable(text.strip().replace("\t", " "))
    if len(visible) <= LONGEST_QUOTATION:
        return visible
    return visible[:LONGEST_QUOTATION] + "..."


def _annotation_command(annotation: Annotation) -> str:
    properties = {}
    message = annotation.message
    if _fits_a_command(annotation.path):
        properties["file"] = annotation.path
        if annotation.line is not None:
            properties["line"] = str(annotation.line)
    else:
        line = "" if annotation.line is None else f":{annotation.line}"
        message = f"{_quoted(annotation.path)}{line}\n{message}"
    # The title comes last, since the runner trims the spaces that might end a path.
    properties["title"] = f"belated: {annotation.rule.title}"
    return _command(annotation.level, properties, message)


def _fits_a_command(path: str) -> bool:
    """Whether a path reaches GitHub unchanged. Any other would put the annotation on the wrong file."""
    return _escaped(path, _PROPERTY_ESCAPES).isprintable() and _LEGACY_PREFIX not in path


def _command(level: Level, properties: dict[str, str], message: str) -> str:
    pairs = ",".join(f"{name}={_escaped(value, _PROPERTY_ESCAPES)}" for name, value in properties.items())
    data = _escaped(message, _DATA_ESCAPES).replace(_LEGACY_PREFIX, "## [")
    return f"::{level} {pairs}::{data}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return text.translate(str.maketrans(escapes))


def _sarif_rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.description},
        "help": {"text": rule.description},
    }


def _sarif_result(annotation: Annotation) -> dict[str, Any]:
    # A path that is not UTF-8 gets its own bytes back.
    uri = quote(annotation.path, errors="surrogateescape")
    # Code scanning shows no result that lacks a line.
    region = {"startLine": annotation.line or 1}
    location = {"artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"}, "region": region}
    return {
        "ruleId": annotation.rule.id,
        "ruleIndex": RULES.index(annotation.rule),
        "level": _SARIF_LEVELS[annotation.level],
        "message": {"text": _sarif_text(annotation.message)},
        "locations": [{"physicalLocation": location}],
    }


def _sarif_text(message: str) -> str:
    """A message in which `{0}` is no placeholder (SARIF 3.11.5), and `[text](target)` is no link (3.11.6)."""
    without_placeholders = message.replace("{", "{{").replace("}", "}}")
    return re.sub(r"[\\\[\]]", r"\\\g<0>", without_placeholders)
