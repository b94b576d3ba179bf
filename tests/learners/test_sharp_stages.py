"""Each stage of Hindsight's sharp member, and the histories, against a plain version."""

import itertools
import math

import numba
import numpy as np
import pytest
from scipy.special import expit

from belated.boosting import binning, growing
from belated.boosting.binning import N_BINS
from belated.data.features import FeatureSpec
from belated.features.histories import STEP, Histories, take_turn
from belated.features.step import POSITIVE, SCORE, plain_turns
from belated.features.terms import LATEST, LONG, RECENT, SPANS, OfAmount, OfValue
from belated.learners.hindsight.sharp import cure, exposure, timing
from belated.learners.hindsight.sharp.additive import Additive
from belated.learners.hindsight.sharp.sample import MEMO, Sample

compiled_take_turn = numba.njit(take_turn)


def take(histories, turns, features):
    """The figures behind each turn's histories."""
    tables = histories.with_room(len(turns), len(features))
    figures = np.empty((len(turns), histories.width))
    for turn, figure in zip(plain_turns(turns), figures, strict=True):
        compiled_take_turn(tables, turn, features[turn["item"]], tables.notes[turn["item"]], figure)
    return figures


def test_histories_equal_a_loop_over_the_past():
    random = np.random.default_rng(0)
    horizon = 50.0
    shops = random.integers(5, size=256).astype(float) + 100
    amounts = random.lognormal(size=256)
    arrivals = [(item, SCORE, float(item // 4 * 4)) for item in range(120)]
    events = [(item, POSITIVE, item + random.uniform(0.1, 30)) for item in range(0, 85, 3)]
    turns = sorted(arrivals + events, key=lambda turn: turn[2])
    histories = Histories(FeatureSpec(("shop", "amount"), (True, False)), horizon)
    figures = take(histories, turns, np.c_[shops, amounts])
    for index, (item, role, now) in enumerate(turns):
        if role != SCORE:
            continue
        past = [turn for turn in turns[:index] if shops[turn[0]] == shops[item]]
        counts = [
            (OfValue.ODDS_RATIO, POSITIVE, LONG),
            (OfValue.RECENT_EVENTS, POSITIVE, RECENT),
            (OfValue.LATEST_EVENTS, POSITIVE, LATEST),
            (OfValue.FAMILIARITY, SCORE, LONG),
        ]
        for place, counted, span in counts:
            faded = [math.exp((time - now) / horizon / SPANS[span]) for _, role, time in past if role == counted]
            assert figures[index, place] == pytest.approx(sum(faded))
        for place, counted in ((OfValue.SINCE_ITEM, SCORE), (OfValue.SINCE_EVENT, POSITIVE)):
            last = max((time for _, role, time in past if role == counted), default=-math.inf)
            assert figures[index, place] == pytest.approx(now - last)
        assert figures[index, OfValue.AT_ONCE] == sum((role, time) == (SCORE, now) for _, role, time in past)
        if earlier := [math.asinh(amounts[other]) for other, role, _ in past if role == SCORE]:
            assert figures[index, len(OfValue)] == pytest.approx(np.mean(earlier))
            lately = 0.0
            for count, amount in enumerate([*earlier, math.asinh(amounts[item])], 1):
                lately += (amount - lately) / min(count, 3)
            assert figures[index, len(OfValue) + OfAmount.LATELY] == pytest.approx(lately)


def test_young_items_are_no_negatives_in_an_odds_ratio():
    horizon = 100.0
    # Neither shop has had an event. One's 40 items came long ago, and the other's just now.
    shops = np.repeat([1.0, 2.0, 3.0, 2.0, 3.0, 0.0], [20, 40, 40, 1, 1, 26])
    turns = [(item, SCORE, 0.0) for item in range(60)]
    turns += [(item, POSITIVE, 1.0) for item in range(20)]
    turns += [(item, SCORE, 3 * horizon) for item in range(60, 102)]
    histories = Histories(FeatureSpec(("shop",), (True,)), horizon)
    take(histories, turns, shops[:, None])
    of_old_shop, of_new_shop = histories.notes[100:102, OfValue.ODDS_RATIO] * STEP
    assert of_old_shop < -1
    assert of_new_shop == 0


def test_the_cumulative_hazard_undoes_censoring():
    random = np.random.default_rng(0)
    age = random.uniform(0, 2, 200_000)
    delay = random.exponential(4, 200_000)
    knots, hazard = exposure.cumulative_hazard(
        age, np.where(delay < np.minimum(age, 1), delay, np.inf), np.ones(200_000)
    )
    np.testing.assert_allclose(hazard[4:], knots[4:] / 4, rtol=0.05)


def test_derivatives_equal_finite_differences():
    random = np.random.default_rng(0)
    margins = random.normal(size=8)
    shown = random.uniform(0.05, 1, 8)
    has_event = np.array([0.0, 1] * 4)
    weights = random.uniform(0.5, 2, 8)
    gradient, hessian = np.zeros((2, 8))
    cure.fill_derivatives(margins, -0.5, shown, has_event, weights, gradient, hessian)

    def log_likelihood(shift, outcome):
        by_now = shown * expit(margins - 0.5 + shift)
        return weights * (outcome * np.log(by_now) + (1 - outcome) * np.log1p(-by_now))

    below, above = (log_likelihood(shift, has_event) for shift in (-1e-4, 1e-4))
    np.testing.assert_allclose(gradient, (above - below) / 2e-4, atol=1e-4)
    # The Fisher information is the curvature at the expected outcome.
    below, at, above = (log_likelihood(shift, shown * expit(margins - 0.5)) for shift in (-1e-4, 0, 1e-4))
    np.testing.assert_allclose(hessian, (2 * at - above - below) / 1e-8, atol=1e-4)


def test_the_timing_finds_each_items_delays_though_the_young_have_shown_only_their_early_events():
    random = np.random.default_rng(0)
    group = random.integers(2, size=20_000)
    delay = np.where(group == 0, random.beta(1, 3, len(group)), random.beta(4, 4, len(group)))
    age = random.uniform(0, 1.5, len(group))
    seen = (delay < age) & (random.random(len(group)) < 0.3)
    curve = exposure.DelayCurve.fit(age, np.where(seen, delay, np.inf), np.ones(len(age)))
    model = timing.Timing(np.zeros(1, bool), 1)
    bins = (1 + group[seen, None]).astype(np.uint8)
    for _ in range(12):
        model.refit(bins, age[seen], delay[seen], np.ones(seen.sum()), curve, random)
    ends_of_parts = np.quantile(delay, [0.2, 0.4, 0.6, 0.8])
    for each in (0, 1):
        odds = model.odds(np.full((4, 1), 1 + each, np.uint8))
        found = timing.exposure_of(curve.share_known_at(ends_of_parts), odds)
        np.testing.assert_allclose(found, [np.mean(delay[group == each] < end) for end in ends_of_parts], atol=0.08)


def test_the_sample_favours_negatives_that_look_like_events_and_its_weights_undo_that():
    count = 2**16
    memos = np.zeros(count, MEMO)
    is_risky = np.arange(count) % 20 == 0
    memos["sharp"] = np.where(is_risky, 0, -6)
    sample = Sample(1, 1.0, seed=0)
    sample.add(plain_turns((item, SCORE, 0.0) for item in range(count)), np.zeros((count, 1), np.float32), memos)
    sample.thin(count, half_life=1e12, event_rate=0.02)
    entries = sample.entries[: sample.size]
    kept_risky = is_risky[entries["item"]]
    assert kept_risky.mean() > 0.25
    assert np.sum(1 / entries["inclusion"][kept_risky]) == pytest.approx(is_risky.sum(), rel=0.1)
    assert np.sum(1 / entries["inclusion"]) == pytest.approx(count, rel=0.05)


compiled_best_split = numba.njit(growing._best_split)


def best_split(histogram, is_category):
    return compiled_best_split(histogram, is_category, 40.0, np.empty(N_BINS, np.uint8), np.empty(N_BINS))


@pytest.mark.parametrize("seed", range(5))
def test_the_best_split_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    bins = random.integers(N_BINS, size=(2_000, 3))
    gradients = random.normal(size=2_000) + 0.1 * (bins[:, seed % 3] > 20)
    hessians = random.uniform(0.1, 0.3, 2_000)
    histogram = np.zeros((3, N_BINS), growing.CELL)
    np.add.at(histogram, (np.arange(3), bins), (gradients + 1j * hessians)[:, None])

    def gain(split):
        is_right = bins[:, split[0]] >= split[1]
        sides = (is_right, ~is_right)
        return sum(gradients[side].sum() ** 2 / (hessians[side].sum() + 40.0) for side in sides)

    column, first_right = max(itertools.product(range(3), range(1, N_BINS)), key=gain)
    place, right_bins = best_split(histogram.ravel(), np.zeros(3, bool))
    assert (place, int(right_bins)) == (column, 2**N_BINS - 2**first_right)


def test_a_split_on_categories_gathers_the_risky_ones():
    histogram = np.zeros(N_BINS, growing.CELL)
    histogram[:8] = np.array([-30, 30, -30, -30, 30, -30, 30, -30]) + 50j
    _, right_bins = best_split(histogram, np.ones(1, bool))
    assert right_bins == 0b1010010


def test_the_additive_member_finds_a_curve_and_real_categories_and_gives_noise_no_effect():
    random = np.random.default_rng(0)
    count = 20_000
    number = random.normal(size=count)
    shop = random.integers(50, size=count)
    noise = random.integers(10_000, size=count)
    effects = random.normal(scale=0.5, size=50)
    has_event = random.random(count) < expit(-1.5 + 0.8 * number + effects[shop])
    inputs = np.c_[number, shop, noise].astype(np.float32)
    edges = binning.quantile_edges(inputs, has_event, np.zeros(3, bool))
    bins = np.empty(inputs.shape, np.uint8)
    binning.find_bins(inputs, edges, bins)
    model = Additive(np.array([-1, 1, 2]))
    likelihood = cure.Likelihood(np.ones(count), has_event, random.exponential(size=count))
    for _ in range(12):
        model.refit(inputs, bins, edges, likelihood)
    of_number, of_shop, of_noise = model.effects(inputs, bins).T
    assert np.polyfit(number, of_number, 1)[0] == pytest.approx(0.8, abs=0.1)
    assert np.corrcoef(of_shop, effects[shop])[0, 1] > 0.9
    assert model.penalties[1] == pytest.approx(1 / effects.var(), rel=0.5)
    assert of_noise.std() < 0.05
