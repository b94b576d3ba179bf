"""`belated forecast`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from belated.cli import reading, shared
from belated.errors import InputError
from belated.report.terminal import show, show_json


@click.command()
@click.argument("path", metavar="STREAM|STATE", type=shared.PARTS)
@click.option("--as-of", metavar="TIME", help="Forecast from then, and ignore all later.  [default: the latest time]")
@click.option("--within", metavar="DURATION", help="Count only the events that come this soon after that.")
@click.option(
    "--period",
    type=click.Choice(["day", "week", "month", "quarter", "year"], case_sensitive=False),
    help="What makes a cohort.  [default: one that suits the horizon]",
)
@shared.amount_option
@click.option("--by", metavar="COL", help="Forecast for each of its segments too.")
@shared.horizon_option
@shared.wait_option
@shared.seed_option
@shared.json_option
@shared.report_option
@reading.outcome_options
@reading.stream_options
def forecast(
    path: Path,
    as_of: str | None,
    within: str | None,
    period: str | None,
    amount: str | None,
    by: str | None,
    horizon: str | None,
    wait: str | None,
    seed: int,
    as_json: bool,
    report: Path | None,
    **options: Any,
) -> None:
    """Forecast the events still to come among the open items, and backtest that beside a plain life table.

    STREAM is a history, as for evaluate. STATE is a file that update saved; --amount and --by then name its features.
    """
    from belated.evaluation.extras import Wishes
    from belated.evaluation.study import Asked
    from belated.experiments.forecast import forecast_state, forecast_study
    from belated.io.archive import is_archive
    from belated.live.monitor import Monitor

    asked = Asked(wait, horizon, as_of)
    wishes = Wishes(amount=amount, by=by)
    is_state = is_archive(path)
    if is_state:
        _refuse_reading_options(options)
    how_to_read, rejects = reading.take_options(options)
    shared.check_outputs([report, rejects], [path])
    if is_state:
        monitor = Monitor.load(path)
        result = forecast_state(monitor, replace(monitor.intake.options, keywords=None), asked, wishes, within, period)
    else:
        study = reading.study_file(path, how_to_read, rejects, asked, wishes)
        result = forecast_study(replace(study, with_ids=False), within, period, seed, shared.working)
    if report:
        result.save_report(report, path.name)
    if as_json:
        show_json(result.to_dict())
    else:
        show(*result.lines())


def _refuse_reading_options(options: dict[str, Any]) -> None:
    for option in click.get_current_context().command.params:
        if options.get(option.name or "") not in (None, ()):
            cure = "Give it to belated update first." if option.name in ("events", "retract") else "Leave it out."
            raise InputError(f"{option.opts[0]} is for reading a stream, and this is a state. {cure}")
