"""Running the git program, and putting its failures in the user's terms."""

import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from belated.errors import InputError

OLDEST_VERSION = (2, 15)
_LONGEST_COMPLAINT = 500


class Git(NamedTuple):
    """The git program, with the whole environment and the working folder that it gets."""

    environment: Mapping[str, str]
    folder: Path | None = None
    options: Sequence[str] = ()

    def run(self, *arguments: str, given: bytes = b"") -> bytes:
        """A command's output."""
        with self._start(arguments, subprocess.PIPE, subprocess.PIPE) as process:
            output, complaints = process.communicate(given)
        if process.returncode:
            raise _failure(complaints)
        return output

    def attempt(self, *arguments: str) -> bytes | None:
        """A command's output, or None if it fails."""
        with self._start(arguments, subprocess.DEVNULL, subprocess.DEVNULL) as process:
            output, _ = process.communicate()
        return None if process.returncode else output

    @contextmanager
    def stream(self, *arguments: str, given: bytes = b"") -> Iterator[IO[bytes]]:
        """A command's output as it comes. A reader that runs out of it raises EOFError, and gets git's reason."""
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as complaints:
            source.write(given)
            source.seek(0)
            with self._start(arguments, source, complaints) as process:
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
        self, arguments: Sequence[str], source: IO[bytes] | int, complaints: IO[bytes] | int
    ) -> subprocess.Popen[bytes]:
        command = ["git", *self.options, *arguments]
        try:
            return subprocess.Popen(
                command, stdin=source, stdout=subprocess.PIPE, stderr=complaints, env=self.environment, cwd=self.folder
            )
        except FileNotFoundError:
            raise InputError("The git program was not found. Install it, or add it to PATH.") from None


def as_lines(lines: Sequence[str]) -> bytes:
    """Input for a command that reads a line at a time."""
    return "".join(line + "\n" for line in lines).encode(errors="surrogateescape")


def require_recent_git() -> None:
    """Refuse a git that lacks an option which is used here."""
    said = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout
    found = re.search(r"(\d+)\.(\d+)", said)
    if found and (int(found[1]), int(found[2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise InputError(f"This is {said.strip()}, and belated needs version {oldest} or later. Upgrade git.")


def _failure(complaints: bytes) -> InputError:
    require_recent_git()
    said = " ".join(complaints.decode(errors="replace").split())[-_LONGEST_COMPLAINT:]
    if "not a git repository" in said.lower() or "cannot change to" in said.lower():
        return InputError("There is no git repository here. Run this inside one, or name one with --repo.")
    if re.search("unable to read|bad object|bad tree|missing", said):
        return InputError(
            f"The repository lacks some objects, as a partial clone does. Clone it without --filter. git said: {said}"
        )
    return InputError(f"git said: {said}")
