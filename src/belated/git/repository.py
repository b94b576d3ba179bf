"""The git program, run where no setting, attribute, hook or driver can reach it."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Self

from belated.errors import InputError

# The variables that say where a repository is. A hook gets them from git.
_LOCATORS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_CEILING_DIRECTORIES"}
_QUIET = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
_INERT = ["-c", "core.fsmonitor=false"]


class Repository:
    """Names are resolved in the real repository. All else runs in an empty one that borrows its objects."""

    def __init__(self, path: Path) -> None:
        self._path = path
        inherited = _LOCATORS if path == Path() else set()
        self._own = {name: value for name, value in os.environ.items() if name not in _LOCATORS - inherited} | _QUIET
        questions = ["--is-shallow-repository", "--show-object-format", "--is-inside-work-tree", "--git-common-dir"]
        answers = self._ask("rev-parse", *questions, "--git-path", "objects", "--show-cdup")
        is_shallow, self._object_format, has_files, *paths = os.fsdecode(answers).split("\n")
        if is_shallow == "true":
            raise InputError(
                "This is a shallow clone, so old lines would seem new. Run git fetch --unshallow, "
                "or give actions/checkout the option fetch-depth: 0."
            )
        self.git_dir, self._objects = ((path / each).resolve() for each in paths[:2])
        self.work_tree = (path / paths[2]).resolve() if has_files == "true" else None

    def __enter__(self) -> Self:
        self._scratch = Path(tempfile.mkdtemp(prefix="belated-"))
        (self._scratch / "objects/info").mkdir(parents=True)
        (self._scratch / "refs").mkdir()
        (self._scratch / "objects/info/alternates").write_bytes(os.fsencode(self._objects) + b"\n")
        (self._scratch / "HEAD").write_bytes(b"ref: refs/heads/none\n")
        (self._scratch / "config").write_text(
            f"[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {self._object_format}\n"
        )
        self._sealed = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | _QUIET
        self._sealed |= dict.fromkeys(("GIT_DIR", "HOME", "XDG_CONFIG_HOME"), str(self._scratch))
        self._sealed |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "GIT_FLUSH": "0"}
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def find_commit(self, name: str) -> str | None:
        found = self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", may_fail=True)
        return found.decode().strip() if re.fullmatch(rb"[0-9a-f]+\n", found) else None

    def require_commit(self, name: str) -> str:
        if sha := self.find_commit(name):
            return sha
        if name == "HEAD":
            raise InputError("This repository has no commits yet. Make one, or check out a branch that has some.")
        raise InputError(f"{name!r} is not a commit here. Check the name, or fetch it first.")

    def read_file(self, commit: str, name: str) -> bytes:
        """Empty if the commit has no such file."""
        return _finish(self._start(["cat-file", "blob", f"{commit}:{name}"]), may_fail=True)

    def commit_staged(self, parent: str | None) -> str | None:
        """A commit of the index, if that holds any change. It exists only until this repository is closed."""
        base = parent or self.run("hash-object", "-t", "tree", "--stdin").decode().strip()
        options = ["--cached", "--raw", "-z", "--no-renames", "--ita-invisible-in-index", "--ignore-submodules=none"]
        fields = self._ask("diff-index", *options, base, "--").decode(errors="surrogateescape").split("\0")[:-1]
        entries = [(*header.split(), path) for header, path in zip(fields[::2], fields[1::2], strict=True)]
        if any(entry[4] == "U" for entry in entries):
            raise InputError("Some staged files have conflicts. Resolve them first.")
        if not entries:
            return None
        # Writing a tree from the real index could run the repository's filters, so the scratch one replays the changes.
        self.run("read-tree", base)
        self.run("update-index", "-z", "--index-info", lines=(f"{e[1]} {e[3]}\t{e[5]}" for e in entries), end="\0")
        tree, identity = self.run("write-tree").decode().strip(), ["-c", "user.name=staged", "-c", "user.email=staged"]
        return (
            self.run(*identity, "commit-tree", tree, *(("-p", parent) if parent else ()), "-m", "Staged changes")
            .decode()
            .strip()
        )

    def scratch_file(self, name: str, text: str) -> Path:
        (self._scratch / name).write_bytes(text.encode())
        return self._scratch / name

    def run(self, *arguments: str, lines: Iterable[str] = (), end: str = "\n") -> bytes:
        with self.stream(*arguments, lines=lines, end=end) as output:
            return output.read()

    @contextmanager
    def stream(self, *arguments: str, lines: Iterable[str] = (), end: str = "\n") -> Iterator[IO[bytes]]:
        """A command's output, given `lines` as its input. Running out of it early is git's failure."""
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as complaints:
            given.write("".join(line + end for line in lines).encode(errors="surrogateescape"))
            given.seek(0)
            with self._start(arguments, given, complaints) as process:
                assert process.stdout
                try:
                    yield process.stdout
                    process.stdout.read()
                except EOFError:
                    # Of several commands read side by side, only one that has also closed its output can have failed.
                    if process.stdout.read(1):
                        process.kill()
                        raise
                    if process.wait() == 0:
                        raise
                except BaseException:
                    process.kill()
                    raise
            if process.returncode:
                complaints.seek(0)
                raise _failure(complaints.read())

    def _start(
        self,
        arguments: Iterable[str],
        given: IO[bytes] | int = subprocess.DEVNULL,
        complaints: IO[bytes] | int = subprocess.PIPE,
    ) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            ["git", *arguments],
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=complaints,
            env=self._sealed,
            cwd=self._scratch,
        )

    def _ask(self, *arguments: str, may_fail: bool = False) -> bytes:
        command, pipe = ["git", "-C", str(self._path), *_INERT, *arguments], subprocess.PIPE
        try:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=self._own)
        except FileNotFoundError:
            raise InputError("The git program was not found. Install it, or add it to PATH.") from None
        return _finish(process, may_fail)


def _finish(process: "subprocess.Popen[bytes]", may_fail: bool) -> bytes:
    output, complaints = process.communicate()
    if process.returncode and not may_fail:
        raise _failure(complaints)
    return b"" if process.returncode else output


def _failure(complaints: bytes) -> InputError:
    said = " ".join(complaints.decode(errors="replace").split())[-500:]
    if "not a git repository" in said or "cannot change to" in said:
        return InputError("There is no git repository here. Run this inside one, or name one with --repo.")
    if re.search("unable to read|bad object|bad tree|missing", said):
        return InputError(
            f"The repository lacks some objects, as a partial clone does. Clone it without --filter. git said: {said}"
        )
    return InputError(f"git said: {said}")
