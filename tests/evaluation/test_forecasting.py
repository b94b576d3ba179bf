"""The stages of a forecast, against hand-worked examples, a slow estimator and streams with known hazards."""

import numpy as np
import pytest
from scipy.stats import poisson

from belated.data.durations import DAY
from belated.data.features import Features
from belated.evaluation.extras import Extras
from belated.evaluation.forecasting.backtest import Backtest, Trial, backtest_dates
from belated.evaluation.forecasting.blend import Check, blend_weights
from belated.evaluation.forecasting.cohorts import cohorts_of, default_period
from belated.evaluation.forecasting.comparison import compare
from belated.evaluation.forecasting.forecast import forecast_history
from belated.evaluation.forecasting.intervals import Miss, Sums, drift_scales, intervals
from belated.evaluation.forecasting.life_table import LifeTable
from belated.evaluation.forecasting.methods import Methods
from belated.evaluation.forecasting.request import Request
from belated.evaluation.forecasting.snapshot import Portfolio
from belated.evaluation.groups import Segments
from belated.stream.endings import CLOSED, RETRACTED, settle
from belated.stream.history import History, Outcomes

HORIZON = 60 * DAY
NOW = 400 * DAY
# Each day, of the two kinds of event and of closing.
HAZARDS = np.array([0.004, 0.002, 0.02])


def history_of(time, ended, kind=0, names=(), **features):
    outcomes = Outcomes.of(np.asarray(ended, float), np.asarray(kind), names)
    features = Features.from_numbers(features or {"x": np.zeros(len(time))})
    return History(features, np.asarray(time, float), outcomes.event_time, outcomes)


def portfolio_of(history, horizon=HORIZON, score=None):
    return Portfolio(history.time, history.all_outcomes(), history.features, score, horizon)


def arrivals(n_items, seed=0):
    random = np.random.default_rng(seed)
    return random, np.sort(random.uniform(0, NOW, n_items))


def competing(n_items, seed=0):
    random, time = arrivals(n_items, seed)
    delays = random.exponential(DAY / HAZARDS, (n_items, 3))
    kind = np.array([0, 1, CLOSED])[delays.argmin(axis=1)]
    return history_of(time, time + delays.min(axis=1), kind, ("a", "b"), x=random.normal(size=n_items))


def true_incidence(days):
    """Of each kind, within so many days."""
    return np.outer(HAZARDS[:2] / HAZARDS.sum(), -np.expm1(-HAZARDS.sum() * days))


def slow_aalen_johansen(history, date, horizon):
    """The events of each kind to come, one ending at a time."""
    ended = history.outcomes.time
    has_ended = ended <= date
    followed = np.where(has_ended, ended, date) - history.time
    steps = []
    for age in sorted(set(followed[has_ended & (followed <= horizon)])):
        kinds = history.outcomes.kind[has_ended & (followed == age)]
        steps.append((age, np.array([sum(kinds == 0), sum(kinds == 1), len(kinds)]) / np.sum(followed >= age)))
    to_come = np.zeros(2)
    survival = np.ones(np.count_nonzero(~has_ended))
    for age, hazards in steps:
        is_ahead = followed[~has_ended] < age
        to_come += survival[is_ahead].sum() * hazards[:2]
        survival[is_ahead] *= 1 - hazards[2]
    return to_come


def to_come(history, date, horizon=HORIZON):
    return np.count_nonzero(
        (history.time <= date) & (history.event_time > date) & (history.event_time <= history.time + horizon)
    )


def test_a_life_table_by_hand():
    # At age 2, one of four has an event. At 3, one of three is closed. At 4, one of two has an event.
    history = history_of([0, 0, 0, 0, 9], [2, 3, 4, np.nan, np.nan], [0, CLOSED, 0, 0, 0])
    known = portfolio_of(history, horizon=5).at(10)
    assert known.open_rows.tolist() == [4]
    chances = LifeTable.fit(known).chances(np.array([1, 1, 2, 3, 4]), np.array([5, 3, 5, 5, 5]))
    assert chances == pytest.approx([1 / 2, 1 / 4, 1 / 3, 1 / 2, 0])
    assert Methods(known).chances(np.array([5.0]))[:, 0] == pytest.approx(1 / 2, abs=0.03)


def test_a_retracted_event_is_known_until_it_is_taken_back():
    history = history_of([0], [2])
    settle(history.outcomes.endings, np.array([0, 0]), np.array([4, 6]), np.array([RETRACTED, CLOSED]))
    known = [portfolio_of(history, horizon=9).at(date) for date in (1, 2, 4, 6)]
    assert [each.is_event[0] for each in known] == [False, True, False, False]
    assert [len(each.open_rows) for each in known] == [1, 0, 1, 0]


@pytest.mark.parametrize("tick", [1, DAY], ids=["seconds", "whole days"])
def test_the_incidence_of_competing_kinds_agrees_with_aalen_and_johansen(tick):
    ratios = []
    for seed in range(6):
        history = competing(8_000, seed)
        time = history.time // tick * tick
        history = history_of(time, history.outcomes.time // tick * tick, history.outcomes.kind, ("a", "b"))
        slow = slow_aalen_johansen(history, NOW, HORIZON)
        made = forecast_history(history, None, Request(NOW, HORIZON))
        assert made.life_table == pytest.approx(slow.sum())
        assert sum(made.total.kinds.values()) == pytest.approx(made.total.to_come)
        ratios.append(list(made.total.kinds.values()) / slow)
    # The blend leans on recent items, so on one stream it strays from the whole history's estimate by about 5%.
    assert np.mean(ratios, axis=0) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("within", [None, 10 * DAY])
def test_known_hazards_are_recovered_from_a_sample_of_the_items(within):
    history = competing(100_000)
    score = np.full(100_000, true_incidence(HORIZON / DAY).sum())
    known = portfolio_of(history, score=score).at(NOW)
    later_age = known.open_age_after(within or HORIZON)
    truth = true_incidence((later_age - known.open_age) / DAY).sum(axis=1)
    methods = Methods(known)
    chances = methods.chances(later_age)
    assert chances.sum(axis=1) == pytest.approx(truth.sum(), rel=0.08)
    assert (methods.shares_of_kinds(later_age, 2) @ chances[0]) == pytest.approx(truth, rel=0.08)


def test_a_fixed_delay_is_all_still_to_come_until_it_has_passed():
    random, time = arrivals(20_000)
    history = history_of(time, np.where(random.random(20_000) < 0.2, time.round() + 7 * DAY, np.nan))
    known = portfolio_of(history._replace(time=time.round())).at(NOW)
    chance = Methods(known).chances(known.open_age_after(HORIZON))[0]
    assert chance[known.open_age < 7 * DAY] == pytest.approx(0.2, abs=0.02)
    assert chance[known.open_age >= 7 * DAY] == pytest.approx(0)


def test_a_feature_that_sets_the_delay_is_found():
    random, time = arrivals(10_000)
    lead = random.choice([5, 50], 10_000)
    ended = np.where(random.random(10_000) < 0.2, time + lead * DAY * random.random(10_000), np.nan)
    known = portfolio_of(history_of(time, ended, noise=random.random(10_000), lead=lead)).at(NOW)
    methods = Methods(known)
    chance = methods.chances(known.open_age_after(HORIZON))[0]
    is_short = lead[known.open_rows] == 5
    assert methods.timing_feature == 1
    assert chance[is_short & (known.open_age > 10 * DAY)].max() < 0.01
    assert chance[~is_short & (known.open_age < 25 * DAY)].min() > 0.08


def test_a_riskier_mix_is_seen_before_its_events_come():
    random, time = arrivals(20_000)
    is_risky = random.random(20_000) < np.where(time > NOW - 20 * DAY, 0.9, 0.1)
    has_event = random.random(20_000) < np.where(is_risky, 0.4, 0.04)
    ended = np.where(has_event, time + random.uniform(30, 50, 20_000) * DAY, np.nan)
    history = history_of(time, ended, risky=is_risky)
    made = forecast_history(history, None, Request(NOW, HORIZON))
    actual = to_come(history, NOW)
    assert abs(made.total.to_come - actual) < 0.6 * abs(made.life_table - actual)


def test_a_rising_rate_is_followed_and_the_backtest_says_so():
    random, time = arrivals(30_000)
    has_event = random.random(30_000) < 0.02 * np.exp(3 * time / NOW)
    history = history_of(time, np.where(has_event, time + random.exponential(5 * DAY, 30_000), np.nan))
    made = forecast_history(history, None, Request(NOW, 20 * DAY))
    assert made.total.to_come == pytest.approx(to_come(history, NOW, 20 * DAY), rel=0.2)
    assert made.comparison.is_clear
    assert made.comparison.error < made.comparison.life_table_error / 2


def test_nothing_after_its_date_changes_a_forecast():
    history = competing(4_000)
    random = np.random.default_rng(1)
    score = random.uniform(0.1, 0.3, 4_000)
    date = 250 * DAY
    is_later = history.time > date
    ended = history.outcomes.time
    moved = np.maximum(history.time, date) + random.uniform(1, HORIZON, 4_000)
    x = np.where(is_later, 9.0, history.features.column("x"))
    kind = np.where(ended > date, 0, history.outcomes.kind)
    other = history_of(history.time, np.where(ended > date, moved, ended), kind, ("a", "b"), x=x)
    pairs = (history, score), (other, np.where(is_later, 0.9, score))
    first, second = (forecast_history(*pair, Request(date, HORIZON)).to_dict() for pair in pairs)
    assert first == second
    # Nor does it change the backtest's forecasts up to that date, or their weights.
    dates = backtest_dates(portfolio_of(history), HORIZON, NOW)
    first, second = (
        [
            (trial.forecast, trial.life_table)
            for trial in Backtest(portfolio_of(each, score=scores), HORIZON, NOW).run(dates).trials
            if trial.date <= date
        ]
        for each, scores in pairs
    )
    assert len(first) > 10
    assert first == second


def test_groups_add_up_and_the_order_of_the_rows_plays_no_part():
    history = competing(4_000)
    random = np.random.default_rng(2)
    segments = Segments("shop", [str(each) for each in range(30)], random.integers(30, size=4_000))
    extras = Extras(amount=np.full(4_000, 25.0), segments=segments)
    made = forecast_history(history, None, Request(NOW, HORIZON), extras)
    for groups in (made.cohorts, made.segments):
        for name in ("items", "open", "seen", "to_come"):
            assert sum(getattr(each, name) for each in groups) == pytest.approx(getattr(made.total, name))
    assert made.segments[-1].label == "(11 others)"
    assert made.total.amount.to_come == pytest.approx(25 * made.total.to_come)
    assert made.total.amount.interval == pytest.approx(25 * np.array(made.total.interval), abs=13)
    latest = made.cohorts[-1]
    assert made.vintages[-1].shares[-1] == pytest.approx((latest.seen + latest.to_come) / latest.items)
    rows = random.permutation(4_000)
    shuffled = forecast_history(history.select(rows), None, Request(NOW, HORIZON), extras.select(rows))
    assert shuffled.to_dict() == made.to_dict()


def test_the_method_that_missed_least_weighs_most():
    assert blend_weights([], 2).tolist() == [0.5, 0.5]
    assert blend_weights([Check(np.array([100.0, 150.0]), 102)] * 3, 2)[0] > 0.99


def counts(*expected):
    return Sums(np.array(expected, float), np.ones(len(expected)), np.full(len(expected), 1e6))


def test_with_no_drift_an_interval_is_poissons():
    expected = [0.01, 0.5, 4, 300]
    assert (
        intervals(counts(*expected), np.zeros(4), True).T.tolist() == np.array(poisson.interval(0.9, expected)).tolist()
    )


def test_each_groups_misses_set_its_own_width():
    misses = [Miss(counts(1e4, 1e4), 1e4 * np.array([1, np.exp(0.4 * sign)])) for sign in (1, -1) * 6]
    steady, erratic = drift_scales(misses)
    assert steady < 0.15
    assert erratic == pytest.approx(0.4, abs=0.03)
    assert intervals(counts(1e4), np.array([0.4]), True)[0] == pytest.approx(1e4 * np.exp([-0.658, 0.658]), rel=0.03)


def test_intervals_cover_a_steady_stream():
    covered = []
    for seed in range(20):
        history = competing(1_500, seed)
        low, high = forecast_history(history, None, Request(NOW, HORIZON)).total.interval
        covered.append(low <= to_come(history, NOW) <= high)
    assert np.mean(covered) >= 0.8


def test_a_lead_on_forecasts_of_the_same_events_is_no_win():
    trials = [Trial(day, 10, np.arange(10), np.ones(10), np.ones(10, bool), 20 + day % 3) for day in range(12)]
    assert compare(trials, window=2).is_clear
    assert compare(trials, window=10) == (0, pytest.approx(1.1), False)


@pytest.mark.parametrize(
    ("period", "labels"),
    [
        ("day", ["1969-12-31", "2024-03-31", "2024-04-01"]),
        ("week", ["1969-12-29", "2024-03-25", "2024-04-01"]),
        ("month", ["1969-12", "2024-03", "2024-04"]),
        ("quarter", ["1969-Q4", "2024-Q1", "2024-Q2"]),
        ("year", ["1969", "2024"]),
    ],
)
def test_cohorts_follow_the_calendar(period, labels):
    time = np.array(["1969-12-31T12", "2024-03-31T23:59:59", "2024-04-01"], "datetime64[s]").astype(float)
    assert cohorts_of(time, period).labels == labels


def test_the_default_period_suits_the_horizon():
    assert [default_period(days * DAY) for days in (1, 30, 90, 730, 9_000)] == [
        "day",
        "week",
        "month",
        "quarter",
        "year",
    ]
