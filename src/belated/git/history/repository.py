"""A repository, and a sealed twin of it that no setting, attribute, hook or driver can reach."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from belated.errors import InputError
from belated.git.history.program import Git, as_lines, require_recent_git

# The variables by which git tells a hook where the repository is.
_INDEX = "GIT_INDEX_FILE"
_OBJECTS = "GIT_OBJECT_DIRECTORY"
_MORE_OBJECTS = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
_LOCATORS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_CEILING_DIRECTORIES", _INDEX, _OBJECTS, _MORE_OBJECTS}
_QUIET = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
_SEALED = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "GIT_FLUSH": "0"}
_QUESTIONS = (
    *("--is-shallow-repository", "--show-object-format", "--is-inside-work-tree"),
    *("--git-dir", "--git-common-dir", "--git-path", "objects", "--show-cdup"),
)
_COMMIT = re.compile(r"([0-9a-f]+) commit \d+")


class Repository:
    """Names are resolved in the real repository. All else runs in an empty one that borrows its objects.

    Attributes:
        real: Git in the user's repository, for questions about names and the index. It writes nothing.
        sealed: Git in the empty one, which exists while this is open. New objects go there.
        git_dir, common_dir: The work tree's own folder of git data, and the one that all work trees share.
        work_tree: None in a bare repository.
        replacements: The id that stands in for each replaced object.
    """

    def __init__(self, path: Path) -> None:
        environment = dict(os.environ) | _QUIET
        if path != Path():
            environment = {name: value for name, value in environment.items() if name not in _LOCATORS}
        self.real = Git(environment, options=["-C", str(path), "-c", "core.fsmonitor="])
        answers = os.fsdecode(self.real.run("rev-parse", *_QUESTIONS)).split("\n")
        is_shallow, object_format, has_files, git_dir, common_dir, objects, way_up, *_ = answers
        if is_shallow == "true":
            raise InputError(
                "This is a shallow clone, so old lines would seem new. Run git fetch --unshallow, "
                "or give actions/checkout the option fetch-depth: 0."
            )
        if is_shallow != "false":  # an old git repeats an option that it does not know
            require_recent_git()
        self._has_long_ids = object_format == "sha256"
        self._objects = (path / objects).resolve()
        self.git_dir = (path / git_dir).resolve()
        self.common_dir = (path / common_dir).resolve()
        self.work_tree = (path / way_up).resolve() if has_files == "true" else None
        self.real = self.real._replace(environment=environment | self._from_own_hook())
        self.replacements = self._read_replacements()

    def __enter__(self) -> Self:
        self._scratch = Path(tempfile.mkdtemp(prefix="belated-"))
        (self._scratch / "objects/info").mkdir(parents=True)
        (self._scratch / "refs").mkdir()
        lenders = [self._objects, self.real.environment.get(_OBJECTS, self._objects)]
        (self._scratch / "objects/info/alternates").write_bytes(b"".join(os.fsencode(each) + b"\n" for each in lenders))
        self.scratch_file("HEAD", "ref: refs/heads/none\n")
        self.scratch_file("config", self._sealed_config())
        replace_refs = (f"{new} refs/replace/{old}\n" for old, new in sorted(self.replacements.items()))
        self.scratch_file("packed-refs", "".join(replace_refs))

        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment |= dict.fromkeys(("GIT_DIR", "HOME", "XDG_CONFIG_HOME"), str(self._scratch))
        if _MORE_OBJECTS in self.real.environment:
            environment[_MORE_OBJECTS] = self.real.environment[_MORE_OBJECTS]
        self.sealed = Git(environment | _QUIET | _SEALED, self._scratch)
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def find_commits(self, names: Sequence[str]) -> list[str | None]:
        """The id of the commit that each name stands for, if any."""
        if not names:
            return []
        # A search such as :/text would take the suffix for a part of its text.
        questions = [name if name.startswith(":/") else f"{name}^{{commit}}" for name in names]
        questions = [question.replace("\n", " ") for question in questions]
        answers = self.real.run("cat-file", "--batch-check", given=as_lines(questions))
        found = map(_COMMIT.fullmatch, answers.decode(errors="replace").split("\n")[:-1])
        return [commit and commit[1] for commit in found]

    def find_commit(self, name: str) -> str | None:
        return self.find_commits([name])[0]

    def require_commits(self, names: Sequence[str]) -> list[str]:
        """The ids of the named commits, which must all exist."""
        shas = []
        for name, sha in zip(names, self.find_commits(names), strict=True):
            if sha is None and name == "HEAD":
                raise InputError("This repository has no commits yet. Make one, or check out a branch that has some.")
            if sha is None:
                raise InputError(f"{name!r} is not a commit here. Check the name, or fetch it first.")
            shas.append(sha)
        return shas

    def require_commit(self, name: str) -> str:
        return self.require_commits([name])[0]

    def parents_of(self, commit: str) -> list[str]:
        return self.sealed.run("rev-list", "--parents", "--max-count=1", commit).decode().split()[1:]

    def merge_base(self, one: str, other: str) -> str | None:
        """The best common ancestor of two commits; None if they have none."""
        found = self.sealed.attempt("merge-base", one, other)
        return found.decode().strip() if found else None

    def read_blobs(self, names: Sequence[str]) -> list[bytes | None]:
        """The content of each blob, named by its id or as COMMIT:PATH; None where there is no such blob."""
        if not names:
            return []
        contents: list[bytes | None] = []
        with self.sealed.stream("cat-file", "--batch", given=as_lines(names)) as output:
            for _ in names:
                *_, kind, size = output.readline().split() or _run_out()
                content = output.read(int(size) + 1)[:-1] if size.isdigit() else None
                contents.append(content if kind == b"blob" else None)
        return contents

    def scratch_file(self, name: str, text: str) -> Path:
        """A file that lasts while this is open."""
        (self._scratch / name).write_bytes(text.encode())
        return self._scratch / name

    def _from_own_hook(self) -> dict[str, str]:
        """What git told a hook of this very repository: the index of `commit -a`, and the objects of a push."""
        told = {}
        if _INDEX in os.environ:
            index = Path(os.environ[_INDEX]).resolve()
            if index.parent == self.git_dir:
                told[_INDEX] = str(index)
        if _OBJECTS in os.environ:
            quarantine = Path(os.environ[_OBJECTS]).resolve()
            if quarantine.is_relative_to(self._objects):
                told[_OBJECTS] = str(quarantine)
                told[_MORE_OBJECTS] = os.environ.get(_MORE_OBJECTS, "")
        return told

    def _read_replacements(self) -> dict[str, str]:
        if "GIT_NO_REPLACE_OBJECTS" in os.environ:
            return {}
        listed = self.real.run("replace", "--list", "--format=medium").decode()
        if listed and self.real.attempt("config", "--bool", "core.useReplaceRefs") == b"false\n":
            return {}
        return dict(re.findall(r"(?m)^([0-9a-f]+) -> ([0-9a-f]+)$", listed))

    def _sealed_config(self) -> str:
        # A git from before 2.29 refuses the extension, even for the usual ids.
        if self._has_long_ids:
            return "[core]\nbare = true\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
        return "[core]\nbare = true\nrepositoryformatversion = 0\n"


def _run_out() -> list[bytes]:
    raise EOFError
