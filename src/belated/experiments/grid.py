"""The one grid runner: cells on this machine or on a Dask cluster, kept as they finish."""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import joblib

import belated
from belated.errors import InputError, missing_extra
from belated.io.output import replacing


class Cell(NamedTuple):
    """A call that carries all its data, and whose result is JSON. So a worker needs no disk in common."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def key(self) -> str:
        """It changes with the data, the settings, belated's code and the numeric libraries."""
        return joblib.hash((_code_digest(), self.function.__module__, self.function.__name__, self.arguments), "sha1")


@dataclass(frozen=True)
class Runner:
    """Where cells run.

    Attributes:
        jobs: Processes on this machine; by default, one for each core.
        scheduler: The address of a Dask scheduler to use in their place.
        folder: Where finished cells are kept, so that an interrupted run resumes.
    """

    jobs: int | None = None
    scheduler: str | None = None
    folder: Path | None = None

    def run(self, cells: Sequence[Cell], progress: Callable[[int], object] = lambda done: None) -> list[Any]:
        paths = [self.folder / f"{cell.key()}.json" if self.folder else None for cell in cells]
        texts = {place: path.read_text() for place, path in enumerate(paths) if path and path.exists()}
        progress(len(texts))
        waiting = [(place, cell) for place, cell in enumerate(cells) if place not in texts]
        for place, text in _on_cluster(self.scheduler, waiting) if self.scheduler else _here(self.jobs, waiting):
            if path := paths[place]:
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(text.encode())
            texts[place] = text
            progress(1)
        return [json.loads(texts[place]) for place in range(len(cells))]


@cache
def _code_digest() -> str:
    sources = [path.read_bytes() for path in sorted(Path(belated.__file__).parent.rglob("*.py"))]
    return joblib.hash((sources, [version(name) for name in ("numpy", "numba", "scipy", "scikit-learn")]), "sha1")


def _compute(place: int, cell: Cell) -> tuple[int, str]:
    return place, json.dumps(cell.function(*cell.arguments))


def _here(jobs: int | None, waiting: list[tuple[int, Cell]]) -> Iterator[tuple[int, str]]:
    parallel = joblib.Parallel(jobs or -1, return_as="generator_unordered", max_nbytes=None)
    if waiting:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # it would list the cells that Ctrl-C cancelled
            yield from parallel(joblib.delayed(_compute)(*each) for each in waiting)


def _on_cluster(address: str, waiting: list[tuple[int, Cell]]) -> Iterator[tuple[int, str]]:
    """The scheduler runs again whatever a lost worker held."""
    try:
        import distributed
    except ImportError:
        raise InputError(missing_extra("dask")) from None
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler.") from None
    with client:
        futures = [client.submit(_compute, *each, pure=False) for each in waiting]
        for _, result in distributed.as_completed(futures, loop=client.loop, with_results=True):
            yield result
