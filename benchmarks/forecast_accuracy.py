"""Forecasts beside a Kaplan-Meier table on streams from ten fields: error, coverage, and cost against `evaluate`.

The judged items are the last 70% of a stream, where their horizon has ended. At ten dates, evenly spaced over the
last 70% of those, the events still to come among the open items are forecast. A stream's error is the sum of the
absolute misses over the sum of the true counts. A date with no interval counts as not covered.
"""

import json
import sys

import numpy as np
import pandas as pd
from common import arguments, cost, report

import belated
from belated.evaluation.extras import NO_WISHES
from belated.evaluation.forecasting.cohorts import cohorts_of
from belated.evaluation.forecasting.forecast import forecast_history
from belated.evaluation.forecasting.request import Request
from belated.evaluation.study import Asked
from belated.experiments.evaluate import read_study
from belated.stream.replay import replay_history

POSITIVE = {"hotel": "Canceled", "flights": "late", "lendingclub": "Charged Off", "uslapse": "surrender"}
N_DATES = 10


def protocol_dates(time, horizon, end, spacing):
    time = np.sort(time)
    judged = time[(time + horizon <= end) & (np.arange(len(time)) >= 0.3 * len(time))]
    if spacing == "items":
        return judged[(np.linspace(0.3, 1, N_DATES) * (len(judged) - 1)).astype(int)]
    return np.linspace(judged[int(0.3 * (len(judged) - 1))], judged[-1], N_DATES)


def kaplan_meier(time, event_time, horizon, date):
    """The events to come by one table of all the items so far, which knows of no closings."""
    has_event = (event_time <= date)[time <= date]
    followed = (np.fmin(event_time, date) - time)[time <= date]
    delays, events = np.unique(followed[has_event], return_counts=True)
    at_risk = len(followed) - np.searchsorted(np.sort(followed), delays)
    survival = np.r_[1, np.cumprod(1 - events / at_risk)]
    ages = followed[~has_event & (followed < horizon)]
    now, at_horizon = (survival[np.searchsorted(delays, age, "right")] for age in (ages, horizon))
    return np.sum(1 - at_horizon / now)


def covers(outlook, actual):
    return outlook.interval is not None and outlook.interval[0] <= actual <= outlook.interval[1]


def measure(path, facts, spacing, **reading):
    """One replay serves every date, since a score depends on nothing later than its item."""
    study = read_study(path, Asked(facts["wait"], facts["horizon"]), NO_WISHES, reading)
    history = study.finish()[0].history
    wait, horizon, _ = study.durations
    score = replay_history(belated.Hindsight(horizon=horizon), history, wait, threads=1).score
    time = history.time
    dates = []
    cohorts_covered = []
    for date in protocol_dates(time, horizon, pd.Timestamp(facts["as_of"]).timestamp(), spacing):
        made = forecast_history(history, score, Request(date, horizon))
        is_to_come = ((history.event_time > date) & (history.event_time <= time + horizon))[time <= date]
        by_cohort = np.bincount(cohorts_of(time[time <= date], made.period).places, is_to_come)
        cohorts_covered += [covers(*pair) for pair in zip(made.cohorts, by_cohort, strict=True) if pair[0].open]
        actual = is_to_come.sum()
        plain = kaplan_meier(time, history.event_time, horizon, date)
        misses = abs(plain - actual), abs((made.total.to_come or 0) - actual)
        dates.append([actual, *misses, covers(made.total, actual), made.total.interval is None])
    actual, plain_miss, miss, covered, no_interval = np.sum(dates, axis=0)
    return [plain_miss / actual, miss / actual, covered / N_DATES, no_interval / N_DATES, np.mean(cohorts_covered)]


def cost_ratio(path, facts):
    """Of the two commands' CPU time."""
    options = [str(path), "--wait", facts["wait"], "--horizon", facts["horizon"], "--as-of", facts["as_of"]]
    forecast = cost(sys.executable, "-m", "belated", "forecast", *options)
    evaluate = cost(sys.executable, "-m", "belated", "evaluate", *options)
    return forecast.cpu / evaluate.cpu


def show(header, rows):
    if rows:
        rows = rows | {"mean": np.mean(list(rows.values()), axis=0)}
        report(header, [[name, *(f"{value:.3f}" for value in row)] for name, row in rows.items()])


def main():
    given = arguments(__doc__, folder="late", spacing="time", cost=1)
    folder = given.data / given.folder
    plain, with_outcomes, costs = {}, {}, {}
    for name, facts in json.loads((folder / "sets.json").read_text()).items():
        path = folder / f"{name}.csv.gz"
        plain[name] = measure(path, facts, given.spacing)
        if (events := folder / f"{name}.outcomes.csv.gz").exists():
            positive = facts.get("positive") or POSITIVE[name]
            items = pd.read_csv(path, low_memory=False).drop(columns="event_time")
            _, error, covered, *_ = measure(items, facts, given.spacing, events=events, positive=positive)
            with_outcomes[name] = [plain[name][1], error, covered]
        if given.cost:
            costs[name] = [cost_ratio(path, facts)]
    show(["stream", "error: Kaplan-Meier", "forecast", "covered", "no interval", "cohorts covered"], plain)
    show(["stream", "error: events alone", "with outcomes", "covered"], with_outcomes)
    show(["stream", "CPU time over evaluate's"], costs)


if __name__ == "__main__":
    main()
