"""A repository's `.belated.toml`, and its list of commits that blame should look through."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from belated.errors import InputError
from belated.git.history.paths import KINDS
from belated.git.history.repository import Repository
from belated.git.labels import messages

FILE_NAME = ".belated.toml"
IGNORED_REVISIONS = ".git-blame-ignore-revs"
_MAX_BYTES = 1 << 20
_LISTED_COMMIT = re.compile(r"^[ \t]*([0-9a-f]{40,64})\b", re.MULTILINE)
_SHAPE = {
    "fix": str,
    "not_fix": str,
    "renames": bool,
    "paths": dict.fromkeys(KINDS, list),
    "labels": {"fixes": list, "not_fixes": list, "clean": list, "buggy": dict},
}
_TYPE_NAMES = {str: "text in quotes", bool: "true or false", list: "a list of texts", dict: "a table"}


@dataclass(frozen=True)
class Config:
    """A repository's settings. Commits are named by their full ids.

    Attributes:
        fix, not_fix: Regular expressions for the message of a fix, and for the exceptions.
        renames: Whether a renamed file keeps its history.
        paths: By kind of file, the patterns of more such paths.
        ignored: The commits that blame looks through.
        fixes, not_fixes, clean: The commits that are fixes, that are none, and that needed none.
        buggy: For each commit that did need a fix, that fix.
    """

    fix: str = messages.FIX
    not_fix: str = messages.NOT_FIX
    renames: bool = True
    paths: dict[str, list[str]] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)
    not_fixes: list[str] = field(default_factory=list)
    clean: list[str] = field(default_factory=list)
    buggy: dict[str, str] = field(default_factory=dict)


def current_config(repository: Repository, path: Path | None) -> Config:
    """The settings in `path`, or else in the work tree; in a bare repository, those at HEAD."""
    if repository.work_tree:
        settings = _from_work_tree(repository, FILE_NAME)
        ignored = _from_work_tree(repository, IGNORED_REVISIONS)
    else:
        settings, ignored = _from_commit(repository, repository.find_commit("HEAD"), (FILE_NAME, IGNORED_REVISIONS))
    return _parse(repository, path, settings, ignored)


def config_of_base(repository: Repository, base: str | None, path: Path | None, notes: list[str]) -> Config:
    """The settings in `path`, or else at the commit that a change is made on, so that no change sets its own terms.

    Where that commit has no such file, one that git does not track is the user's own, and is used.
    """
    settings, ignored = _from_commit(repository, base, (FILE_NAME, IGNORED_REVISIONS))
    local = None if path else _from_work_tree(repository, FILE_NAME)
    if local is not None and settings is None and not _is_tracked(repository, FILE_NAME):
        settings = local
    elif local is not None and local.split() != (settings or b"").split():
        notes.append(f"The work tree's {FILE_NAME} is not used: settings come from the base. To use it, give --config.")
    return _parse(repository, path, settings, ignored)


def _from_commit(repository: Repository, commit: str | None, names: tuple[str, ...]) -> list[bytes | None]:
    return repository.read_blobs([f"{commit}:{name}" for name in names]) if commit else [None] * len(names)


def _from_work_tree(repository: Repository, name: str) -> bytes | None:
    path = repository.work_tree and repository.work_tree / name
    if path is None or path.is_symlink() or not path.is_file():  # a link could lead out of the repository
        return None
    return _read(path)


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_BYTES + 1)


def _is_tracked(repository: Repository, name: str) -> bool:
    return bool(repository.real.run("ls-files", "--", f":/{name}"))


def _parse(repository: Repository, path: Path | None, written: bytes | None, ignored: bytes | None) -> Config:
    """The config from the two files' contents. A file at `path` takes the place of the `written` settings."""
    source = path or FILE_NAME
    try:
        settings = tomllib.loads(_as_text(_read(path) if path else written, source))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{source} is not valid TOML: {error}.") from None
    _check_shape(settings, _SHAPE, source)
    for name in ("fix", "not_fix"):
        try:
            re.compile(settings.get(name, ""))
        except re.error as error:
            raise InputError(f"In {source}, {name} is not a regular expression: {error}.") from None
    if "fix" in settings:  # the usual exceptions belong to the usual pattern
        settings.setdefault("not_fix", "")

    labels = settings.pop("labels", {})
    buggy = labels.pop("buggy", {})
    culprits = repository.require_commits(list(buggy))
    their_fixes = repository.require_commits(list(buggy.values()))
    settings["buggy"] = dict(zip(culprits, their_fixes, strict=True))
    for name, commits in labels.items():
        settings[name] = sorted(repository.require_commits(commits))
    listed = _as_text(ignored, IGNORED_REVISIONS).lower()
    return Config(**settings, ignored=sorted(_LISTED_COMMIT.findall(listed)))


def _as_text(content: bytes | None, source: Path | str) -> str:
    if content and len(content) > _MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of 1 MB. Shorten it.")
    return (content or b"").decode("utf-8-sig", errors="replace")


def _check_shape(settings: dict[str, Any], shape: dict[str, Any], source: Path | str) -> None:
    for name, value in settings.items():
        if name not in shape:
            raise InputError(f"{source} has the unknown setting {name!r}. The settings there are {', '.join(shape)}.")
        is_section = isinstance(shape[name], dict)
        kind = dict if is_section else shape[name]
        if not isinstance(value, kind) or not (is_section or _holds_only_text(value)):
            raise InputError(f"In {source}, {name} must be {_TYPE_NAMES[kind]}.")
        if is_section:
            _check_shape(value, shape[name], source)


def _holds_only_text(value: object) -> bool:
    """Whether all the entries of a list, or the values of a table, are text. A plain value has none."""
    if isinstance(value, dict):
        value = list(value.values())
    return not isinstance(value, list) or all(isinstance(each, str) for each in value)
