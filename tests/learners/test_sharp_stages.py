"""Each stage of Hindsight's sharp member, and the histories, against a plain version."""

import itertools
import math

import numpy as np
import pytest

from belated.data.features import FeatureSpec
from belated.features.histories import Histories
from belated.features.step import POSITIVE, SCORE, TURN, Step
from belated.features.terms import LATEST, LONG, RECENT, SPANS, OfAmount, OfValue
from belated.learners.hindsight.sharp import exposure, growing, hazards
from belated.learners.hindsight.sharp.binning import N_BINS
from belated.learners.hindsight.sharp.exposure import N_PARTS, NO_EVENT


def test_histories_equal_a_loop_over_the_past():
    random = np.random.default_rng(0)
    horizon = 50.0
    shops = random.integers(5, size=256).astype(float) + 100
    amounts = random.lognormal(size=256)
    arrivals = [(item, SCORE, float(item)) for item in range(120)]
    events = [(item, POSITIVE, item + random.uniform(0.1, 30)) for item in range(0, 85, 3)]
    turns = sorted(arrivals + events, key=lambda turn: turn[2])
    histories = Histories(FeatureSpec(("shop", "amount"), (True, False)), horizon)
    _, figures = histories.take(Step(np.array(turns, TURN), np.c_[shops, amounts], 120), with_figures=True)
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
        if earlier := [math.asinh(amounts[other]) for other, role, _ in past if role == SCORE]:
            assert figures[index, len(OfValue)] == pytest.approx(np.mean(earlier))
            lately = 0.0
            for count, amount in enumerate([*earlier, math.asinh(amounts[item])], 1):
                lately += (amount - lately) / min(count, 3)
            assert figures[index, len(OfValue) + OfAmount.LATELY] == pytest.approx(lately)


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
    margins = random.normal(size=(6, N_PARTS))
    odds = random.uniform(0.05, 1, (6, N_PARTS))
    event_part = np.array([NO_EVENT, 0, 1, 2, 3, NO_EVENT])
    weights = random.uniform(0.5, 2, 6)
    derivatives = np.zeros((6, 2 * N_PARTS))
    hazards.fill_derivatives(margins, odds, event_part, weights, derivatives)

    def log_likelihood(shift):
        own = odds * np.exp(margins + shift)
        return weights[:, None] * ((event_part[:, None] == np.arange(N_PARTS)) * np.log(own) - np.log1p(own))

    below, at, above = map(log_likelihood, (-1e-4, 0, 1e-4))
    np.testing.assert_allclose(derivatives[:, :N_PARTS], (above - below) / 2e-4, atol=1e-4)
    np.testing.assert_allclose(derivatives[:, N_PARTS:], (2 * at - above - below) / 1e-8, atol=1e-4)


def test_the_chance_within_the_horizon_is_that_of_not_surviving_every_part():
    margins = np.random.default_rng(0).normal(size=(5, N_PARTS))
    survival = np.prod(1 / (1 + np.exp(margins - 2)), axis=1)
    found = hazards.log_odds_within_horizon(margins, np.full(N_PARTS, -2.0))
    np.testing.assert_allclose(found, np.log((1 - survival) / survival))


def plain_gain(sums):
    """By solving for the shared value and each part's deviation together."""
    gradient, hessian = np.split(sums, 2)
    design = np.c_[np.ones(N_PARTS), np.eye(N_PARTS)]
    penalties = np.diag([growing.SHARED_PENALTY, *[growing.PART_PENALTY] * N_PARTS])
    return gradient @ design @ np.linalg.solve(design.T * hessian @ design + penalties, design.T @ gradient)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_split_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    bins = random.integers(N_BINS, size=(2_000, 3))
    gradients = random.normal(size=(2_000, N_PARTS)) + 0.1 * (bins[:, [seed % 3]] > 20)
    derivatives = np.c_[gradients, random.uniform(0.1, 0.3, (2_000, N_PARTS))]
    histogram = np.zeros((3, N_BINS, 2 * N_PARTS))
    np.add.at(histogram, (np.arange(3), bins), derivatives[:, None])

    def gain(split):
        is_right = bins[:, split[0]] >= split[1]
        return plain_gain(derivatives[is_right].sum(axis=0)) + plain_gain(derivatives[~is_right].sum(axis=0))

    column, first_right = max(itertools.product(range(3), range(1, N_BINS)), key=gain)
    place, right_bins = growing.best_split(histogram.ravel(), np.zeros(3, bool))
    assert (place, int(right_bins)) == (column, 2**N_BINS - 2**first_right)


def test_a_split_on_categories_gathers_the_risky_ones():
    histogram = np.zeros((N_BINS, 2 * N_PARTS))
    histogram[:8, N_PARTS:] = 50
    histogram[:8, :N_PARTS] = np.array([[-30], [30], [-30], [-30], [30], [-30], [30], [-30]])
    _, right_bins = growing.best_split(histogram.ravel(), np.ones(1, bool))
    assert right_bins == 0b1010010
