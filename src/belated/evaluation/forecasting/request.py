"""What a forecast is asked for."""

from typing import NamedTuple

import numpy as np

from belated.data.durations import Duration, as_duration, describe_time
from belated.data.options import Options
from belated.errors import InputError
from belated.evaluation.forecasting.cohorts import require_period
from belated.stream.history import History
from belated.stream.reading import refuse_slips
from belated.stream.strays import end_of_data


class Request(NamedTuple):
    """The events after `as_of` that come within their item's horizon, and no more than `within` later. In seconds."""

    as_of: float
    horizon: float
    within: float | None = None
    period: str | None = None

    @classmethod
    def read(
        cls,
        history: History,
        options: Options,
        horizon: float,
        as_of: float | None,
        within: Duration | None,
        period: str | None,
    ) -> Request:
        """Check what the user asked for. With no date, it is that of the history's latest item or news."""
        require_period(period)
        name = options.spell("within")
        refuse_slips(history, **{name: within})
        seconds = None if within is None else as_duration(within, name)
        if seconds == 0 or horizon == 0:
            raise InputError(f"{name if horizon else options.spell('horizon')} must be longer than 0.")
        if len(history.time) == 0:
            raise InputError("There are no items to forecast for yet.")
        as_of = _latest_news(history) if as_of is None else as_of
        if as_of < (first := history.time.min()):
            raise InputError(f"The first item is from {describe_time(first)}. Give a later {options.spell('as_of')}.")
        return cls(as_of, horizon, seconds, period)

    @property
    def window(self) -> float:
        """How far ahead the forecast looks."""
        return min(self.within or self.horizon, self.horizon)

    def arrived(self, history: History, rows: np.ndarray) -> np.ndarray:
        """Those of the rows whose item had arrived by the date."""
        return rows[history.time[rows] <= self.as_of]


def _latest_news(history: History) -> float:
    outcomes = history.all_outcomes()
    retracted = outcomes.endings["retraction_time"]
    news_time = np.fmax(outcomes.time, np.where(np.isfinite(retracted), retracted, np.nan))
    return end_of_data(history.time, news_time)
