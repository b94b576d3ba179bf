"""`belated update` and `belated score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import shared
from belated.errors import InputError
from belated.report.terminal import show, show_csv, show_json, tell

if TYPE_CHECKING:
    from belated.live.monitor import Monitor
    from belated.live.nightly import Outcome

_feed_options = shared.bundle(
    click.argument("items", type=shared.INPUT),
    click.option("--events", type=shared.INPUT, metavar="FILE", help="Events, with the columns id and event_time."),
    shared.predictions_option,
    shared.explain_option,
    shared.json_option,
)


@click.command()
@click.argument("state", type=shared.OUTPUT)
@_feed_options
@shared.suspects_option
@click.option("--model", "name", type=shared.MODEL_NAME, default=shared.DEFAULT_MODEL)
@shared.hindsight_options
@shared.settings_option
@shared.wait_option
@shared.tuned_option
@shared.seed_option
@shared.memory_option
@shared.layout_options
def update(
    state: Path,
    items: Path,
    events: Path | None,
    predictions: Path | None,
    explain: bool,
    as_json: bool,
    suspects: int,
    **options: Any,
) -> None:
    """Score new items, learn from new events, and save.

    STATE is made if there is none, with the model options given then. ITEMS has the columns id and time, the
    features, and optionally event_time. Running the same files again changes nothing, and gives the same scores.
    """
    from belated.data.times import as_duration
    from belated.live import nightly
    from belated.live.monitor import Monitor
    from belated.report import live, streams
    from belated.stream import commit_guru

    shared.check_outputs([state, predictions], [items, events])
    with (
        nightly.locked(state, lambda: tell("Waiting for another update of this state.")),
        shared.working("Updating") as advance,
    ):
        if state.exists():
            monitor = Monitor.load(state)
            _require_same_model(monitor, options)
            feed = nightly.read_items(monitor, items, options)
        else:
            [model] = shared.make_models((options.pop("name"),), options).values()
            wait, memory = as_duration(options.pop("wait"), "--wait"), options.pop("memory")
            monitor, feed = nightly.start(model, wait, memory, items, options)
        outcome = nightly.feed(monitor, feed, events, options, explain, advance)
        listed = [{"id": id, "chance": chance} for id, chance in monitor.suspects(suspects).items()] if suspects else []
        evaluation = monitor.evaluate(commit_guru.size_feature(monitor.model) if feed.preset else None)
        monitor.save(state)
    counts = monitor.counts()
    document = {"counts": counts, "evaluation": streams.as_document(evaluation), "suspects": listed}
    _print_scores(outcome, predictions, document if as_json else None)
    if not as_json:
        lines = [live.standing(outcome.changes, counts), *streams.as_lines(evaluation), *streams.suspect_lines(listed)]
        (show if predictions else tell)(*lines)


@click.command()
@click.argument("state", type=shared.INPUT)
@_feed_options
@shared.layout_options
def score(
    state: Path, items: Path, events: Path | None, predictions: Path | None, explain: bool, as_json: bool, **layout: Any
) -> None:
    """Score items as `update` would, and change nothing."""
    from belated.live import nightly
    from belated.live.monitor import Monitor

    shared.check_outputs([predictions], [state, items, events])
    with shared.working("Scoring") as advance:
        monitor = Monitor.load(state)
        outcome = nightly.feed(monitor, nightly.read_items(monitor, items, layout), events, layout, explain, advance)
    _print_scores(outcome, predictions, {} if as_json else None)


def _require_same_model(monitor: "Monitor", options: dict[str, Any]) -> None:
    """Take the model's options out of the command's. A job may repeat them every night, but not change them."""
    from belated.data.times import as_duration

    saved: dict[str, Any] = {
        "name": type(monitor.model).__name__.lower(),
        "wait": monitor.wait,
        "memory": monitor.memory,
    }
    saved |= vars(monitor.model)
    given = dict(map(shared.parse_setting, options.pop("settings")))
    for name in ("name", "wait", "memory", "seed", *shared.HINDSIGHT_OPTIONS):
        value = options.pop(name)
        if click.get_current_context().get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            given[name] = value
    for name, value in given.items():
        pair: tuple[Any, Any] = value, saved.get(name)
        if name in ("wait", "horizon") and None not in pair:
            pair = as_duration(pair[0], f"--{name}"), as_duration(pair[1], name)
        if pair[0] != pair[1]:
            what = "model" if name == "name" else name
            raise InputError(
                f"This state was made with another {what}, which is fixed. Leave that out, or start a new state."
            )


def _print_scores(outcome: "Outcome", predictions: Path | None, document: dict[str, Any] | None) -> None:
    from belated.io.output import as_records, save_csv
    from belated.report.live import irregularities
    from belated.report.streams import prediction_columns

    tell(*outcome.items.notes, *irregularities(outcome.changes))
    columns = prediction_columns(outcome.items, *outcome.scores)
    if predictions:
        save_csv(predictions, columns)
    if document is not None:
        show_json({"rows": as_records(columns), **document})
    elif not predictions:
        show_csv(columns)
