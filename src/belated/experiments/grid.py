"""The one grid runner: cells on this machine or on a Dask cluster, kept as they finish."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import joblib

import belated
from belated.errors import InputError, missing_extra
from belated.io.output import replacing

if TYPE_CHECKING:
    from belated.experiments.parcels import Parcel

_NUMERIC_LIBRARIES = ("numpy", "numba", "scipy", "scikit-learn")
_SECONDS_TO_CONNECT = 10
_ONE_FOR_EACH_CORE = -1


class Cell(NamedTuple):
    """A call that carries all its data, and whose result is JSON. So a worker needs no disk in common.

    Attributes:
        parcel: A user's model. The function gets its recipe ahead of the arguments.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    parcel: Parcel | None = None

    def key(self) -> str:
        """A name for its result. It changes with the data, the settings, the code and the numeric libraries."""
        function = (self.function.__module__, self.function.__name__)
        fingerprint = self.parcel.fingerprint if self.parcel else None
        return joblib.hash((_code_digest(), function, self.arguments, fingerprint), "sha1")

    def compute(self) -> str:
        """Make the call, and give its result as JSON."""
        arguments = (self.parcel.open(), *self.arguments) if self.parcel else self.arguments
        return json.dumps(self.function(*arguments))


@dataclass(frozen=True)
class Runner:
    """Where cells run.

    Attributes:
        jobs: Processes on this machine; by default, one for each core.
        scheduler: The address of a Dask scheduler to use in their place.
        folder: Where finished cells are kept, so that an interrupted run resumes.

    >>> Runner(jobs=1).run([Cell(pow, (2, 3)), Cell(pow, (3, 2))])
    [8, 9]
    """

    jobs: int | None = None
    scheduler: str | None = None
    folder: Path | None = None

    def run(self, cells: Sequence[Cell], progress: Callable[[int], object] = lambda done: None) -> list[Any]:
        """The cells' results, in their order. `progress` is called with the number of cells just finished."""
        paths = [self.folder / f"{cell.key()}.json" if self.folder else None for cell in cells]
        texts = {place: path.read_text() for place, path in enumerate(paths) if path and path.exists()}
        progress(len(texts))
        waiting = {place: cell for place, cell in enumerate(cells) if place not in texts}
        finished = _on_cluster(self.scheduler, waiting) if self.scheduler else _here(self.jobs, waiting)
        for place, text in finished:
            if path := paths[place]:
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(text.encode())
            texts[place] = text
            progress(1)
        return [json.loads(texts[place]) for place in range(len(cells))]

    def check_workers(self, check: Callable[[], None]) -> None:
        """Call a check on each worker that the cluster has now; or, with no cluster, here."""
        if not self.scheduler:
            check()
            return
        with _connected(self.scheduler) as client:
            try:
                client.run(check)
            except InputError as error:
                raise InputError(f"On a worker of the cluster: {error} Install it on every worker.") from None


@cache
def _code_digest() -> str:
    sources = [path.read_bytes() for path in sorted(Path(belated.__file__).parent.rglob("*.py"))]
    versions = [version(name) for name in _NUMERIC_LIBRARIES]
    return joblib.hash((sources, versions), "sha1")


def _compute(place: int, cell: Cell) -> tuple[int, str]:
    return place, cell.compute()


def _here(jobs: int | None, waiting: dict[int, Cell]) -> Iterator[tuple[int, str]]:
    if not waiting:
        return
    parallel = joblib.Parallel(jobs or _ONE_FOR_EACH_CORE, return_as="generator_unordered", max_nbytes=None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="joblib")  # it would list the cells that Ctrl-C cancelled
        yield from parallel(joblib.delayed(_compute_aside)(place, cell) for place, cell in waiting.items())


def _compute_aside(place: int, cell: Cell) -> tuple[int, str]:
    """A process here shares our stdout, which is for results and not for what a user's model prints."""
    with redirect_stdout(sys.stderr):
        return _compute(place, cell)


def _on_cluster(address: str, waiting: dict[int, Cell]) -> Iterator[tuple[int, str]]:
    """The scheduler runs again whatever a lost worker held."""
    with _connected(address) as client:
        from distributed import as_completed

        futures = [client.submit(_compute, place, cell, pure=False) for place, cell in waiting.items()]
        for _, result in as_completed(futures, loop=client.loop, with_results=True):
            yield result


def _connected(address: str) -> Any:
    """A Dask client, which closes at the end of a `with` block."""
    try:
        import distributed
    except ImportError:
        raise InputError(missing_extra("dask")) from None
    try:
        return distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler.") from None
