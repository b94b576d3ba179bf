"""`belated evaluate` and `belated demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import shared
from belated.errors import InputError
from belated.report.terminal import show, show_json, tell

if TYPE_CHECKING:
    from belated.stream.evaluate import Evaluation

_model_options = shared.bundle(
    click.option(
        "--model",
        "names",
        type=shared.MODEL_NAME,
        multiple=True,
        help=f"May be repeated.  [default: {shared.DEFAULT_MODEL}]",
    ),
    shared.settings_option,
    shared.wait_option,
    shared.seed_option,
    shared.json_option,
)


@click.command()
@click.argument("path", metavar="STREAM", type=shared.INPUT)
@_model_options
@click.option("--skip", type=click.IntRange(0), metavar="N", default=0, help="Leave N first items out of the metrics.")
@click.option("--as-of", metavar="TIME", help="When the data ends.  [default: its latest time]")
@shared.predictions_option
@click.option("--memory", type=click.IntRange(1), metavar="N", default=1_000_000, help="Items kept for late events.")
@click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: one for each core]")
@shared.layout_options
def evaluate(
    path: Path,
    names: tuple[str, ...],
    settings: tuple[str, ...],
    wait: str,
    seed: int,
    as_json: bool,
    skip: int,
    as_of: str | None,
    predictions: Path | None,
    memory: int,
    threads: int | None,
    **layout: Any,
) -> None:
    """Replay a history, and judge models beside a trivial baseline.

    STREAM has the columns time, event_time (empty where there was no event), optionally id, and features.
    """
    from belated.io.output import check_output, save_csv
    from belated.io.times import as_duration, as_moment
    from belated.stream.evaluate import evaluate
    from belated.stream.files import Layout, read_stream

    models, seconds = shared.make_models(names, settings, seed), as_duration(wait, "--wait")
    end = None if as_of is None else as_moment(as_of, "--as-of")
    if predictions:
        if len(models) > 1:
            raise InputError("--predictions writes one model's scores. Give one --model.")
        check_output(predictions, [path])
    stream = read_stream(path, Layout(**layout))
    tell(*stream.notes)
    with shared.working("Replaying", len(models) * len(stream.rows)) as advance:
        evaluation = evaluate(
            stream, models, seconds, skip=skip, as_of=end, memory=memory, threads=threads, progress=advance
        )
    if predictions:
        [result] = evaluation.replays.values()
        ids = {} if stream.ids is None else {"id": stream.ids}
        save_csv(predictions, {"row": stream.rows, "score": result.score, "flag": result.flag, **ids})
    _print(evaluation, as_json)


@click.command()
@_model_options
@click.option("--items", type=click.IntRange(1), metavar="N", default=20_000, help="The length of the stream.")
@click.option("--event-rate", type=click.FloatRange(0, 1), default=0.1, help="The share of items with an event.")
@click.option("--delay", type=click.Choice(["lognormal", "exponential", "pareto", "fixed"]), default="lognormal")
@click.option("--median-delay", metavar="DURATION", default="10d")
@click.option("--drift", type=click.Choice(["none", "gradual", "abrupt"]), default="none")
@click.option("--signal", type=click.Choice(["linear", "nonlinear"]), default="linear")
@click.option("--out", type=shared.OUTPUT, metavar="OUT.csv", help="Also save the stream, as an example file.")
def demo(
    names: tuple[str, ...],
    settings: tuple[str, ...],
    wait: str,
    seed: int,
    as_json: bool,
    items: int,
    out: Path | None,
    **shape: Any,
) -> None:
    """Generate a stream, replay it and judge the model."""
    import numpy as np

    from belated.io.output import check_output, save_csv
    from belated.io.times import as_duration
    from belated.stream.evaluate import evaluate
    from belated.stream.files import StreamFile
    from belated.stream.generate import generate
    from belated.stream.history import as_history

    models, seconds = shared.make_models(names, settings, seed), as_duration(wait, "--wait")
    history, rows = as_history(*generate(items, seed=seed, **shape)), np.arange(items)
    tell(
        "A generated stream: {event_rate:.1%} of items have an event, after a {delay} delay "
        "with a median of {median_delay}. Drift: {drift}.".format(**shape)
    )
    if out:
        check_output(out, [])
        features = dict(zip(history.features.schema.names, history.features.values.T, strict=True))
        save_csv(out, {"id": rows, "time": history.time, "event_time": history.event_time, **features})
    with shared.working("Replaying", len(models) * items) as advance:
        evaluation = evaluate(StreamFile(history, rows), models, seconds, skip=items // 10, progress=advance)
    _print(evaluation, as_json)


def _print(evaluation: "Evaluation", as_json: bool) -> None:
    from belated.report import streams

    if as_json:
        show_json(streams.as_document(evaluation))
    else:
        show(*streams.as_lines(evaluation))
