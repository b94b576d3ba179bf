"""A repository's `.belated.toml`, and its list of commits that blame should look through."""

import hashlib
import json
import re
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from belated.errors import InputError
from belated.git import fixes
from belated.git.paths import KINDS
from belated.git.repository import Repository

FILE_NAME = ".belated.toml"
_MAX_BYTES = 1 << 20
_SHAPE = {
    "fix": str,
    "not_fix": str,
    "renames": bool,
    "paths": dict.fromkeys(KINDS, list),
    "labels": {"fixes": list, "not_fixes": list, "clean": list, "buggy": dict},
}


@dataclass(frozen=True)
class Config:
    """Commits are named by their full ids."""

    fix: str = fixes.FIX
    not_fix: str = fixes.NOT_FIX
    renames: bool = True
    paths: dict[str, list[str]] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)
    not_fixes: list[str] = field(default_factory=list)
    clean: list[str] = field(default_factory=list)
    buggy: dict[str, str] = field(default_factory=dict)  # each with its fix

    def fingerprint(self) -> str:
        """Of the settings that the cached facts depend on."""
        settings = {name: value for name, value in asdict(self).items() if name not in ("clean", "buggy")}
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def read_config(repository: Repository, tip: str | None, path: Path | None, renames: bool = True) -> Config:
    """From `path`, or else from the work tree; in a bare repository, from `tip`."""
    try:
        settings = tomllib.loads(_read(repository, tip, FILE_NAME, path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path or FILE_NAME} is not valid TOML: {error}.") from None
    _check_shape(settings, _SHAPE, path or FILE_NAME)
    for name in ("fix", "not_fix"):
        try:
            re.compile(settings.get(name, ""))
        except re.error as error:
            raise InputError(f"In {path or FILE_NAME}, {name} is not a regular expression: {error}.") from None
    if "fix" in settings:  # the usual exceptions belong to the usual pattern
        settings.setdefault("not_fix", "")
    labels, resolve = settings.pop("labels", {}), repository.require_commit
    buggy = {resolve(commit): resolve(fix) for commit, fix in labels.pop("buggy", {}).items()}
    settings |= {name: sorted(map(resolve, commits)) for name, commits in labels.items()}
    ignored = re.findall(r"(?m)^\s*([0-9a-f]{40,64})\b", _read(repository, tip, ".git-blame-ignore-revs", None).lower())
    settings["renames"] = renames and settings.get("renames", True)
    return Config(**settings, buggy=buggy, ignored=sorted(ignored))


def _read(repository: Repository, tip: str | None, name: str, path: Path | None) -> str:
    if path is None and repository.work_tree:
        path = repository.work_tree / name
        if path.is_symlink() or not path.is_file():  # a link could lead out of the repository
            return ""
    if path:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    else:
        content = repository.read_file(tip, name) if tip else b""
    if len(content) > _MAX_BYTES:
        raise InputError(f"{path or name} is larger than the limit of 1 MB. Shorten it.")
    return content.decode("utf-8-sig", errors="replace")


def _check_shape(settings: dict[str, Any], shape: dict[str, Any], file: Path | str) -> None:
    for name, value in settings.items():
        if name not in shape:
            raise InputError(f"{file} has the unknown setting {name!r}. The settings there are {', '.join(shape)}.")
        kind = dict if isinstance(shape[name], dict) else shape[name]
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        if not isinstance(value, kind) or (kind is shape[name] and not all(isinstance(each, str) for each in inner)):
            wanted = {str: "text in quotes", bool: "true or false", list: "a list of texts", dict: "a table"}[kind]
            raise InputError(f"In {file}, {name} must be {wanted}.")
        if isinstance(shape[name], dict):
            _check_shape(value, shape[name], file)
