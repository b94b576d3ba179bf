import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from streams import DAY, untidy

import belated
from belated import Hindsight
from belated.learners.hindsight import delays
from belated.learners.hindsight.casebook import Casebook


def auc(stream, rows, model=None, **options):
    score = belated.replay(model or Hindsight(), *stream, **options).score
    return roc_auc_score(np.isfinite(stream[2])[rows], score[rows])


def best_feature(stream, rows):
    return max(roc_auc_score(np.isfinite(stream[2])[rows], column[rows]) for column in stream[0].T)


def known_chances(n=30_000, seed=0):
    """A stream with exponential delays of mean 40 days, and each item's chance of ever having an event."""
    random = np.random.default_rng(seed)
    X, time = random.normal(size=(n, 4)), np.arange(n) * 3_600.0
    chance = expit(-2 + X[:, 0] - 0.5 * X[:, 1])
    return (X, time, np.where(random.random(n) < chance, time + random.exponential(40 * DAY, n), np.nan)), chance


def test_the_life_table_undoes_censoring():
    random = np.random.default_rng(0)
    age = random.uniform(0, 200, 50_000)
    delay = np.where(random.random(50_000) < 0.3, random.exponential(50, 50_000), np.inf)
    offsets = delays.fit_offsets(delays.age_steps(np.minimum(age, delay), 90), (delay < age) * 1.0, np.ones(50_000))
    ages = np.array([5, 30, 90, 150.0])
    found = expit(delays.offsets_at(offsets, delays.age_steps(ages, 90)))
    np.testing.assert_allclose(found, 0.3 * (1 - np.exp(-ages / 50)), rtol=0.05)


def test_the_casebook_is_bounded_unbiased_and_takes_a_late_event_in_place_of_its_item():
    book, random = Casebook(8, 2_000), np.random.default_rng(0)
    for start in range(0, 50_000, 500):
        late = np.arange(max(start - 5_000, 0), max(start - 4_500, 0), 100)
        items = np.r_[np.arange(start, start + 500), late]
        delay = np.r_[np.full(500, np.inf), np.ones(len(late))]
        book.add(np.array([items, items, delay]), np.repeat(items[:, None], 8, axis=1), 20_000, random)
    entries = book.entries()
    kept = entries.inclusion_probability > 0
    assert len(np.unique(entries.item[kept])) == kept.sum() == 2_000
    assert (book.values[kept, 0] == entries.item[kept]).all()
    assert np.count_nonzero(entries.delay[kept] == 1) == 450
    assert (1 / entries.inclusion_probability[kept]).sum() == pytest.approx(50_000, rel=0.08)


@pytest.mark.parametrize("horizon", [None, "20d"])
def test_a_score_is_the_chance_of_an_event_within_the_horizon(horizon):
    stream, chance = known_chances()
    truth = (chance * (1 - np.exp(-(20 if horizon else 90) / 40)))[10_000:]
    score = belated.replay(Hindsight(horizon=horizon), *stream).score[10_000:]
    assert np.mean([abs(score[rows].mean() - truth[rows].mean()) for rows in np.split(score.argsort(), 10)]) < 0.01


def test_it_learns_before_any_wait_has_ended():
    assert auc(belated.generate(3_000, median_delay="1d"), slice(1_000, None), wait="1000d") > 0.8


def test_it_ranks_when_no_event_comes_within_the_horizon():
    stream = belated.generate(20_000, delay="fixed", median_delay="200d")
    assert auc(stream, slice(7_000, None)) > 0.8


def test_doubt_is_the_chance_that_a_presumption_is_wrong():
    stream, chance = known_chances()
    result, still_to_come = belated.replay(Hindsight(), *stream), chance * np.exp(-15 / 40)
    presumed = ~(stream[2] <= stream[1] + 15 * DAY) & (stream[1] + 15 * DAY < stream[1][-1])
    assert (np.isfinite(result.doubt) == presumed).all()
    assert np.nanmean(abs(result.doubt - still_to_come / (1 - chance + still_to_come))[10_000:]) < 0.03
    assert (stream[2][result.suspects(100)] >= stream[1][-1]).mean() > 0.15


def test_reasons_name_the_causes_and_add_up_to_the_log_odds():
    (X, time, event_time), _ = known_chances(8_000)
    frame = pd.DataFrame(X, columns=["up", "down", "idle", "spare"])
    result = belated.replay(Hindsight(), frame, time, event_time, explain=True)
    assert (result.score == belated.replay(Hindsight(), frame, time, event_time).score).all()
    reasons = pd.DataFrame(result.reasons)[5_000:]
    assert reasons["up"].corr(frame["up"]) > 0.95 > -0.9 > reasons["down"].corr(frame["down"])
    assert reasons["idle"].std() < 0.3 * reasons["up"].std()
    # What is left is the level, which changes only at a refit.
    assert np.median(abs(np.diff(logit(result.score[5_000:]) - reasons.sum(axis=1)))) < 1e-12


def test_the_flag_follows_the_budget_or_the_costs_or_the_best_gmean():
    stream = belated.generate(20_000)
    for budget in (0.01, 0.3):
        assert belated.replay(Hindsight(budget=budget), *stream).flag[2_000:].mean() == pytest.approx(budget, rel=0.15)
    by_cost = belated.replay(Hindsight(miss_cost=4), *stream)
    assert (by_cost.flag == (by_cost.score > 0.2)).all()
    result, truth = belated.replay(Hindsight(), *stream), np.isfinite(stream.event_time)[2_000:]

    def gmean(flag):
        return np.sqrt(flag[2_000:][truth].mean() * (1 - flag[2_000:][~truth].mean()))

    assert gmean(result.flag) > max(gmean(result.score > cut) for cut in np.linspace(0.02, 0.3, 29)) - 0.01


def test_a_cold_start_leans_on_the_prior_and_soon_passes_any_feature():
    stream = belated.generate(1_500)
    assert auc(stream, slice(300, None)) > best_feature(stream, slice(300, None)) + 0.05
    silent = belated.replay(Hindsight(prior={"X1": 0.5}), stream.X, stream.time, np.full(1_500, np.nan))
    assert np.corrcoef(silent.score[100:], stream.X[100:, 1])[0, 1] > 0.9
    assert silent.flag[100:].mean() == pytest.approx(0.4, abs=0.15)


def test_a_drought_of_events_is_not_blamed_on_a_feature_that_grows_with_time():
    X, time, event_time = belated.generate(16_000, event_rate=0.2)
    unrecorded = (event_time > time[5_000]) & (event_time < time[10_000])
    score = belated.replay(
        Hindsight(), np.c_[X, np.arange(16_000)], time, np.where(unrecorded, np.nan, event_time)
    ).score
    # The level follows a drought down, so items are compared within short stretches.
    undisturbed = belated.replay(Hindsight(), X, time, event_time).score
    stretches = np.split(np.arange(2_000, 16_000), 14)
    has_event = np.isfinite(event_time)
    losses = [
        roc_auc_score(has_event[at], undisturbed[at]) - roc_auc_score(has_event[at], score[at]) for at in stretches
    ]
    assert np.mean(losses) < 0.02
    assert score[11_000:].mean() == pytest.approx(undisturbed[11_000:].mean(), rel=0.3)


def test_it_recovers_from_abrupt_drift():
    assert auc(belated.generate(24_000, drift="abrupt"), slice(16_000, None)) > 0.8


def test_it_learns_from_one_event_in_a_thousand():
    stream, rows = belated.generate(150_000, event_rate=0.001, gap="10m"), slice(50_000, None)
    assert auc(stream, rows) > max(0.82, best_feature(stream, rows) + 0.05)


def test_it_learns_when_far_more_items_wait_than_it_can_hold():
    assert auc(belated.generate(100_000, gap="30s"), slice(40_000, None), Hindsight(max_examples=2_048)) > 0.81


def test_it_finds_a_product_that_no_curve_can():
    random = np.random.default_rng(0)
    X, time = random.normal(size=(15_000, 8)), np.arange(15_000) * 3_600.0
    event_time = np.where(random.random(15_000) < expit(-2.5 + 2 * X[:, 0] * X[:, 1]), time + 5 * DAY, np.nan)
    assert auc((X, time, event_time), slice(8_000, None)) > 0.78


def test_gaps_heavy_tails_and_many_categories_need_no_preparation():
    random, n = np.random.default_rng(0), 20_000
    size, shop, gap = random.normal(size=n), random.integers(0, 500, n), random.random(n) < 0.2
    chance = expit(-3.5 + size + 1.5 * gap + 2 * (shop % 5 == 0))
    X = pd.DataFrame({"amount": np.exp(5 * size), "age": np.where(gap, np.nan, 1.0), "shop": shop, "ref": np.arange(n)})
    time = np.arange(n) * 3_600.0
    stream = X, time, np.where(random.random(n) < chance, time + random.exponential(10 * DAY, n), np.nan)
    best = roc_auc_score(np.isfinite(stream[2])[10_000:], chance[10_000:])
    assert auc(stream, slice(10_000, None), text=["shop", "ref"]) > best - 0.04


@pytest.mark.parametrize("wait", ["0s", "15d"])
def test_odd_clocks_give_sound_scores(wait):
    X, time, event_time = untidy(0)
    for times in ((time * 0, event_time * 0), (time, time), (time, event_time * 0 + time), (time, event_time * 1e6)):
        result = belated.replay(Hindsight(), X, *times, wait)
        assert ((result.score >= 0) & (result.score <= 1)).all()
        assert not ((result.doubt < 0) | (result.doubt > 1)).any()


@pytest.mark.parametrize("settings", [{"budget": 10}, {"budget": 0.1, "miss_cost": 2}, {"horizon": "0d"}, {"prior": 3}])
def test_bad_settings_are_named(settings):
    with pytest.raises(belated.InputError, match=next(iter(settings))):
        Hindsight(**settings)
