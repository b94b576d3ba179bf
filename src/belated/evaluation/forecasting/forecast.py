"""A forecast from start to end: the backtest, the blend at the present date, and the figures for each group."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from belated.evaluation.extras import NO_EXTRAS, Extras
from belated.evaluation.forecasting.backtest import Backtest, Trial, backtest_dates
from belated.evaluation.forecasting.cohorts import cohorts_of, default_period
from belated.evaluation.forecasting.comparison import Comparison, compare
from belated.evaluation.forecasting.life_table import LifeTable
from belated.evaluation.forecasting.methods import Methods
from belated.evaluation.forecasting.outlooks import Chances, Outlook
from belated.evaluation.forecasting.request import Request
from belated.evaluation.forecasting.snapshot import Portfolio, Snapshot
from belated.evaluation.forecasting.vintages import Vintage, vintages
from belated.evaluation.groups import Segments
from belated.stream.history import History, time_order

# Fewer past forecasts than this say too little about the size of a miss.
LEAST_TRIALS = 5
_MOST_SEGMENTS = 20


class PastForecast(NamedTuple):
    """The events expected between two dates, by the forecast and by the plain life table, and those that came."""

    date: float
    until: float
    forecast: float
    life_table: float
    actual: int
    is_complete: bool


@dataclass(frozen=True)
class Forecast:
    """The events still to come among the items that are open at `as_of`. Times and durations are in seconds.

    It is the `forecast` of what `belated.forecast` returns.

    Attributes:
        within: If it is given, only the events of so long after `as_of` are counted.
        period: What makes a cohort, such as "month".
        by: The name of the column that the segments are of.
        total, cohorts, segments: The events seen and to come: among all items, in each cohort, and in each segment.
        life_table: The total to come by the plain life table.
        past: The backtest's forecasts. With too few, `comparison` is None and so are the intervals.
        weights: By method, its share in the blend.
        timing_feature: The feature by which delays were told apart, if any.
        oldest_age: Of the items. Nothing is known of events that take longer.
        vintages: Some cohorts' curves of events by age, for the chart.
        delays: Of the events seen.

    >>> import belated, pandas
    >>> X, time, event_time = belated.generate(3_000)
    >>> frame = pandas.DataFrame(X).assign(time=time, event_time=event_time)
    >>> forecast = belated.forecast(frame, as_of=time[-1], period="quarter").forecast
    >>> [cohort.label for cohort in forecast.cohorts]
    ['2020-Q1', '2020-Q2']
    >>> forecast.total.items
    3000
    """

    as_of: float
    horizon: float
    within: float | None
    period: str
    by: str | None
    total: Outlook
    cohorts: list[Outlook]
    segments: list[Outlook]
    life_table: float | None
    past: list[PastForecast]
    comparison: Comparison | None
    weights: dict[str, float]
    timing_feature: str | None
    oldest_age: float
    vintages: list[Vintage]
    delays: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        """The document of `belated forecast --json`."""
        from belated.evaluation.forecasting.document import as_document

        return as_document(self)


def forecast_history(
    history: History,
    score: np.ndarray | None,
    request: Request,
    extras: Extras = NO_EXTRAS,
) -> Forecast:
    """Forecast from a history in any order. Whatever it holds from after the request's date is ignored.

    Args:
        score: Each item's calibrated chance of an event within the horizon, as it was given on arrival.
    """
    rows = request.arrived(history, time_order(history.time))
    history = history.select(rows)
    extras = extras.select(rows)
    score = None if score is None else score[rows]
    portfolio = Portfolio(history.time, history.all_outcomes(), history.features, score, request.horizon)
    known = portfolio.at(request.as_of)
    oldest_age = float(known.age[0])
    cohorts = cohorts_of(history.time, request.period or default_period(request.horizon))
    backtest = Backtest(portfolio, request.window, request.as_of)
    backtest.run(backtest_dates(portfolio, request.window, request.as_of))
    # Until a whole window has passed, no miss can show the events that come late in it.
    is_tested = len(backtest.trials) >= LEAST_TRIALS and oldest_age >= request.window
    blend = _blend(known, backtest, request, cohorts, history.kinds)
    chances = Chances(known, blend.chance, blend.by_kind, backtest.trials if is_tested else [])
    everything = Segments("", ["total"], np.zeros(len(history.time), np.intp))
    segments = extras.segments and _largest(extras.segments, known)
    return Forecast(
        as_of=request.as_of,
        horizon=request.horizon,
        within=request.within,
        period=cohorts.name,
        by=segments.name if segments else None,
        total=chances.outlooks(everything, extras.amount)[0],
        cohorts=chances.outlooks(cohorts, extras.amount),
        segments=chances.outlooks(segments, extras.amount) if segments else [],
        life_table=blend.life_table,
        past=[_past_forecast(trial, request.window) for trial in backtest.trials],
        comparison=compare(backtest.trials, request.window) if is_tested else None,
        weights=blend.weights,
        timing_feature=blend.timing_feature,
        oldest_age=oldest_age,
        vintages=blend.vintages,
        delays=known.followed[known.is_event],
    )


class _Blend(NamedTuple):
    """What the methods say together at the present date."""

    chance: np.ndarray | None
    by_kind: dict[str, np.ndarray]
    life_table: float | None
    weights: dict[str, float]
    timing_feature: str | None
    vintages: list[Vintage]


def _blend(known: Snapshot, backtest: Backtest, request: Request, cohorts: Segments, kinds: tuple[str, ...]) -> _Blend:
    if not known.is_event.any():
        return _Blend(None, {}, None, {}, None, [])
    methods = Methods(known)
    weights = backtest.weights_at(request.as_of, len(methods.projections))
    later_age = known.open_age_after(request.window)
    chance = weights @ methods.chances(later_age)
    by_kind = {}
    if len(kinds) > 1:
        by_kind = dict(zip(kinds, chance * methods.shares_of_kinds(later_age, len(kinds)), strict=True))
    return _Blend(
        chance=chance,
        by_kind=by_kind,
        life_table=float(LifeTable.fit(known).chances(known.open_age, later_age).sum()),
        weights=dict(zip(methods.projections, weights.tolist(), strict=True)),
        timing_feature=None if methods.timing_feature is None else known.features.spec.names[methods.timing_feature],
        vintages=vintages(known, cohorts, methods, weights),
    )


def _past_forecast(trial: Trial, window: float) -> PastForecast:
    until = trial.date + trial.lead
    return PastForecast(trial.date, until, trial.forecast, trial.life_table, trial.actual, trial.lead == window)


def _largest(segments: Segments, known: Snapshot) -> Segments:
    """The segments with most open items, in the order of their labels, and then all the others as one."""
    items = np.bincount(segments.places, minlength=len(segments.labels))
    if np.count_nonzero(items) <= _MOST_SEGMENTS:
        return segments
    open_items = np.bincount(segments.places[known.open_rows], minlength=len(items))
    shown = np.sort(np.lexsort((-items, -open_items))[: _MOST_SEGMENTS - 1])
    places = np.full(len(items), len(shown))
    places[shown] = np.arange(len(shown))
    others = f"({np.count_nonzero(items) - len(shown):,} others)"
    return Segments(segments.name, [*(segments.labels[each] for each in shown), others], places[segments.places])
