import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from streams import DAY, MODELS, untidy

import belated

each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def assert_same(one, other, rows=slice(None)):
    assert one.score[rows].tobytes() == other.score.tobytes()
    assert (one.flag[rows] == other.flag).all()


@each_model
@pytest.mark.parametrize("seed", range(4))
def test_erasing_the_future_changes_no_score(model, seed):
    X, time, event_time = untidy(seed)
    whole = belated.replay(model, X, time, event_time)
    for cut in np.random.default_rng(seed).integers(50, len(time), 4):
        known = np.where(event_time < time[cut - 1], event_time, np.nan)
        assert_same(whole, belated.replay(model, X[:cut], time[:cut], known[:cut]), slice(cut))


@each_model
def test_threads_change_no_bit(model):
    stream = untidy(0, 13_000)
    one = belated.replay(model, *stream, threads=1)
    assert_same(one, belated.replay(model, *stream, threads=2))
    assert_same(one, belated.replay(model, *stream, threads=7))


def test_the_seed_matters():
    one, other = (belated.replay(belated.ODaSC(seed=seed), *untidy(0)).score for seed in (0, 1))
    assert (one != other).mean() > 0.5


def test_rows_may_come_in_any_order():
    X, time, event_time = belated.generate(1_000)
    rows = np.random.default_rng(0).permutation(1_000)
    shuffled = belated.replay(MODELS[-1], X[rows], time[rows], event_time[rows])
    assert_same(belated.replay(MODELS[-1], X, time, event_time), shuffled, rows)


def test_newest_first_reverses_ties():
    X, time, event_time = untidy(1)
    backwards = belated.replay(MODELS[-1], X[::-1], time[::-1], event_time[::-1])
    assert_same(belated.replay(MODELS[-1], X, time, event_time), backwards, slice(None, None, -1))


def test_frames_and_kinds_of_time_agree():
    X, time, event_time = untidy(2)
    expected = belated.replay(MODELS[-1], X, time, event_time)
    times = [pd.Series(pd.to_datetime(each, unit="s", utc=True)) for each in (time, event_time)]
    polars = pl.DataFrame({name: [None if pd.isna(cell) else cell for cell in X[name]] for name in X})
    for features, (first, second) in [
        (X.convert_dtypes(), [each.dt.tz_convert("Asia/Tokyo") for each in times]),
        (X.astype({"shop": "category"}), [each.dt.tz_localize(None) for each in times]),
        (polars, [pl.Series(each.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC") for each in times]),
        (X.to_numpy().tolist(), [each.tolist() for each in times]),
        (X, [each.dt.strftime("%Y-%m-%d") for each in times]),
    ]:
        assert_same(expected, belated.replay(MODELS[-1], features, first, second, pd.Timedelta(days=15)))


@each_model
def test_a_category_first_seen_late_is_learnt(model):
    random = np.random.default_rng(0)
    shop = random.integers(0, 300, 12_000)
    shop[7_000:][random.random(5_000) < 0.1] = 999
    had_event = random.random(12_000) < np.where((shop < 30) | (shop == 999), 0.8, 0.03)
    X = pd.DataFrame({"noise": random.normal(size=12_000), "shop": shop})
    time = np.arange(12_000) * 3_600.0
    score = belated.replay(model, X, time, np.where(had_event, time + DAY, np.nan), text=["shop"]).score
    late = (np.arange(12_000) > 9_000) & (shop >= 30)
    assert roc_auc_score(shop[late] == 999, score[late]) > 0.95


@each_model
def test_awkward_columns_give_finite_scores_and_hide_no_signal(model):
    X, time, event_time = belated.generate(6_000, event_rate=0.3)
    wild = np.where(np.arange(6_000) % 500, 1e-300, 1e300)
    awkward = np.c_[X, np.zeros(6_000), np.full(6_000, np.nan), X[:, 0], X[:, 5] + 1e12, X[:, 6] * 1e-200]
    clean, troubled = (belated.replay(model, each, time, event_time).score for each in (X, awkward))
    assert roc_auc_score(event_time > 0, troubled) > roc_auc_score(event_time > 0, clean) - 0.03
    score = belated.replay(model, np.c_[awkward, wild], time, event_time).score
    assert ((score >= 0) & (score <= 1)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1.0], [np.inf]]}, "Row 1, column 'x0' holds 'inf', which is infinite"),
        ({"X": [1.0, 2.0]}, "a column for each feature"),
        ({"X": np.empty((2, 0))}, "no features"),
        ({"X": np.empty((2, 4_001))}, "the limit is 4,000"),
        ({"X": np.empty((0, 1)), "time": [], "event_time": []}, "no rows"),
        (
            {"X": [[1]] * 20 + [["oops"]], "time": range(21), "event_time": [None] * 21},
            "Row 20, column 'x0' holds 'oops', which is not a number",
        ),
        ({"time": [0]}, "equally long"),
        ({"time": [0, None]}, "Row 1 has no time"),
        ({"time": [0, "soon"]}, "Row 1, column 'time' holds 'soon', which is not a time"),
        ({"event_time": [None, 3]}, "Row 1 has its event before its own time"),
        ({"time": [np.inf, 5]}, "Row 0 has no time"),
        ({"wait": "15"}, "wait must be a duration such as 15d"),
        ({"model": 3}, "model must be"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    arguments = {"model": MODELS[0], "X": [[1.0], [2.0]], "time": [0, 5], "event_time": [None, None]}
    with pytest.raises(belated.InputError, match=message):
        belated.replay(**arguments | change)


@pytest.mark.parametrize("setting", [{"n_trees": 0}, {"decay": 1}, {"delta": np.nan}, {"max_clusters": 2.5}])
def test_bad_settings_are_named(setting):
    with pytest.raises(belated.InputError, match=next(iter(setting))):
        belated.ODaSC(**setting)


def test_suspicion_is_worked_out_only_when_asked_for_and_survives_pickling(monkeypatch):
    stream = belated.generate(1_500)
    expected = belated.replay(belated.Hindsight(), *stream).suspicion
    with monkeypatch.context() as patch:
        patch.delattr("belated.stream.schedule.Schedule.presumed_in_pieces")
        result = belated.replay(belated.Hindsight(), *stream)
    assert np.isfinite(expected).sum() > 1_000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).suspicion, expected)
