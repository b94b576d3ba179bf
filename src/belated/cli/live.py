"""`belated update` and `belated score`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from belated.cli import reading, shared, status
from belated.data.wording import counted
from belated.errors import InputError
from belated.report.terminal import progress_bar, show, show_csv, show_json, tell

if TYPE_CHECKING:
    from belated.live.answers import Scores
    from belated.live.monitor import Monitor
    from belated.live.nightly import Night
    from belated.stream.reading import Scan

_TERMS = ("budget", "miss_cost", "false_alarm_cost")
_feed_options = shared.bundle(
    reading.outcome_options,
    shared.predictions_option,
    shared.explain_option,
    shared.json_option,
)


@click.command()
@click.argument("state", type=shared.OUTPUT)
@click.argument("items", type=shared.PARTS, required=False)
@_feed_options
@shared.suspects_option
@click.option("--fail-on-alarm", is_flag=True, help="Exit 3 and save nothing if the feed looks broken.")
@click.option("--model", "name", type=shared.MODEL_NAME, default=shared.DEFAULT_MODEL)
@shared.hindsight_options
@shared.settings_option
@shared.wait_option
@shared.tuned_option
@shared.seed_option
@shared.memory_option
@reading.stream_options
def update(
    state: Path,
    items: Path | None,
    predictions: Path | None,
    explain: bool,
    as_json: bool,
    suspects: int,
    fail_on_alarm: bool,
    **options: Any,
) -> None:
    """Score new items, learn from new events, and save.

    STATE is made if there is none, with the model options given then. ITEMS has the columns id and time, the
    features, and optionally event_time. Running the same files again changes nothing, and gives the same scores.
    ITEMS may be a folder or a pattern of parts. With --events or --retract, a state needs no ITEMS.
    A new --budget or cost holds from these items on.
    """
    from belated.evaluation.study import Asked
    from belated.live import nightly
    from belated.live.locks import locked
    from belated.live.monitor import Monitor
    from belated.report import live, streams

    how_to_read, rejects = reading.take_options(options)
    shared.check_outputs([state, predictions, rejects], [items])
    has_terms = any(options[name] is not None for name in _TERMS)
    if items is None and not (how_to_read.events or how_to_read.retract or has_terms):
        raise InputError("There is nothing to update with. Give ITEMS, --events or --retract.")
    with locked(state, lambda: tell("Waiting for another update of this state.")):
        if state.exists():
            monitor = Monitor.load(state)
            _change_terms(monitor, _require_same_model(monitor, options))
            scan = nightly.scan_items(monitor, items, how_to_read, progress_bar)
            night = nightly.check_night(monitor, scan, items)
        elif items is None:
            raise InputError(f"There is no state {state}, and a new one needs ITEMS.")
        else:
            [model] = shared.make_models((options["name"],), options).values()
            asked = Asked(options["wait"], options["horizon"])
            monitor, scan, night = nightly.start(model, asked, options["memory"], items, how_to_read, progress_bar)
        _tell_of_night(monitor, scan, night, rejects, has_items=items is not None)
        with shared.working("Updating") as advance:
            scores, changes = _feed(monitor, night, explain, advance)
            alarms = monitor.alarms(max(changes["items"], 0))
            status.tell_alarms(alarms)
            if alarms and fail_on_alarm:
                tell("Nothing was saved. To take these items all the same, leave out --fail-on-alarm.")
                raise SystemExit(status.ALARM_EXIT_CODE)
            chances = monitor.suspects(suspects) if suspects else {}
            evaluation = monitor.evaluate(monitor.size_feature())
            monitor.save(state)
    counts = monitor.counts()
    listed = [{"id": id, "chance": chance} for id, chance in chances.items()]
    document = {"counts": counts, "evaluation": streams.as_document(evaluation), "suspects": listed}
    document["alarms"] = [alarm._asdict() for alarm in alarms]
    if items or predictions or as_json:
        _print_scores(night, scores, predictions, document if as_json else None)
    if not as_json:
        lines = [live.standing(changes, counts), *streams.as_lines(evaluation), *streams.suspect_lines(listed)]
        if items and not predictions:  # the scores have taken stdout
            tell(*lines)
        else:
            show(*lines)


@click.command()
@click.argument("state", type=shared.INPUT)
@click.argument("items", type=shared.PARTS)
@_feed_options
@reading.stream_options
def score(state: Path, items: Path, predictions: Path | None, explain: bool, as_json: bool, **layout: Any) -> None:
    """Score items as `update` would, and change nothing."""
    from belated.live import nightly
    from belated.live.monitor import Monitor

    how_to_read, rejects = reading.take_options(layout)
    shared.check_outputs([predictions, rejects], [state, items])
    monitor = Monitor.load(state)
    scan = nightly.scan_items(monitor, items, how_to_read, progress_bar)
    night = nightly.check_night(monitor, scan, items)
    _tell_of_night(monitor, scan, night, rejects)
    with shared.working("Scoring") as advance:
        scores, _ = _feed(monitor, night, explain, advance)
    _print_scores(night, scores, predictions, {} if as_json else None)


def _tell_of_night(monitor: Monitor, scan: Scan, night: Night, rejects: Path | None, has_items: bool = True) -> None:
    """Say what was made of a night's files."""
    is_first = not monitor.schema.features
    if has_items:
        reading.tell_of_stream(scan, night.items, is_first)
        if n_other_items := night.n_other_items:
            tell(f"Read news of {counted(n_other_items, 'other item')}.")
    reading.account_for(night.readers, rejects)
    if is_first:
        reading.require_sound_rows(len(night.items.rows))


def _feed(
    monitor: Monitor, night: Night, explain: bool, progress: Callable[[int], object]
) -> tuple[Scores, dict[str, int]]:
    """The night's scores, and by how much it raised each of the monitor's counts."""
    from belated.report.live import irregularities, stray_lines

    before = monitor.counts()
    earlier_strays = monitor.strays()
    scores = monitor.take(night.ready, explain, progress)
    changes = {name: count - before[name] for name, count in monitor.counts().items()}
    strays = {id: time for id, time in monitor.strays().items() if id not in earlier_strays}
    tell(*irregularities(changes), *stray_lines(strays))
    return scores, changes


def _require_same_model(monitor: Monitor, options: dict[str, Any]) -> dict[str, float]:
    """Take the model's options out of the command's. Only a budget or costs may change, and those are given back."""
    given = _take_model_options(options)
    terms = {name: given.pop(name) for name in _TERMS if name in given}
    saved: dict[str, Any] = {
        "name": type(monitor.model).__name__.lower(),
        "wait": monitor.wait,
        "memory": monitor.memory,
        **vars(monitor.model),
        "horizon": monitor.horizon,
    }
    for name, value in given.items():
        if not _is_same_setting(name, value, saved.get(name)):
            what = "model" if name == "name" else name
            raise InputError(
                f"This state was made with another {what}, which is fixed. Leave that out, or start a new state."
            )
    return terms


def _take_model_options(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the model's options, and give those that the user set."""
    context = click.get_current_context()
    given = dict(map(shared.parse_setting, options.pop("settings")))
    for name in ("name", "wait", "memory", "seed", *shared.HINDSIGHT_OPTIONS):
        value = options.pop(name)
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            given[name] = value
    return given


def _is_same_setting(name: str, given: Any, saved: Any) -> bool:
    """Durations are the same if they are as long, however they are written."""
    from belated.data.durations import as_duration

    if name in ("wait", "horizon") and given is not None and saved is not None:
        return as_duration(given, f"--{name}") == as_duration(saved, name)
    return given == saved


def _change_terms(monitor: Monitor, terms: dict[str, float]) -> None:
    """A cost that is given alone leaves the other as it was."""
    if not terms:
        return
    before = monitor.model.terms
    costs = {} if "budget" in terms else {"miss_cost": before.miss_cost, "false_alarm_cost": before.false_alarm_cost}
    monitor.set_terms(**(costs | terms))
    if monitor.model.terms != before:
        tell("The new budget or costs set the flags from here on.")


def _print_scores(night: Night, scores: Scores, predictions: Path | None, document: dict[str, Any] | None) -> None:
    from belated.io.output import as_records, save_csv
    from belated.report.streams import prediction_columns

    columns = prediction_columns(night.items, *scores, scores.by_kind)
    if predictions:
        save_csv(predictions, columns)
    if document is not None:
        show_json({"rows": as_records(columns), **document})
    elif not predictions:
        show_csv(columns)
