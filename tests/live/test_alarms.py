from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

import belated
from belated.live.alarms import KINDS
from belated.live.alarms.windows import NIGHTS_OF_AN_ALARM, Layout

NIGHT = 400
START = 6_000
HOUR = 3_600.0


def payments(n=12_000):
    """Beside plain columns: an ever-new id, a rising number, runs of one value, runs of gaps and a rare yes."""
    random = np.random.default_rng(0)
    rows = np.arange(n)
    risk = random.normal(size=n)
    X = pd.DataFrame(
        {
            "risk": risk,
            "amount": random.lognormal(3, 1, n).round(2),
            "country": random.choice(["NL", "DE", "FR", "ES"], n),
            "session": [f"s{row}" for row in rows],
            "number": rows + 1.0,
            "campaign": [f"c{row // 900}" for row in rows],
            "survey": np.where(rows // 1_000 % 2, random.normal(size=n), np.nan),
            "is_staff": (random.random(n) < 0.002).astype(float),
        }
    )
    time = 1.7e9 + np.cumsum(random.exponential(HOUR, n))
    has_event = random.random(n) < 1 / (1 + np.exp(2.5 - 2 * risk))
    return X, time, np.where(has_event, time + random.exponential(24 * HOUR, n), np.nan)


X, TIME, EVENT_TIME = payments()


def feed(monitor, start, stop, X=X, time=TIME, event_time=EVENT_TIME):
    """Some items, and the events dated up to the last of them. Gives their alarms as (kind, column)."""
    told = np.flatnonzero((event_time > monitor.clock) & (event_time <= time[stop - 1]))
    monitor.observe_many(range(start, stop), X[start:stop], time[start:stop], events=(told, event_time[told]))
    alarms = monitor.alarms(stop - start)
    assert all(alarm.kind in KINDS and repr(alarm.column) in f"None {alarm.message}" for alarm in alarms)
    return {(alarm.kind, alarm.column) for alarm in alarms}


def fresh(**terms):
    return belated.Monitor(belated.Hindsight(horizon="6d", **terms), wait="3d")


def broken(column, change, start=START):
    return X.assign(**{column: pd.concat([X[column][:start], change(X[column][start:])])})


@pytest.fixture(scope="module")
def trained():
    monitor = fresh(budget=0.1)
    feed(monitor, 0, START)
    return monitor


@pytest.fixture
def monitor(trained):
    return deepcopy(trained)


def test_a_sound_feed_raises_no_alarm_from_its_first_night():
    monitor = fresh()
    assert monitor.alarms() == []
    assert [feed(monitor, start, start + NIGHT) for start in range(0, 8_000, NIGHT)] == [set()] * 20


@pytest.mark.parametrize(
    ("kind", "column", "change"),
    [
        ("missing", "amount", lambda values: values * np.nan),
        ("missing", "amount", lambda values: values.where(values.index % 2 == 0)),
        ("missing", "country", lambda values: values.map(lambda _: None)),
        ("constant", "amount", lambda values: values * 0),
        ("constant", "country", lambda values: values.map(lambda _: "NL")),
        ("constant", "is_staff", lambda values: values * 0 + 1),
        ("rescaled", "amount", lambda values: values * 100),
        ("rescaled", "amount", lambda values: values * 0.01),
        ("rescaled", "risk", lambda values: values * 1_000),
        ("new_categories", "country", lambda values: "country " + values),
    ],
)
def test_a_broken_column_is_named_in_its_first_night(monitor, kind, column, change):
    alarms = feed(monitor, START, START + NIGHT, broken(column, change))
    assert {alarm for alarm in alarms if alarm[1]} == {(kind, column)}


@pytest.mark.parametrize(("start", "size"), [(400, 400), (400, 3_000), (3_000, 20), (6_000, 2_500)])
def test_nights_of_any_size_after_any_history(start, size):
    monitor = fresh()
    feed(monitor, 0, start)
    gone = broken("amount", lambda values: values * np.nan, start)
    assert ("missing", "amount") in feed(monitor, start, start + size, gone)
    assert monitor.alarms(0) == []


def test_a_first_history_is_judged_by_its_end():
    assert ("rescaled", "amount") in feed(fresh(), 0, START + NIGHT, broken("amount", lambda values: values * 100))


def test_a_lasting_break_keeps_its_alarm_and_then_becomes_the_norm(monitor):
    cents = broken("amount", lambda values: values * 100)
    starts = range(START, START + (NIGHTS_OF_AN_ALARM + 1) * NIGHT, NIGHT)
    raised = [("rescaled", "amount") in feed(monitor, start, start + NIGHT, cents) for start in starts]
    assert raised == [True] * NIGHTS_OF_AN_ALARM + [False]


def test_a_mended_feed_is_quiet_at_once(monitor):
    assert feed(monitor, START, START + NIGHT, broken("amount", lambda values: values * 100))
    assert feed(monitor, START + NIGHT, START + 2 * NIGHT) == set()


@pytest.mark.parametrize(("factor", "word"), [(0.1, "jumped"), (10, "dropped")])
def test_volume(monitor, factor, word):
    time = np.r_[TIME[:START], TIME[START - 1] + (TIME[START:] - TIME[START - 1]) * factor]
    assert ("volume", None) in feed(monitor, START, START + NIGHT, time=time, event_time=time + EVENT_TIME - TIME)
    assert word in monitor.alarms()[0].message


def test_a_jump_in_the_flag_rate_shows_through_a_budget(monitor):
    """The night's items are risky, and keep their events. Without those, the model would learn to score them low."""
    risky = np.flatnonzero(X["risk"] > 1.3)[:NIGHT]
    delays = EVENT_TIME - TIME
    event_time = TIME[: START + NIGHT] + np.r_[delays[:START], delays[risky]]
    flood = X[: START + NIGHT].assign(risk=np.r_[X["risk"][:START], X["risk"][risky]])
    assert ("flag_rate", None) in feed(monitor, START, START + NIGHT, flood, event_time=event_time)
    assert monitor.items()["flag"][-NIGHT:].mean() < 0.25


@pytest.mark.parametrize("budget", [0.005, 0.6])
def test_a_new_budget_is_no_change_in_the_flag_rate(monitor, budget):
    for start in range(START, START + 6 * NIGHT, NIGHT):
        changed = deepcopy(monitor)
        changed.set_terms(budget=budget)
        assert feed(changed, start, start + NIGHT) == set()
        feed(monitor, start, start + NIGHT)


def test_renamed_categories_are_a_flood_though_one_of_them_was_nearly_all():
    countries = np.where(np.arange(len(X)) % 700 < 250, "FR", "NL").astype(object)
    countries[::100] = "NL"
    countries[2_000:] += " (new)"
    monitor = fresh()
    feed(monitor, 0, 2_000, X.assign(country=countries))
    assert ("new_categories", "country") in feed(monitor, 2_000, 2_000 + NIGHT, X.assign(country=countries))


def test_events_that_stop_and_come_again(monitor):
    withheld = np.where(TIME[START - 1] >= EVENT_TIME, EVENT_TIME, np.nan)
    assert ("events_stopped", None) in feed(monitor, START, START + NIGHT, event_time=withheld)
    late = np.flatnonzero(np.isnan(withheld) & (monitor.clock >= EVENT_TIME))
    monitor.report_many(late, EVENT_TIME[late])
    assert monitor.alarms(0) == []


def test_events_that_stop_for_new_items_alone(monitor):
    withheld = np.r_[EVENT_TIME[:START], np.full(len(X) - START, np.nan)]
    feed(monitor, START, START + NIGHT, event_time=withheld)
    monitor.report(0, at=monitor.clock)
    assert any("no item after" in alarm.message for alarm in monitor.alarms(0))


def test_events_that_come_in_monthly_batches_have_not_stopped():
    month = 30 * 24 * HOUR
    monitor = fresh()
    batched = np.ceil(EVENT_TIME / month) * month
    nights = [feed(monitor, start, start + 1_000, event_time=batched) for start in range(0, len(X), 1_000)]
    assert not any(("events_stopped", None) in alarms for alarms in nights)


def test_a_model_whose_feature_loses_its_meaning_has_decayed(monitor):
    shuffled = broken("risk", lambda values: values.sample(frac=1, random_state=0).set_axis(values.index))
    assert feed(monitor, START, START + 600, shuffled) == {("decay", None)}


def test_a_model_that_ranks_below_its_baseline(monitor):
    given = monitor._guarded.run.given
    given["score"][START - 1_000 : START] *= -1
    assert "behind_baseline" in [alarm.kind for alarm in monitor.alarms()]


def test_a_model_that_has_always_been_behind_has_not_fallen(monitor):
    monitor._guarded.run.given["score"] *= -1
    assert "behind_baseline" not in [alarm.kind for alarm in monitor.alarms()]
    assert "loses to the baseline" in monitor.summary().verdict[0]


def test_one_more_category_is_no_flood(monitor):
    grown = broken("country", lambda values: values.replace({"NL": "BE", "DE": "BE"}))
    assert feed(monitor, START, START + NIGHT, grown) == set()


def test_luck_on_a_stream_without_signal_is_no_fall():
    monitor = fresh()
    noise = X.assign(risk=X.risk[::-1].to_numpy())
    kinds = {kind for start in range(0, 8_000, NIGHT) for kind, _ in feed(monitor, start, start + NIGHT, noise)}
    assert not kinds & {"behind_baseline", "decay"}


@pytest.mark.parametrize("latest", [1, 400, 100_000, 1_000_000])
@pytest.mark.parametrize("n_features", [5, 4_000])
def test_the_windows_of_a_million_items_are_bounded(latest, n_features):
    rows = Layout.of(1_000_000, latest, n_features).rows
    assert rows.size <= 25_000
    assert rows.min() >= 0
    assert rows[-1, -1] == 999_999


@pytest.mark.parametrize("latest", [-1, 1.5, "all"])
def test_a_bad_count_is_refused(trained, latest):
    with pytest.raises(belated.InputError, match="latest"):
        trained.alarms(latest)
