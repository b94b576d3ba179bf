"""`belated.forecast`: the command's work, for a frame, a path or a monitor."""

import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from belated.data.durations import Duration, as_duration, describe_duration
from belated.data.options import Options
from belated.errors import InputError
from belated.evaluation.extras import Wishes
from belated.evaluation.forecasting.forecast import Forecast, forecast_history
from belated.evaluation.forecasting.request import Request
from belated.evaluation.study import Asked, Study
from belated.experiments.evaluate import read_study
from belated.experiments.results import CommandResult
from belated.io.archive import is_archive
from belated.learners.hindsight.model import Hindsight
from belated.live.monitor import Monitor
from belated.report import forecasts
from belated.report.terminal import Progress, printable
from belated.stream.replay import replay_history


@dataclass(frozen=True, repr=False, eq=False)
class Result(CommandResult):
    """What `belated forecast` prints. It shows as that text, and is a mapping with the keys of `--json`.

    Attributes:
        forecast: The totals and the cohorts.
        notes: What was decided about the durations, or left out.
    """

    forecast: Forecast
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.lines()))

    def lines(self) -> list[str]:
        """The lines that the command prints."""
        return forecasts.as_lines(self.forecast, self.notes)

    def save_report(self, path: str | os.PathLike[str], title: str = "Forecast") -> None:
        """Write the page of `--report`."""
        from belated.report.forecast_page import forecast_page

        forecast_page(self.forecast, self.notes, title).save(Path(path))

    def _make_document(self) -> dict[str, Any]:
        document = self.forecast.to_dict()
        return document | {"notes": [*document["notes"], *self.notes]}

    def _repr_html_(self) -> str:
        from belated.report.forecast_page import forecast_page

        return forecast_page(self.forecast, self.notes, "", with_charts=False).as_fragment()


def forecast(
    data: Any,
    *,
    wait: Duration | None = None,
    horizon: Duration | None = None,
    as_of: Any = None,
    within: Duration | None = None,
    period: str | None = None,
    amount: str | None = None,
    by: str | None = None,
    seed: int = 0,
    working: Progress | None = None,
    **reading: Any,
) -> Result:
    """Forecast the events still to come among the open items, with intervals from a backtest on the same history.

    Args:
        data: A frame or a path, as for `evaluate`; or a monitor, or the path of a saved state.
        wait, horizon: As for `evaluate`. A state has its own.
        as_of: The date to forecast from; by default, the latest in the data. Everything after it is ignored.
        within: Count only the events of so long after that date.
        period: What makes a cohort: "day", "week", "month", "quarter" or "year". By default it suits the horizon.
        amount, by: The columns with what an item puts at stake, and with the segments. Of a state, its features.
        seed: For the model that scores a history's items.
        working: Makes a progress bar, given a description and a total.
        reading: The command's reading options, as for `evaluate`, such as `events="outcomes.csv"`.

    Returns:
        The `total` and the `cohorts`, each with the events `seen`, those `to_come`, and an `interval` for the latter.

    >>> import belated, pandas
    >>> X, time, event_time = belated.generate(5_000)
    >>> frame = pandas.DataFrame(X).assign(time=time, event_time=event_time)
    >>> total = belated.forecast(frame, as_of=time[-1])["total"]
    >>> total["interval"][0] < total["to_come"] < total["interval"][1]
    True
    """
    asked = Asked(wait, horizon, as_of)
    if isinstance(data, str | os.PathLike) and is_archive(Path(data)):
        data = Monitor.load(data)
    if isinstance(data, Monitor):
        if reading:
            raise InputError(f"{next(iter(reading))} is for reading a stream, and this is a state. Leave it out.")
        return forecast_state(data, data.intake.options, asked, Wishes(amount=amount, by=by), within, period)
    study = read_study(data, asked, Wishes(amount=amount, by=by), reading, "forecast", working)
    return forecast_study(study, within, period, seed, working)


def forecast_study(
    study: Study, within: Duration | None, period: str | None, seed: int, working: Progress | None
) -> Result:
    """Replay a history with Hindsight up to the date, and forecast with the scores that it gave."""
    stream, extras = study.finish()
    wait, horizon, reason = study.durations
    request = Request.read(stream.history, study.scan.reader.options, horizon, study.as_of, within, period)
    model, history = stream.prepare(Hindsight(horizon=horizon, seed=seed))
    rows = request.arrived(history, np.arange(len(history.time)))
    if len(rows) < len(history.time):
        history = history.select(rows)
    bar = working("Replaying", len(rows)) if working else nullcontext(None)
    with bar as advance:
        score = replay_history(model, history, wait, progress=advance, with_suspicion=False).score
    made = forecast_history(history, score, request, extras.select(rows))
    return Result(made, [reason] if reason else [])


def forecast_state(
    monitor: Monitor, options: Options, asked: Asked, wishes: Wishes, within: Duration | None, period: str | None
) -> Result:
    """Forecast from a monitor's remembered items and the scores that it gave them."""
    for name, given, own in (("wait", asked.wait, monitor.wait), ("horizon", asked.horizon, monitor.horizon)):
        if given is not None and as_duration(given, options.spell(name)) != own:
            raise InputError(
                f"This state's {name} is {describe_duration(own)}, which is fixed. Leave {options.spell(name)} out."
            )
    made = monitor.remembered().forecast(options, asked.as_of, within, period, wishes.amount, wishes.by)
    forgotten = monitor.counts()["forgotten"]
    notes = [f"The state has forgotten its first {forgotten:,} items, which are left out."] if forgotten else []
    return Result(made, notes)
