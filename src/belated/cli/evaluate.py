"""`belated evaluate` and `belated demo`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import belated
from belated.cli import reading, shared
from belated.errors import InputError
from belated.report.terminal import show, show_json, tell

if TYPE_CHECKING:
    from belated.experiments.evaluate import Result
    from belated.learners.base import Model

# The demo's first tenth only warms the model up.
_WARM_UP_DIVISOR = 10

_model_options = shared.bundle(
    click.option(
        "--model",
        "names",
        type=shared.NameOrReference(shared.MODELS),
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
@click.argument("path", metavar="STREAM", type=shared.PARTS)
@_model_options
@click.option("--skip", type=click.IntRange(0), metavar="N", default=0, help="Leave N first items out of the metrics.")
@click.option("--as-of", metavar="TIME", help="When the data ends.  [default: its latest time]")
@shared.amount_option
@click.option("--rival", metavar="COL", help="Today's score or rule, to judge beside the models.")
@click.option("--by", metavar="COL", help="Give figures for each of its segments too.")
@shared.predictions_option
@shared.explain_option
@shared.suspects_option
@shared.memory_option
@click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: one for each core, on a long stream]")
@reading.outcome_options
@reading.stream_options
def evaluate(
    path: Path,
    names: tuple[str, ...],
    wait: str | None,
    as_json: bool,
    report: Path | None,
    skip: int,
    as_of: str | None,
    amount: str | None,
    rival: str | None,
    by: str | None,
    predictions: Path | None,
    explain: bool,
    suspects: int,
    memory: int | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Replay a history, and judge models on an event within the horizon, beside a trivial baseline.

    STREAM has the columns time, event_time (empty where there was no event), optionally id, and features.
    It is a file, a folder of parts, or a pattern in quotes, such as "exports/*.parquet".
    The events may instead be in a file of their own, and may be outcomes of several kinds.

    --model MODULE:NAME imports your own model: a River or scikit-learn classifier, or a belated.StreamLearner.
    """
    from belated.evaluation.extras import Wishes
    from belated.evaluation.study import Asked
    from belated.io.output import save_csv
    from belated.learners.base import Offer, offers_of, require_offer

    how_to_read, rejects = reading.take_options(options)
    models, terms = _models_and_terms(names, options)
    if explain and not predictions:
        raise InputError("--explain adds columns to the predictions. Give --predictions too.")
    if suspects:
        require_offer(offers_of(models.values()), Offer.SUSPICION)
    if predictions and len(models) > 1:
        raise InputError("--predictions writes one model's scores. Give one --model.")
    shared.check_outputs([predictions, report, rejects], [path])
    asked = Asked(wait, options["horizon"], as_of)
    study = reading.study_file(path, how_to_read, rejects, asked, Wishes(rival, amount, by))
    study = replace(study, with_ids=bool(predictions or suspects), with_suspicion=bool(suspects))
    with shared.prints_to_stderr():
        result = belated.evaluate(
            study, models, skip=skip, explain=explain, memory=memory, threads=threads, working=shared.working, **terms
        )
    if predictions:
        save_csv(predictions, result.predictions())
    listed = _list_suspects(result, models, suspects) if suspects else []
    _present(result, listed, as_json, report, path.name)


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
    wait: str | None,
    as_json: bool,
    report: Path | None,
    items: int,
    out: Path | None,
    **shape: Any,
) -> None:
    """Generate a stream, replay it and judge the model."""
    import numpy as np

    from belated.data.frames import array_column
    from belated.data.options import Options
    from belated.data.raw import RawTable
    from belated.evaluation.study import Asked, study_table
    from belated.io.output import save_csv
    from belated.stream.generate import generate

    shared.check_outputs([out, report], [])
    seed = shape["seed"]
    models, terms = _models_and_terms(names, shape)
    asked = Asked(wait, shape.pop("horizon"))
    X, time, event_time = generate(items, seed=seed, **shape)
    tell(
        "A generated stream: {event_rate:.1%} of items have an event, after a {delay} delay "
        "with a median of {median_delay}. Drift: {drift}.".format(**shape)
    )
    columns = {"id": np.arange(items), "time": time, "event_time": event_time}
    columns |= {f"x{place}": column for place, column in enumerate(X.T)}
    if out:
        save_csv(out, columns)
    table = RawTable([array_column(name, column) for name, column in columns.items()], np.arange(items))
    study = study_table(table, Options(keep=("time", "event_time")), asked)
    study = replace(study, with_ids=False, with_suspicion=False)
    with shared.prints_to_stderr():
        result = belated.evaluate(study, models, skip=items // _WARM_UP_DIVISOR, working=shared.working, **terms)
    _present(result, [], as_json, report, "A generated stream")


def _models_and_terms(names: tuple[str, ...], options: dict[str, Any]) -> tuple[dict[str, Model], dict[str, Any]]:
    """The models; and the options that belated's own are made with, if a user's model must be judged by them too."""
    has_references = any(map(shared.is_reference, names))
    terms = {name: options[name] for name in shared.HINDSIGHT_OPTIONS} if has_references else {}
    with shared.prints_to_stderr():
        return shared.make_models(names, options), terms


def _list_suspects(result: Result, models: dict[str, Model], count: int) -> list[dict[str, object]]:
    from belated.io.output import as_records
    from belated.learners.base import Offer

    replay = next(result.replays[name] for name, model in models.items() if Offer.SUSPICION in model.offers)
    ids = {} if result.stream.ids is None else {"id": result.stream.ids}
    columns = {"row": result.stream.rows, **ids, "chance": replay.suspicion}
    rows = replay.suspects(count)
    return as_records({name: column[rows] for name, column in columns.items()})


def _present(result: Result, suspects: list[dict[str, object]], as_json: bool, report: Path | None, title: str) -> None:
    from belated.report import streams

    if report:
        result.save_report(report, title)
    if as_json:
        show_json(result.to_dict() | ({"suspects": suspects} if suspects else {}))
    else:
        show(*streams.as_lines(result.evaluation), *streams.suspect_lines(suspects))
