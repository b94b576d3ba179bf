"""The terminal: results on stdout, messages and progress on stderr, and no control codes from users' text."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from belated.io.output import Columns, csv_blocks

# Like `progress_bar`: it takes a description and a total.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], object]]]


def printable(text: str) -> str:
    """The text, with control characters and those that reorder or hide text spelled out as escapes."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def show(*lines: str) -> None:
    """Print results, on stdout."""
    for line in lines:
        print(printable(line))


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def show_csv(columns: Columns) -> None:
    """Print CSV. A file or a pipe gets each cell as it is; a terminal gets control characters spelled out."""
    sys.stdout.flush()
    for block in csv_blocks(columns):
        if sys.stdout.isatty():
            show(*block.removesuffix("\n").split("\n"))
        else:
            sys.stdout.buffer.write(block.encode(errors="replace"))


def tell(*lines: str) -> None:
    """Print messages, on stderr."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Lines of aligned columns: the first `left` of them text, the rest figures."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        texts = map(str.ljust, row[:left], widths[:left], strict=True)
        figures = map(str.rjust, row[left:], widths[left:], strict=True)
        lines.append("  ".join([*texts, *figures]).rstrip())
    return lines


def figure(value: float | None) -> str:
    """A metric as it is shown, where None is one that is undefined."""
    return "n/a" if value is None else f"{value:.3f}"


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Show a progress bar, and give a function that advances it. Only a terminal shows it, and it leaves no trace."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=total)
        yield lambda done: progress.advance(task, done)
