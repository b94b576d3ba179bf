"""The command line. Commands import what they need when they run, so that `--help` starts at once."""

import atexit
import errno
import gc
import io
import os
import sys
from typing import Any

import click

from belated.cli import check, evaluate, experiments, forecast, git, live, serve, status, table
from belated.errors import InputError
from belated.report.terminal import tell

_EXIT_ERROR = 2
_EXIT_INTERRUPTED = 130  # as a shell reports Ctrl-C
# The garbage collector runs after so many new objects, which is seldom while libraries are imported.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Commands(click.Group):
    """Turns the errors that a user can cure into one line and an exit code."""

    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy console cannot show every name
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            result = super().invoke(context)
            sys.stdout.flush()
            return result
        except InputError as error:
            message = str(error)
        except MemoryError:
            message = "There is not enough memory. Use fewer rows or columns."
        except KeyboardInterrupt:
            raise SystemExit(_EXIT_INTERRUPTED) from None
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends these quietly
                raise
            message = _describe_os_error(error)
        tell(f"Error: {message}")
        raise SystemExit(_EXIT_ERROR)


def _describe_os_error(error: OSError) -> str:
    cause = error.strerror or error
    return f"{cause}: {os.fsdecode(error.filename)}." if error.filename else f"{cause}."


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="belated")
def main() -> None:
    """Predict rare events whose labels arrive late."""
    # These shorten the start and the end: no matrix here needs BLAS's threads, and imports leave little garbage.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


main.add_command(evaluate.demo)
main.add_command(check.check)
main.add_command(evaluate.evaluate)
main.add_command(forecast.forecast)
main.add_command(live.update)
main.add_command(live.score)
main.add_command(status.status)
main.add_command(serve.serve)
main.add_command(table.table)
main.add_command(git.git)
main.add_command(experiments.tune)
main.add_command(experiments.reproduce)
