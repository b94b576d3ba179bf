"""`belated serve`."""

import os
from pathlib import Path

import click

from belated.errors import InputError
from belated.report.terminal import tell

_EXTRA = ("starlette", "uvicorn", "prometheus_client")


@click.command()
@click.argument("state", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", help="Any other machine's needs BELATED_TOKEN.")
@click.option("--port", type=click.IntRange(0, 65_535), metavar="N", default=8000, help="With 0, any free one.")
@click.option("--fold-every", metavar="DURATION", default="10min", help="Fold the journal into STATE this often.")
def serve(state: Path, host: str, port: int, fold_every: str) -> None:
    """Score items and take events over HTTP.

    Each request is on the disk before it is answered. The page / shows how the model is doing, and /docs the routes.
    """
    from belated.data.durations import as_duration

    try:
        from belated.service import guard, running
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA:
            raise
        raise InputError(
            "The service needs the extra `serve`. In belated's clone, run: pip install '.[serve]'"
        ) from None
    if not state.exists():
        raise InputError(f"There is no state {state}. Make one from a history: belated update {state} FILE")
    token = os.environ.get(guard.TOKEN_VARIABLE, "").strip()
    running.serve(state, host, port, token, as_duration(fold_every, "--fold-every"), tell)
