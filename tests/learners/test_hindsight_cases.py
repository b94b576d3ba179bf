"""Streams that are hard for Hindsight, and its promises once the sharp member has started."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from streams import DAY

import belated
from belated import Hindsight, Monitor
from belated.stream import engine


def payments(n=9_000):
    """Events follow the amount, and a terminal that is compromised for 20 days at a time."""
    random = np.random.default_rng(0)
    time = 1.7e9 + np.arange(n) * 1_800.0
    terminal = random.integers(40, size=n)
    is_compromised = terminal == (time // (20 * DAY) * 7) % 40
    amount = np.round(random.lognormal(3, 1, n), 2)
    has_event = random.random(n) < expit(-3 + 0.7 * (np.log(amount) - 3) + 5 * is_compromised)
    X = pd.DataFrame({"amount": amount, "terminal": [f"t{each}" for each in terminal]})
    return X, time, np.where(has_event, time + np.ceil(random.exponential(DAY, n)), np.nan), is_compromised


def test_a_compromised_terminal_is_found_by_its_history():
    *stream, is_compromised = payments(16_000)
    score = belated.replay(Hindsight(horizon="7d"), *stream).score
    assert roc_auc_score(is_compromised[8_000:], score[8_000:]) > 0.85


def test_a_score_uses_no_later_item_or_event():
    X, time, event_time, _ = payments()
    whole = belated.replay(Hindsight(horizon="7d"), X, time, event_time)
    known = np.where(event_time < time[6_999], event_time, np.nan)
    early = belated.replay(Hindsight(horizon="7d"), X[:7_000], time[:7_000], known[:7_000])
    np.testing.assert_array_equal(early.score, whole.score[:7_000])


def test_a_live_run_equals_its_replay_through_saves_and_previews(tmp_path):
    X, time, event_time, _ = payments()
    model = Hindsight(horizon="7d", budget=0.1)
    replayed = belated.replay(model, X, time, event_time, wait="2d")
    monitor = Monitor(model, wait="2d")
    for rows in np.split(np.arange(8_400), [700, 4_096, 4_500, 6_001]):
        scores = monitor.observe_many(rows, X.iloc[rows], time[rows], event_time[rows])
        np.testing.assert_array_equal(scores.score, replayed.score[rows])
        np.testing.assert_array_equal(scores.flag, replayed.flag[rows])
        monitor.save(tmp_path / "state")
        monitor = Monitor.load(tmp_path / "state")
    monitor = pickle.loads(pickle.dumps(monitor))
    for row, features in enumerate(X[8_400:].to_dict("records"), start=8_400):
        preview = monitor.score(features, at=time[row])
        assert preview == monitor.observe(row, features, at=time[row]) == (replayed.score[row], replayed.flag[row])
        if np.isfinite(event_time[row]):
            monitor.report(row, at=event_time[row])


def test_reasons_account_for_the_gap_between_two_scores():
    X, time, event_time, _ = payments()
    monitor = Monitor(Hindsight(horizon="7d"))
    monitor.observe_many(np.arange(len(X)), X, time, event_time)
    items = [{"amount": 5.0, "terminal": "t1"}, {"amount": 400.0, "terminal": "t2"}]
    low, high = (logit(monitor.score(item).score) - sum(monitor.explain(item).values()) for item in items)
    assert low == pytest.approx(high, abs=1e-6)


def test_explanations_say_a_history_in_words(cli, write, tmp_path):
    X, time, event_time, _ = payments()
    path = write(X.assign(time=time, event_time=event_time).to_csv(index=False))
    cli("evaluate", path, "--horizon", "7d", "--explain", "--predictions", tmp_path / "scores.csv")
    cells = pd.read_csv(tmp_path / "scores.csv").astype(str).stack()
    assert cells.str.contains(r"terminal t\d+: about \d+ events in the last").any()


@pytest.mark.parametrize("n_items", [12_000, 30_000])
def test_when_events_stop_the_scores_follow_within_two_horizons(n_items):
    X, time, event_time = belated.generate(n_items, event_rate=0.12)
    stop = time[-1] - 200 * DAY
    score = belated.replay(Hindsight(horizon="90d"), X, time, np.where(event_time < stop, event_time, np.nan)).score
    assert score[time < stop][-1_000:].mean() > 0.07
    assert score[time > stop + 180 * DAY].mean() < 0.005


def test_scores_are_near_zero_if_no_event_ever_comes_within_the_horizon():
    X, time, event_time = belated.generate(20_000, event_rate=0.2)
    score = belated.replay(Hindsight(horizon="90d"), X, time, event_time + 120 * DAY).score
    assert score[10_000:].mean() < 0.005  # a fifth of the items have one later


def test_the_default_memory_keeps_every_open_item(monkeypatch):
    monkeypatch.setattr(engine, "DEFAULT_MEMORY", 500)
    stream = belated.generate(12_000)
    usual = belated.replay(Hindsight(horizon="90d"), *stream, wait="1d").score
    forgetful = belated.replay(Hindsight(horizon="90d"), *stream, wait="1d", memory=500).score
    rate = np.mean((stream.event_time - stream.time)[6_000:] <= 90 * DAY)
    assert usual[6_000:].mean() == pytest.approx(rate, rel=0.12)
    assert forgetful[6_000:].mean() < 0.8 * rate


def test_a_change_of_unit_never_takes_more_than_twice_the_budget():
    X, time, event_time, _ = payments()
    X.loc[6_000:, "amount"] *= 100
    flag = belated.replay(Hindsight(horizon="7d", budget=0.1), X, time, event_time).flag
    assert 60 < np.convolve(flag, np.ones(500), "valid").max() <= 100


def test_the_wait_plays_no_part_in_a_score():
    *stream, _ = payments()
    short, long = (belated.replay(Hindsight(horizon="7d"), *stream, wait=wait).score for wait in ("1d", "90d"))
    np.testing.assert_array_equal(short, long)


def test_scores_are_calibrated_where_every_item_has_its_event_in_the_end():
    random = np.random.default_rng(0)
    time = 1.6e9 + np.arange(3_000) * 5 * 86_400.0
    frailty = random.normal(size=len(time))
    delay = random.weibull(3, len(time)) * np.exp(-0.2 * frailty) * 1_000 * 86_400
    score = belated.replay(belated.Hindsight(horizon="365d"), frailty[:, None], time, time + delay).score
    assert score[1_500:].mean() == pytest.approx(np.mean(delay <= 365 * 86_400), rel=0.3)


def test_a_thousand_text_features_are_not_too_many():
    X = np.random.default_rng(0).choice(list("abc"), (3, 1_200))
    score = belated.replay(belated.Hindsight(), X, 1.6e9 + np.arange(3), [np.nan] * 3).score
    assert np.isfinite(score).all()
