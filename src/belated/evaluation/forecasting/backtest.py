"""Forecasts made at past dates from what was known then, beside what came."""

from typing import NamedTuple

import numpy as np

from belated.data.durations import DAY, HOUR, MINUTE
from belated.evaluation.forecasting.blend import Check, blend_weights
from belated.evaluation.forecasting.life_table import LifeTable
from belated.evaluation.forecasting.methods import Methods
from belated.evaluation.forecasting.snapshot import Portfolio

_MOST_DATES = 24
# A forecast is checked after each of these shares of its window, so that a young one already tells something.
_STAGES = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])
# From this share on, it is judged too. Before that it only weighs the methods.
_JUDGED_FROM = 1 / 4
# The first date comes after this share of the items, and with so many events known.
_WARM_UP_SHARE = 0.1
_WARM_UP_EVENTS = 10


class Trial(NamedTuple):
    """A past forecast, over as much of its window as has been checked.

    Attributes:
        lead: That length of time.
        rows: The items that were open.
        chance, had_event: For each of them, within the lead.
        life_table: The events that the plain life table expected.
    """

    date: float
    lead: float
    rows: np.ndarray
    chance: np.ndarray
    had_event: np.ndarray
    life_table: float

    @property
    def forecast(self) -> float:
        return float(self.chance.sum())

    @property
    def actual(self) -> int:
        return int(self.had_event.sum())


class Backtest:
    """Forecasts in the order of their dates. Each is blended by how the earlier ones had done by its own date.

    Args:
        window: How far ahead a forecast looks; at most the horizon.
        now: Nothing after this is used.
    """

    def __init__(self, portfolio: Portfolio, window: float, now: float) -> None:
        self._portfolio = portfolio
        self._window = window
        self._now = now
        self._checks: list[dict[float, Check]] = []  # for each forecast, by the date when the check fell due
        self.trials: list[Trial] = []

    def run(self, dates: np.ndarray) -> Backtest:
        for date in dates.tolist():
            self._forecast_at(date)
        return self

    def weights_at(self, date: float, n_methods: int) -> np.ndarray:
        """The methods' weights at a date, by the longest check of each earlier forecast that had fallen due."""
        latest = []
        for checks in self._checks:
            if due := [each for each in checks if each <= date]:
                latest.append(checks[max(due)])
        return blend_weights(latest, n_methods)

    def _forecast_at(self, date: float) -> None:
        known = self._portfolio.at(date)
        leads = [lead for lead in (_STAGES * self._window).tolist() if date + lead <= self._now]
        if not leads or len(known.open_rows) == 0 or np.count_nonzero(known.is_event) < _WARM_UP_EVENTS:
            return
        methods = Methods(known)
        checks = {}
        for lead in leads:
            chances = methods.chances(known.open_age_after(lead))
            had_event = self._portfolio.had_event(known.open_rows, date + lead)
            checks[date + lead] = Check(chances.sum(axis=1), int(had_event.sum()))
        if lead >= _JUDGED_FROM * self._window:
            chance = self.weights_at(date, len(chances)) @ chances
            plain = LifeTable.fit(known).chances(known.open_age, known.open_age_after(lead))
            self.trials.append(Trial(date, lead, known.open_rows, chance, had_event, float(plain.sum())))
        self._checks.append(checks)


def backtest_dates(portfolio: Portfolio, window: float, now: float) -> np.ndarray:
    """Evenly spaced dates, oldest first, over the part of the history in which items were open."""
    time = portfolio.time[portfolio.time <= now]
    first = time[int(_WARM_UP_SHARE * len(time))]
    last = min(now, time[-1] + portfolio.horizon)
    step = max((last - first) / _MOST_DATES, _STAGES[0] * window)
    # Whole days keep the present time of day, on which the open items depend.
    unit = next((unit for unit in (DAY, HOUR, MINUTE) if step >= unit), step)
    step = round(step / unit) * unit
    dates = last - step * np.arange(_MOST_DATES, 0, -1)
    dates = dates[dates >= time[0]]
    # In a lull nothing is open, so such a date moves back to the last item before it.
    last_item = time[np.searchsorted(time, dates, "right") - 1]
    return np.unique(np.where(dates - last_item < portfolio.horizon, dates, last_item))
