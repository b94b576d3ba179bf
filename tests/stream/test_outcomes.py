"""Closings, retractions and kinds of event, in a replay."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from streams import DAY, MODELS

import belated
from belated import Hindsight, InputError
from belated.data.features import FeatureSpec
from belated.features.step import CLOSING, NEGATIVE, POSITIVE, PRESUMPTION, RETRACTION, SCORE
from belated.learners.competing import start_learner
from belated.stream import endings
from belated.stream.endings import CLOSED, RETRACTED, UNDATED
from belated.stream.schedule import Schedule


def labels_of(news, times=(0, 2, 4, 6, 8, 12, 20), wait=10):
    """The labels of the first item, which is told all its news at once."""
    schedule = Schedule(1, wait)
    labels = []
    for item, time in enumerate(times):
        turns = schedule.admit(np.zeros((1, 1)), np.array([time], float), endings.OPEN).turns
        labels += turns[["role", "cause", "time"]][(turns["item"] == 0) & (turns["role"] != SCORE)].tolist()
        for each in news if item == 0 else ():
            schedule.report(0, *each)
    return labels


@pytest.mark.parametrize(
    ("news", "labels"),
    [
        ([(3, CLOSED)], [(NEGATIVE, CLOSING, 3)]),
        ([(11, CLOSED)], [(NEGATIVE, PRESUMPTION, 10)]),
        ([(3, CLOSED), (5, 0)], [(NEGATIVE, CLOSING, 3)]),
        ([(3, 0), (5, CLOSED)], [(POSITIVE, PRESUMPTION, 3)]),
        ([(3, 0), (3, CLOSED)], [(POSITIVE, PRESUMPTION, 3)]),
        (
            [(3, 0), (5, RETRACTED)],
            [(POSITIVE, PRESUMPTION, 3), (NEGATIVE, RETRACTION, 5), (NEGATIVE, PRESUMPTION, 10)],
        ),
        ([(3, 0), (3.5, RETRACTED)], [(NEGATIVE, PRESUMPTION, 10)]),
        ([(3, CLOSED), (5, RETRACTED)], [(NEGATIVE, CLOSING, 3)]),
    ],
)
def test_worked_cases_give_their_labels_in_any_order(news, labels):
    for told in itertools.permutations([(float(time), kind) for time, kind in news]):
        assert labels_of(told) == labels
        assert labels_of(told * 2) == labels


def test_a_retracted_item_is_open_to_a_later_outcome():
    assert labels_of([(1.0, 0), (3.0, RETRACTED), (7.0, 0)]) == [
        (POSITIVE, PRESUMPTION, 1),
        (NEGATIVE, RETRACTION, 3),
        (POSITIVE, PRESUMPTION, 7),
    ]
    assert labels_of([(1.0, 0), (UNDATED, RETRACTED), (1.0, 0)]) == [(NEGATIVE, PRESUMPTION, 10)]


def competing(n, seed=0):
    """Two kinds of event and a closing, with constant hazards; and the true chance of each within 30 days."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    hazards = np.column_stack([0.004 * np.exp(X[:, 0]), 0.003 * np.exp(-X[:, 0] + X[:, 1] / 2), np.full(n, 0.03)])
    delays = random.exponential(1 / hazards)
    time = 1.6e9 + np.arange(n) * 1_800.0
    total = hazards.sum(axis=1, keepdims=True)
    truth = hazards / total * -np.expm1(-30 * total)
    outcome = np.array(["default", "fraud", "repaid"])[delays.argmin(axis=1)]
    return X, time, time + delays.min(axis=1) * DAY, outcome, truth


def test_each_kind_has_a_calibrated_chance_and_they_sum_to_the_score():
    X, time, end, outcome, truth = competing(30_000)
    result = belated.replay(Hindsight(horizon="30d"), X, time, end, outcome=outcome, positive=["default", "fraud"])
    assert list(result.by_kind) == ["default", "fraud"]
    np.testing.assert_allclose(sum(result.by_kind.values()), result.score)
    for place, chance in enumerate(result.by_kind.values()):
        for rows in np.array_split(10_000 + np.argsort(chance[10_000:]), 5):
            assert chance[rows].mean() == pytest.approx(truth[rows, place].mean(), rel=0.15, abs=0.01)


def test_a_kind_that_never_comes_gets_next_to_no_chance():
    X, time, end, outcome, _ = competing(2_000)
    kinds = {"positive": ["default", "flood"], "closed": ["fraud", "repaid"]}
    result = belated.replay(Hindsight(horizon="90d"), X, time, end, outcome=outcome, **kinds)
    assert result.by_kind["flood"][1_000:].mean() < 0.03 * result.score[1_000:].mean()


def test_retracting_one_kind_of_event_takes_nothing_from_another_kind():
    def shop_counts(kind_of_second):
        learner = start_learner(Hindsight(horizon=100), FeatureSpec(("shop",), (True,)), 50.0, ("default", "fraud"))
        schedule = Schedule(1, 50.0)
        news = {0: [(1.0, 0)], 1: [(3.0, kind_of_second), (5.0, RETRACTED)]}
        for item in range(4):
            learner.take(schedule.admit(np.full((1, 1), 7.0), np.array([2.0 * item]), endings.OPEN))
            for time, kind in news.get(item, []):
                schedule.report(item, time, kind)
        return learner.by_kind[0].growing()["history_records"]["events"]

    after_a_retracted_fraud = shop_counts(1)
    assert after_a_retracted_fraud.max() > 0.9
    np.testing.assert_allclose(after_a_retracted_fraud, shop_counts(CLOSED))


def test_a_closed_item_is_no_suspect_and_is_not_doubted():
    X, time, end, outcome, _ = competing(3_000)
    result = belated.replay(Hindsight(), X, time, end, outcome=outcome, positive="default")
    is_closed = (outcome != "default") & (end < time[-1])
    assert np.isnan(result.suspicion[is_closed]).all()
    assert np.isnan(result.doubt[is_closed & (end < time + 15 * DAY)]).all()
    assert len(result.suspects(5)) == 5


def test_the_papers_models_take_any_kind_as_an_event_and_a_closing_as_an_early_negative():
    X, time, end, outcome, _ = competing(1_500)
    is_event = outcome != "repaid"
    after_a_day = time + DAY
    end = np.where(is_event, np.minimum(end, after_a_day), after_a_day)
    with_kinds = belated.replay(belated.ODaSC(), X, time, end, "15d", outcome=outcome, positive=["default", "fraud"])
    with_a_short_wait = belated.replay(belated.ODaSC(), X, time, np.where(is_event, end, np.nan), "1d")
    assert (with_kinds.score == with_a_short_wait.score).all()
    assert with_kinds.by_kind == {}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_an_event_that_is_retracted_at_once_leaves_no_trace(model):
    X, time, event_time = belated.generate(1_500, event_rate=0.3)
    retracted = np.where(np.arange(1_500) % 3 == 0, event_time, np.nan)
    taken_back = belated.replay(model, X, time, event_time, retracted=retracted)
    never = belated.replay(model, X, time, np.where(np.isnan(retracted), event_time, np.nan))
    assert (taken_back.score == never.score).all()


def test_hindsight_unlearns_a_flood_of_false_events():
    random = np.random.default_rng(0)
    X, time, event_time = belated.generate(9_000, n_features=8)
    shop = random.choice(list("abcde"), len(time))
    frame = np.c_[X.astype(object), shop]
    is_false = (shop == "a") & np.isnan(event_time) & (np.arange(len(time)) < 6_000)
    told = np.where(is_false, time + 60, event_time)
    retracted = np.where(is_false, time[6_100], np.nan)
    late = slice(7_500, None)
    clean, misled, corrected = (
        belated.replay(Hindsight(), frame, time, events, **options).score[late]
        for events, options in ((event_time, {}), (told, {}), (told, {"retracted": retracted}))
    )
    in_shop = shop[late] == "a"
    assert misled[in_shop].mean() > 1.8 * clean[in_shop].mean()
    assert corrected[in_shop].mean() == pytest.approx(clean[in_shop].mean(), rel=0.25)
    truth = np.isfinite(event_time[late])
    assert roc_auc_score(truth, corrected) > roc_auc_score(truth, clean) - 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": ["a", "b"]}, "Name each kind that is an event"),
        ({"positive": "a"}, "Give outcome too"),
        ({"outcome": ["a", "b"], "positive": "c"}, "No row has the outcome 'c'"),
        ({"outcome": ["a", None], "positive": "a"}, "but no outcome"),
        ({"outcome": ["a", "b"], "positive": "a", "closed": "A"}, "named in two ways"),
        ({"outcome": ["a", "b"], "positive": "a", "retracted": [None, 9]}, "no event to take back"),
    ],
)
def test_unclear_outcomes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        belated.replay(Hindsight(), [[1.0], [2.0]], [1, 2], [5, 6], **options)
