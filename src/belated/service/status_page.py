"""The page at `/`: how the served model is doing, for people."""

import asyncio
import math
import time
from typing import Any

import numpy as np

from belated.data.wording import counted
from belated.errors import InputError
from belated.evaluation.forecasting import wording
from belated.live.monitor import Monitor
from belated.live.summary import Period, Summary
from belated.report import charts, forecasts, status
from belated.report.page import Page, Part
from belated.report.terminal import printable
from belated.service.desk import Desk

# A page is made again only after this many times as long as it took, so that watching can't slow the service much.
_REST = 10
_ALWAYS_FRESH = 2.0  # seconds; a page that is made this quickly costs too little to keep
_N_TICKS = 4


class StatusPage:
    """Makes the page on another thread, once for all who ask at a time."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._lock = asyncio.Lock()
        self._page: Page | None = None
        self._position = -1
        self._good_until = -math.inf

    async def current(self) -> Page:
        async with self._lock:
            position = self._desk.journal.position
            if self._page is None or (position != self._position and time.monotonic() > self._good_until):
                started = time.monotonic()
                self._page = await asyncio.to_thread(page_of, self._desk.monitor, self._desk.path.name)
                self._position = position
                self._good_until = time.monotonic() + _REST * max(time.monotonic() - started - _ALWAYS_FRESH, 0)
            return self._page


def page_of(monitor: Monitor, title: str) -> Page:
    summary = monitor.summary()
    headline = f"{counted(len(summary.alarms), 'alarm')}." if summary.alarms else "No alarms."
    parts = [*_alarms(summary), *_charts(summary.periods)]
    if summary.periods:
        caption = "An item is judged once its horizon has ended, so the latest periods have no figures yet."
        parts.append(
            Part(
                "Performance by period",
                caption,
                [list(status.PERIOD_HEADINGS), *map(status.period_row, summary.periods)],
            )
        )
    parts += [*_forecast(monitor), *_suspects(summary)]
    notes = [*summary.verdict[1:], *status.standing_lines(summary), "The routes are described at /docs."]
    return Page(printable(title), [headline, *summary.verdict[:1]], notes, parts)


def _alarms(summary: Summary) -> list[Part]:
    rows = [[alarm.kind, printable(alarm.message)] for alarm in summary.alarms]
    caption = "Signs that the feed or the model is broken."
    return [Part("Alarms", caption, [["kind", "what is wrong"], *rows], is_prose=True)] if rows else []


def _charts(periods: list[Period]) -> list[Part]:
    if len(periods) < 2:
        return []
    ticks = np.unique(np.linspace(0, len(periods) - 1, _N_TICKS).round().astype(int))

    def bars(heights: list[float], label: str) -> Any:
        def draw(axes: Any) -> None:
            axes.bar(np.arange(len(periods)), heights, color=charts.COLOURS[0], width=0.7)
            axes.set_xticks(ticks, [periods[tick].label for tick in ticks])
            axes.set(xlabel="period from", ylabel=label)

        return draw

    volume = bars([period.items for period in periods], "items")
    flag_rate = bars([100 * period.flag_rate for period in periods], "flagged, %")
    return [
        charts.chart("Volume", "The items of each period. The last period may not be over.", volume),
        charts.chart("Flag rate", "The share of each period's items that were flagged.", flag_rate),
    ]


def _forecast(monitor: Monitor) -> list[Part]:
    try:
        forecast = monitor.forecast()
    except InputError as error:
        return [Part("Forecast", str(error), is_wide=True)]
    return [Part("Forecast", " ".join(wording.verdicts(forecast)), forecasts.tables(forecast)["By cohort"])]


def _suspects(summary: Summary) -> list[Part]:
    rows = [[printable(id), f"{chance:.1%}"] for id, chance in summary.suspects.items()]
    caption = "Items that are presumed negative, and likeliest to be hiding an event."
    return [Part("Top suspects", caption, [["id", "chance"], *rows], is_prose=True)] if rows else []
