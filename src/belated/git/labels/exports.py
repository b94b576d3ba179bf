"""A tracker's export as a list of bugs: a plain list, a table, or the JSON of Jira, GitHub or GitLab."""

import json
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from belated.data.words import as_text, name_key
from belated.errors import InputError
from belated.git.labels.tracker import SHORTEST_ID, Tracker
from belated.io import packing
from belated.io.header import Wanted
from belated.io.sources import open_table

_KEY = re.compile(r"(?:\S+/(?:browse|issue)/)?([A-Z][A-Z0-9_]*)-(\d{1,12})", re.IGNORECASE | re.ASCII)
_NUMBER = re.compile(r"(?:#|gh-|\S+/(?:issues|pull)/|\S+\?id=)?(\d{1,12})", re.IGNORECASE | re.ASCII)
_COMMIT = re.compile(rf"(?:\S+/commit/)?([0-9a-f]{{{SHORTEST_ID},64}})", re.IGNORECASE)
_TITLE_KEY = re.compile(r"\[?(?!UTF-|SHA-|ISO-|RFC-)([A-Z][A-Z0-9]+-\d{1,12})(?![\w-])")
_SEPARATORS = re.compile(r"[\s,;\"'\[\]]+")
_REMARK = re.compile(r"\s*#(?!\d)")
_ARCHIVES = (packing.ZIP, b"\xd0\xcf\x11\xe0", b"PAR1")

# The fields that name a bug, best first. Jira and GitHub also have an "id", which no commit mentions.
_NAMING_FIELDS = (
    "issue_key",
    "key",
    "identifier",
    "number",
    "issue_number",
    "iid",
    "sha",
    "commit",
    "commit_id",
    "hash",
)
_WEAK_NAMING_FIELDS = ("issue", "bug_id", "issue_id", "id", "#", "web_url", "html_url", "url")
_TYPE_FIELDS = ("issue_type", "issuetype", "work_type", "work_item_type", "type", "tracker", "labels")
_BUG_TYPE = re.compile(r"(?<![a-z])(?<!not a )(?<!not-a-)(bugs?|defects?|regressions?|fehler)(?![a-z])", re.IGNORECASE)

# Each field's values, by its name as `name_key` gives it.
Fields = dict[str, list[str]]


def read_export(path: Path, tell: Callable[[str], object]) -> Tracker:
    """Read a tracker's export of its bugs. `tell` gets a sentence on any rows that were left out."""
    data = packing.decompress(packing.read_bytes(path))
    text = ""
    if not data.startswith(_ARCHIVES):
        text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    text = text.lstrip("\ufeff \t\r\n")
    if (entries := _plain_list(text)) is None:
        fields = _json_fields(text, path) if text.startswith(("[", "{")) else _table_fields(path)
        entries = _only_bugs(_naming_field(fields, path), fields, tell)
        entries += _keys_in_titles(fields, set(entries), path)
    if not entries:
        raise InputError(f"{path} lists no bugs. Give it an issue key, an issue number or a commit id on each line.")
    return _as_tracker(entries)


def _is_entry(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in (_KEY, _NUMBER, _COMMIT))


def _plain_list(text: str) -> list[str] | None:
    """Entries alone; or one at the start of each line, as `git log --oneline` and `gh issue list` print them."""
    lines = [_SEPARATORS.split(line) for line in text.splitlines() if not _REMARK.match(line)]
    rows = [words for line in lines if (words := list(filter(None, line)))]
    is_one_column = len(rows) > 1 and all(len(row) == 1 for row in rows[1:])
    if is_one_column and not any(map(_is_entry, rows[0])):  # below its header
        del rows[0]
    if not text or not all(_is_entry(row[0]) for row in rows):
        return None
    has_titles = not all(_is_entry(word) for row in rows for word in row)
    # Beside a key, a bare number is Jira's own id of that issue.
    has_ids = all(len(row) == 2 and _KEY.fullmatch(row[0]) and row[1].isdigit() for row in rows)
    return [row[0] for row in rows] if has_titles or has_ids else [word for row in rows for word in row]


def _table_fields(path: Path) -> Fields:
    table = open_table(path, Wanted())
    if table.problems:
        raise InputError(
            f"Some rows of {path} do not fit its header. Export it again, or keep only the column of keys."
        )
    return {name_key(column.name): column.cells.map(as_text, object).tolist() for column in table.columns}


def _json_fields(text: str, path: Path) -> Fields:
    """From one document, or from several in a row, as pages of an API come."""
    records: list[dict[str, Any]] = []
    decoder = json.JSONDecoder()
    place = 0
    try:
        while start := re.compile(r"\S").search(text, place):
            document, place = decoder.raw_decode(text, start.start())
            records += _records_in(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Export it again.") from None
    wanted = {*_NAMING_FIELDS, *_WEAK_NAMING_FIELDS, *_TYPE_FIELDS, "title"}
    names = wanted.intersection(name for record in records for name in record)
    return {name: [_json_text(record.get(name)) for record in records] for name in names}


def _records_in(document: object) -> list[dict[str, Any]]:
    """The issues, wherever in a document they are. Jira keeps an issue's type among its "fields"."""
    if isinstance(document, list):
        return [record for part in document for record in _records_in(part)]
    if not isinstance(document, dict):
        return []
    record = {name_key(name): value for name, value in document.items()}
    for name in ("issues", "items", "bugs"):
        if isinstance(record.get(name), list):
            return _records_in(record[name])
    if not record.keys() & {*_NAMING_FIELDS, *_WEAK_NAMING_FIELDS}:
        return _records_in(list(record.values()))
    return [record["fields"] | record if isinstance(record.get("fields"), dict) else record]


def _json_text(value: object) -> str:
    """A type or a label may be an object with a name, and labels come as a list."""
    if isinstance(value, list):
        return ", ".join(map(_json_text, value))
    return as_text(value.get("name") if isinstance(value, dict) else value)


def _naming_field(fields: Fields, path: Path) -> list[str]:
    """By its name; or failing that, the first that has a key in every row."""
    full_of_keys = [name for name, values in fields.items() if values and all(map(_KEY.fullmatch, values))]
    names = [name for name in (*_NAMING_FIELDS, *full_of_keys, *_WEAK_NAMING_FIELDS) if name in fields]
    if not fields:
        return []
    if not names:
        raise InputError(f"{path} has no column of bugs. Call the one that holds them 'key', 'number' or 'commit'.")
    for value in fields[names[0]]:
        if value and not _is_entry(value):
            raise InputError(f"In {path}, {value[:40]!r} is no issue key, issue number or commit id. Correct it.")
    return fields[names[0]]


def _only_bugs(entries: list[str], fields: Fields, tell: Callable[[str], object]) -> list[str]:
    """An export of all issues says which are bugs, by a type or a label."""
    for name in filter(fields.__contains__, _TYPE_FIELDS):
        bugs = [entry for entry, kind in zip(entries, fields[name], strict=True) if entry and _is_bug_type(kind)]
        if bugs:
            if len(bugs) < len(entries):
                tell(
                    f"Of the {len(entries):,} issues listed, {len(bugs):,} are bugs by their {name}. Only those count."
                )
            return bugs
    return list(filter(None, entries))


def _is_bug_type(kind: str) -> bool:
    return bool(_BUG_TYPE.search(unicodedata.normalize("NFKC", kind)))


def _keys_in_titles(fields: Fields, bugs: set[str], path: Path) -> list[str]:
    """A project that keeps its bugs in Jira starts the titles of its pull requests with their keys."""
    titled = zip(_naming_field(fields, path), fields.get("title", ()), strict=False)
    starts = (_TITLE_KEY.match(title) for entry, title in titled if entry in bugs and not _KEY.fullmatch(entry))
    return [start[1] for start in starts if start]


def _as_tracker(entries: list[str]) -> Tracker:
    """Seven digits or more may be an issue's number or a commit's id, and stand for both."""
    numbers = [found for entry in entries if (found := _NUMBER.fullmatch(entry))]
    keys = [found for entry in entries if (found := _KEY.fullmatch(entry)) and not _NUMBER.fullmatch(entry)]
    commits = [found for entry in entries if (found := _COMMIT.fullmatch(entry))]
    return Tracker(
        frozenset((key[1].upper(), int(key[2])) for key in keys),
        frozenset(int(number[1]) for number in numbers),
        frozenset(commit[1].lower() for commit in commits),
    )
