"""Each stage of Hindsight, against an independent calculation."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.metrics import roc_auc_score

import belated
from belated.learners.hindsight import boosting, curves, delays, likelihood
from belated.learners.hindsight.casebook import Casebook
from belated.learners.hindsight.risk import CURVES, DEPTH, N_LEAVES, ROOT, TREE, TREES, Risk
from belated.learners.hindsight.trainer import Trainer


@pytest.fixture
def random():
    return np.random.default_rng(0)


def z_scores_with_gaps(random, n_features, n_rows):
    z = random.normal(size=(n_features, n_rows))
    z[random.random(z.shape) < 0.1] = np.nan
    return z


def design_matrix(z):
    """The three basis functions of (feature, row) z-scores, with a column for each slope."""
    return np.nan_to_num(np.vstack([z, 0.6 * (abs(z) - 0.8), np.isnan(z)])).T


def test_derivatives_match_finite_differences(random):
    log_odds = random.normal(0, 3, 64)
    outcome = random.integers(0, 2, 64).astype(float)
    weight = random.uniform(0, 5, 64)
    gradient, hessian = np.empty((2, 64))
    likelihood.derivatives(log_odds, outcome, weight, gradient, hessian)

    step = 1e-3
    below, at, above = (
        weight * (outcome * log_expit(x) + (1 - outcome) * log_expit(-x))
        for x in (log_odds - step, log_odds, log_odds + step)
    )
    np.testing.assert_allclose(gradient, (above - below) / (2 * step), atol=1e-6)
    np.testing.assert_allclose(hessian, -(above - 2 * at + below) / step**2, atol=1e-6)


def test_period_levels_reach_their_penalised_optimum_and_leave_no_gradient_between_periods(random):
    periods = np.repeat(np.arange(3, dtype=np.uint8), 80)
    outcome = (random.random(240) < np.array([0.0, 0.3, 0.8])[periods]).astype(float)
    levels, gradient, hessian = np.zeros((3, 240))
    for _ in range(12):
        likelihood.derivatives(levels, outcome, np.ones(240), gradient, hessian)
        likelihood.absorb_periods(periods, levels, gradient, hessian)
        np.testing.assert_allclose(np.bincount(periods, gradient), 0, atol=1e-6)

    def loss(level):
        return level @ level / 2 - log_expit((2 * outcome - 1) * level[periods]).sum()

    np.testing.assert_allclose(levels, minimize(loss, np.zeros(3)).x[periods], atol=1e-4)


def test_coordinate_descent_agrees_with_a_general_solver(random):
    z = z_scores_with_gaps(random, 3, 800)
    design = design_matrix(z)
    outcome = random.random(800) < expit(design[:, 0] - design[:, 4])
    prior = np.array([0.2, 0.0, -0.1])
    prior_means = np.r_[prior, np.zeros(6)]
    slopes = np.zeros((3, 3))
    outputs = np.zeros(800)
    intercept = 0.0
    for _ in range(40):
        chance = expit(outputs + intercept)
        hessian = chance * (1 - chance)
        gradient = outcome - chance
        intercept_step = gradient.sum() / hessian.sum()
        gradient -= hessian * intercept_step
        intercept += intercept_step + curves.descend(z, slopes, prior, 0.3, gradient, hessian, outputs)

    def loss(parameters):
        log_likelihood = log_expit((2 * outcome - 1) * (parameters[0] + design @ parameters[1:])).sum()
        log_t_prior = -2.5 * np.log1p(((parameters[1:] - prior_means) / 0.3) ** 2 / 4).sum()
        return -log_likelihood - log_t_prior

    np.testing.assert_allclose(np.r_[intercept, slopes.ravel()], minimize(loss, np.zeros(10)).x, atol=1e-4)
    np.testing.assert_allclose(outputs, design @ slopes.ravel(), atol=1e-12)


def test_the_score_statistic_matches_its_formula(random):
    z = z_scores_with_gaps(random, 4, 80) + 1
    gradient = random.normal(0.5, 1, 80)
    hessian, variance = random.uniform(0.1, 1, (2, 80))
    x = np.nan_to_num(z)
    centred = x - np.average(x, axis=1, weights=hessian)[:, None]
    expected = abs(centred @ gradient) / np.sqrt(centred**2 @ variance + 2)
    np.testing.assert_allclose(curves.score_statistics(z, gradient, hessian, variance), expected)


def brute_force_outputs(z, gradient, hessian, penalty, rows, depth=DEPTH):
    """Each row's leaf value in a greedy tree that tries every threshold on the z-scores themselves."""

    def gain(side):
        return gradient[side].sum() ** 2 / (hessian[side].sum() + penalty)

    thresholds = [-np.inf, *np.linspace(-2.5, 2.5, 16)]
    splits = [(rows & (column > at), rows & ~(column > at)) for column in z for at in thresholds] if depth else []
    splits = [sides for sides in splits if min(hessian[side].sum() for side in sides) > 1]
    best = max(splits, key=lambda sides: sum(map(gain, sides)), default=())
    if sum(map(gain, best)) <= gain(rows):
        return rows * gradient[rows].sum() / (hessian[rows].sum() + penalty)
    return sum(brute_force_outputs(z, gradient, hessian, penalty, side, depth - 1) for side in best)


@pytest.mark.parametrize("n_rows", [8, 60, 600])
def test_a_tree_matches_brute_force(random, n_rows):
    z = z_scores_with_gaps(random, 4, n_rows)
    gradient = random.normal(size=n_rows) + 2 * np.isnan(z[0]) + (z[2] > 1) + 5 * (z[1] > 0)
    gradient -= gradient.mean()
    hessian = random.uniform(0.05, 0.25, n_rows)
    is_in_bag = random.random(n_rows) < 0.7
    rows = np.flatnonzero(is_in_bag)
    features = np.array([3, 0, 2])

    stored = np.empty(z.shape)
    bins = np.empty(z.T.shape, np.uint8)
    boosting.store_and_bin(z.T.copy(), np.arange(n_rows), stored, bins)
    trees = np.zeros(2, TREE)
    boosting.grow(trees, 1, bins, rows, features, gradient[rows], hessian[rows], 0.5)
    outputs = np.zeros(n_rows)
    boosting.add_outputs(trees, 1, stored, 1.0, outputs)

    expected = brute_force_outputs(z[features], gradient, hessian, 0.5, is_in_bag)[rows]
    np.testing.assert_allclose(outputs[rows], expected - np.average(expected, weights=hessian[rows]), atol=1e-9)


def test_the_life_table_matches_a_hand_worked_example():
    # Of 400 items, 50 have an event at the end of step 1, 100 are censored halfway through step 2, 30 have an event
    # at the end of it, and the other 220 are censored there.
    offsets = delays.fit_offsets(np.array([1, 1.5, 2, 2]), np.array([1.0, 0, 1, 0]), np.array([50.0, 100, 30, 220]))
    first = 50 / (400 + 200)  # the prior is 200 items with no event
    second = (30 + 2) / (300 + 2 / (0.87 * first))  # the prior is 2 events, at 0.87 of the hazard before
    third = 0.87 * second  # there is only the prior
    np.testing.assert_allclose(expit(offsets[1:4]), 1 - np.exp(-np.cumsum([first, second, third])), rtol=1e-6)


def test_ages_are_in_steps_of_root_two_and_offsets_are_interpolated(random):
    steps = delays.age_steps(np.array([0, 45, 90, 100, 180, np.inf]), 90)
    assert steps[0] == 1  # exactly, or an event with no delay would be counted in the second step
    np.testing.assert_allclose(steps, [1, 50, 52, 52.304006, 54, delays.N_STEPS])
    offsets = np.sort(random.normal(size=delays.N_STEPS + 1))
    odds = np.interp(steps, range(len(offsets)), np.exp(offsets))
    np.testing.assert_allclose(delays.offsets_at(offsets, steps), np.log(odds))


def test_inclusion_probabilities_match_how_often_items_are_kept(random):
    weights = np.zeros(40)
    for _ in range(600):
        book = Casebook(8, 16)
        for items in np.split(np.arange(40.0), 2):
            book.add(np.array([items, items, np.full(20, np.inf)]), np.zeros((20, 8)), 20, random)
        entries = book.entries()
        weights[entries.item.astype(int)] += 1 / entries.inclusion_probability
    np.testing.assert_allclose(weights.reshape(4, 10).mean(axis=1) / 600, 1, atol=0.08)


def z_scores_of(column):
    rows = np.full((len(column), 8), np.nan)
    rows[:, 0] = column
    risk = Risk(8)
    risk.rescale(rows)
    return risk.assess(rows)[0][:, 0]


def plain_z_scores(column):
    known = column[~np.isnan(column)]
    is_amount = np.mean(known < 0) <= 0.03
    origin = 0 if is_amount else np.quantile(known, 0.5, method="higher")
    distances = np.sort(abs(known[known != origin] - origin))
    unit = distances[int(len(distances) * (0.05 if is_amount else 0.75))]
    transformed = np.arcsinh((column - origin) / unit)
    return np.clip((transformed - np.nanmean(transformed)) / np.nanstd(transformed), -4, 4)


COLUMNS = {
    "amount": lambda random: random.lognormal(3, 2, 1_000),
    "signed": lambda random: random.standard_cauchy(1_000),
    "year": lambda random: random.integers(1990, 2021, 1_000),
    "rare flag": lambda random: random.random(1_000) < 0.03,
    "lines added": lambda random: np.ceil(random.lognormal(3, 1.5, 1_000)) * (random.random(1_000) < 0.9),
    "mostly zero": lambda random: random.choice([0, 1, 5_000], 1_000, p=[0.88, 0.02, 0.1]),
    "category rates": lambda random: random.normal(random.choice([0.1, 0.4], 1_000, p=[0.9, 0.1]), 0.001),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_the_scaling_matches_plain_numpy(random, kind):
    column = COLUMNS[kind](random).astype(float)
    column[::17] = np.nan
    np.testing.assert_allclose(z_scores_of(column), plain_z_scores(column), atol=1e-6)


@pytest.mark.parametrize("codes", [[0], [9999], [0, 9999]], ids=str)
def test_far_codes_are_read_as_missing(random, codes):
    years = random.integers(1990, 2021, 1_000).astype(float)
    years[::17] = np.nan
    is_unknown = random.random(1_000) < 0.1
    coded = np.where(is_unknown, random.choice(codes, 1_000), years)
    with_gaps = np.where(is_unknown, np.nan, years)
    np.testing.assert_allclose(z_scores_of(coded), plain_z_scores(with_gaps), atol=0.02)


@pytest.mark.parametrize("code", [0, 9999])
def test_unknown_years_rank_as_well_coded_as_left_blank(random, code):
    n_items = 6_000
    years = random.integers(1990, 2021, n_items)
    is_unknown = random.random(n_items) < 0.1
    noise = random.normal(size=(n_items, 3))
    time = np.arange(n_items) * 3_600.0
    has_event = random.random(n_items) < expit(-2 + (years - 2005) / 8)
    event_time = np.where(has_event, time + random.exponential(10 * 86_400, n_items), np.nan)

    def auc(unknown):
        X = np.c_[np.where(is_unknown, unknown, years), noise]
        score = belated.replay(belated.Hindsight(), X, time, event_time).score
        return roc_auc_score(has_event[1_000:], score[1_000:])

    with_gaps = auc(np.nan)
    assert with_gaps > 0.7
    assert auc(code) == pytest.approx(with_gaps, abs=0.01)


@pytest.mark.parametrize(("value", "expected"), [(0.0, 0), (7.0, 0), (np.nan, np.nan)])
def test_a_constant_or_empty_column_scales_to_nothing(value, expected):
    np.testing.assert_allclose(z_scores_of(np.full(50, value)), expected, atol=1e-6)


def test_the_risk_matches_a_plain_walk_and_its_contributions_add_up(random):
    risk = Risk(8)
    risk.slopes[:] = random.normal(size=risk.slopes.shape)
    risk.trees["feature"] = random.integers(0, 8, risk.trees["feature"].shape)
    for field in ("threshold", "value"):
        risk.trees[field] = random.normal(size=risk.trees[field].shape)
    rows = z_scores_with_gaps(random, 20, 8)
    z, parts = risk.assess(rows)
    by_feature = risk.effects(rows)

    def output(tree, row):
        node = ROOT
        while node < N_LEAVES:
            node = 2 * node + int(row[tree["feature"][node]] > tree["threshold"][node])
        return tree["value"][node] - tree["value"][ROOT]

    np.testing.assert_allclose(parts[:, CURVES], design_matrix(z.T) @ risk.slopes.ravel())
    np.testing.assert_allclose(parts[:, TREES], [sum(output(tree, row) for tree in risk.trees) for row in z])
    np.testing.assert_allclose(by_feature.sum(axis=1), parts.sum(axis=1))


def test_the_terms_that_refits_keep_up_to_date_match_a_fresh_assessment(random):
    trainer = Trainer(np.zeros(8), 0.15, horizon=10.0, half_life=100, max_examples=256)
    for start in range(0, 4_000, 100):  # enough refits to replace trees
        items = np.arange(start, start + 100.0)
        values = random.normal(size=(100, 8))
        delay = np.where(random.random(100) < expit(2 * values[:, 0] * values[:, 1] - 1), 0.5, np.inf)
        trainer.refit(np.array([items, items, delay]), values, start + 100.0, start + 100, random)
    is_kept = trainer.book.entries().inclusion_probability > 0
    _, parts = trainer.risk.assess(trainer.book.values[is_kept])
    assert parts[:, TREES].any()
    np.testing.assert_allclose(trainer.terms[:2, is_kept], parts.T, atol=1e-9)
