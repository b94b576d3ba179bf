"""`belated evaluate` and `belated demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import reading, shared
from belated.errors import InputError
from belated.report.terminal import show, show_json, tell

if TYPE_CHECKING:
    from belated.evaluation.judge import Evaluation

_model_options = shared.bundle(
    click.option(
        "--model",
        "names",
        type=shared.MODEL_NAME,
        multiple=True,
        help=f"May be repeated.  [default: {shared.DEFAULT_MODEL}]",
    ),
    shared.hindsight_options,
    shared.settings_option,
    shared.wait_option,
    shared.tuned_option,
    shared.seed_option,
    shared.json_option,
    shared.report_option,
)


@click.command()
@click.argument("path", metavar="STREAM", type=shared.INPUT)
@_model_options
@click.option("--skip", type=click.IntRange(0), metavar="N", default=0, help="Leave N first items out of the metrics.")
@click.option("--as-of", metavar="TIME", help="When the data ends.  [default: its latest time]")
@shared.predictions_option
@shared.explain_option
@shared.suspects_option
@shared.memory_option
@click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: one for each core, on a long stream]")
@reading.stream_options
def evaluate(
    path: Path,
    names: tuple[str, ...],
    wait: str,
    as_json: bool,
    report: Path | None,
    skip: int,
    as_of: str | None,
    predictions: Path | None,
    explain: bool,
    suspects: int,
    memory: int,
    threads: int | None,
    **options: Any,
) -> None:
    """Replay a history, and judge models beside a trivial baseline.

    STREAM has the columns time, event_time (empty where there was no event), optionally id, and features.
    """
    from belated.data.durations import as_duration
    from belated.evaluation.evaluate import evaluate, replay_all
    from belated.io.output import as_records, save_csv
    from belated.learners.base import Offer, offers_of, require_offer
    from belated.report.streams import prediction_columns
    from belated.stream.reading import read_moment, refuse_slips

    how_to_read, rejects = reading.take_options(options)
    horizon = options["horizon"]
    models = shared.make_models(names, options)
    seconds = as_duration(wait, "--wait")
    if explain and not predictions:
        raise InputError("--explain adds columns to the predictions. Give --predictions too.")
    if suspects:
        require_offer(offers_of(models.values()), Offer.SUSPICION)
    if predictions and len(models) > 1:
        raise InputError("--predictions writes one model's scores. Give one --model.")
    shared.check_outputs([predictions, report, rejects], [path])
    stream = reading.read_history(path, how_to_read, rejects, seconds, with_ids=bool(predictions or suspects))
    refuse_slips(stream.history, **{"--wait": wait, "--horizon": horizon})
    end = None if as_of is None else read_moment(as_of, "--as-of", how_to_read, stream)
    with shared.working("Replaying", len(models) * len(stream.rows)) as advance:
        replays = replay_all(stream, models, seconds, explain=explain, memory=memory, threads=threads, progress=advance)
        evaluation = evaluate(stream, models, replays, seconds, skip, end)
    ids = {} if stream.ids is None else {"id": stream.ids}
    if predictions:
        [result] = replays.values()
        save_csv(predictions, prediction_columns(stream, result.score, result.flag, result.reasons))
    listed = []
    if suspects:
        result = next(replays[name] for name, model in models.items() if Offer.SUSPICION in model.offers)
        rows = result.suspects(suspects)
        columns = {"row": stream.rows, **ids, "chance": result.suspicion}
        listed = as_records({name: column[rows] for name, column in columns.items()})
    _present(evaluation, listed, as_json, report, path.name)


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
    wait: str,
    as_json: bool,
    report: Path | None,
    items: int,
    out: Path | None,
    **shape: Any,
) -> None:
    """Generate a stream, replay it and judge the model."""
    import numpy as np

    from belated.data.durations import as_duration
    from belated.evaluation.evaluate import evaluate, replay_all
    from belated.io.output import save_csv
    from belated.stream.generate import generate
    from belated.stream.reading import Stream, as_history

    shared.check_outputs([out, report], [])
    seed = shape["seed"]
    models, seconds = shared.make_models(names, shape), as_duration(wait, "--wait")
    history, rows = as_history(*generate(items, seed=seed, **shape)), np.arange(items)
    tell(
        "A generated stream: {event_rate:.1%} of items have an event, after a {delay} delay "
        "with a median of {median_delay}. Drift: {drift}.".format(**shape)
    )
    if out:
        features = dict(zip(history.features.spec.names, history.features.values.T, strict=True))
        save_csv(out, {"id": rows, "time": history.time, "event_time": history.event_time, **features})
    with shared.working("Replaying", len(models) * items) as advance:
        stream = Stream(history, rows)
        replays = replay_all(stream, models, seconds, progress=advance)
        evaluation = evaluate(stream, models, replays, seconds, skip=items // 10)
    _present(evaluation, [], as_json, report, "A generated stream")


def _present(
    evaluation: "Evaluation", suspects: list[dict[str, object]], as_json: bool, report: Path | None, title: str
) -> None:
    from belated.report import streams

    if report:
        from belated.report.stream_page import stream_page

        stream_page(evaluation, title).save(report)
    if as_json:
        show_json(streams.as_document(evaluation) | ({"suspects": suspects} if suspects else {}))
    else:
        show(*streams.as_lines(evaluation), *streams.suspect_lines(suspects))
