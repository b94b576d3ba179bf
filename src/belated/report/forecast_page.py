"""The page of `belated forecast --report`. The drawings hold dates and figures alone, and none of the user's text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from belated.data.durations import DAY, HOUR, MINUTE, describe_duration, describe_time
from belated.evaluation.forecasting import wording
from belated.evaluation.forecasting.forecast import Forecast
from belated.report import charts, forecasts
from belated.report.page import Page, Part

_UNITS = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1.0}
# An axis of ages is in the largest unit of which the horizon holds so many.
_LEAST_UNITS = 3
_MOST_BARS = 16


def forecast_page(forecast: Forecast, notes: Sequence[str], title: str, with_charts: bool = True) -> Page:
    """A forecast as a page: its verdicts and notes, its tables, and its charts."""
    caption = "An event counts if it comes within its item's horizon. An open item has neither ended nor passed that."
    (heading, rows), *other_tables = forecasts.tables(forecast).items()
    parts = [Part(heading, caption, rows)]
    if with_charts:
        parts += [*_vintage_curves(forecast), *_cohort_bars(forecast), *_delays(forecast), *_past_forecasts(forecast)]
    parts += [Part(heading, "", rows) for heading, rows in other_tables]
    if forecast.past:
        parts.append(
            Part("Backtest", "Each forecast used only what was known at its date.", forecasts.past_rows(forecast))
        )
    return Page(title, wording.verdicts(forecast), [*wording.notes(forecast), *notes], parts)


def _age_unit(horizon: float) -> tuple[str, float]:
    """The name and the length of the unit for an axis of ages."""
    for name, length in _UNITS.items():
        if horizon >= _LEAST_UNITS * length:
            return name, length
    return "seconds", 1.0


def _vintage_curves(forecast: Forecast) -> list[Part]:
    if not forecast.vintages:
        return []
    unit, length = _age_unit(forecast.horizon)

    def draw(axes: Any) -> None:
        for (label, ages, shares, reached), colour in zip(forecast.vintages, charts.COLOURS, strict=False):
            observed = np.r_[ages[ages < reached], reached]
            projected = np.r_[reached, ages[ages > reached]]
            axes.plot(observed / length, np.interp(observed, ages, shares), color=colour, linewidth=1.8, label=label)
            axes.plot(projected / length, np.interp(projected, ages, shares), color=colour, linestyle=(0, (2, 2)))
        axes.set(xlabel=f"age in {unit}", ylabel="items with an event", xlim=(0, forecast.horizon / length), ylim=0)
        axes.yaxis.set_major_formatter(charts.as_percent)

    caption = (
        "Each cohort's events by age. A line is dashed from the age of its youngest item on, where it is projected."
    )
    return [charts.chart("Vintage curves", caption, draw)]


def _cohort_bars(forecast: Forecast) -> list[Part]:
    if not forecast.vintages:
        return []
    cohorts = forecast.cohorts[-_MOST_BARS:]
    places = np.arange(len(cohorts))
    seen = np.array([each.seen for each in cohorts])

    def draw(axes: Any) -> None:
        colour = charts.COLOURS[0]
        axes.bar(places, seen, color=colour, label="seen")
        axes.bar(
            places, [each.to_come or 0 for each in cohorts], bottom=seen, color=colour, alpha=0.35, label="to come"
        )
        for place, cohort in enumerate(cohorts):
            if cohort.open and cohort.interval:
                axes.vlines(place, *np.add(cohort.seen, cohort.interval), color=charts.GREY)
        ticks = charts.ticked(len(cohorts))
        axes.set_xticks(places[ticks], [each.label for each in cohorts[ticks]])
        axes.set(xlabel=forecast.period, ylabel="events")

    return [charts.chart("Seen and to come", "The events of the latest cohorts. A line is the 90% interval.", draw)]


def _delays(forecast: Forecast) -> list[Part]:
    if len(forecast.delays) == 0:
        return []
    unit, length = _age_unit(forecast.horizon)
    median = describe_duration(np.quantile(forecast.delays, 0.5), digits=3)
    late = describe_duration(np.quantile(forecast.delays, 0.9), digits=3)

    def draw(axes: Any) -> None:
        edges = np.linspace(0, forecast.horizon / length, charts.DELAY_BARS + 1)
        axes.hist(forecast.delays / length, edges, color=charts.COLOURS[0], rwidth=0.88)
        axes.set(xlabel=f"delay in {unit}", ylabel="events")

    caption = f"Of the events seen, half came within {median} and 90% within {late}. Young items add only short delays."
    return [charts.chart("How late the news comes", caption, draw)]


def _past_forecasts(forecast: Forecast) -> list[Part]:
    if len(forecast.past) < 2:
        return []
    dates = np.array([each.date for each in forecast.past])

    def draw(axes: Any) -> None:
        charts.plot(axes, {"forecast": (dates, [each.forecast for each in forecast.past])}, "made at", "events to come")
        axes.plot(dates, [each.life_table for each in forecast.past], "--", color=charts.GREY, label="life table")
        axes.plot(dates, [each.actual for each in forecast.past], "o", color=charts.COLOURS[1], ms=4, label="came")
        if in_part := [each.date for each in forecast.past if not each.is_complete]:
            axes.axvspan(in_part[0], dates[-1], color=charts.GREY, alpha=0.15, linewidth=0, label="checked in part")
        ticks = dates[charts.ticked(len(dates))]
        is_long = dates[-1] - dates[0] > charts.MOST_DATE_TICKS * DAY
        labels = [
            describe_time(each).split()[0] if is_long else describe_time(each).replace(" ", "\n") for each in ticks
        ]
        axes.set_xticks(ticks, labels)
        axes.set_ylim(0)

    caption = "What was expected of the items that were open at each date, beside the events that came."
    return [charts.chart("Past forecasts", caption, draw)]
