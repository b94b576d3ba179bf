from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from decimal import Decimal
from itertools import pairwise

import joblib
import numpy as np
import pandas as pd
import pytest
from streams import DAY, MODELS, untidy

import belated
from belated import InputError, Monitor

each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def contents(monitor, tmp_path):
    monitor.save(tmp_path / "copy")
    return (tmp_path / "copy").read_bytes()


@each_model
@pytest.mark.parametrize("seed", range(4))
def test_a_live_run_equals_the_replay_under_any_batching_and_restarts(model, seed, tmp_path):
    random, memory = np.random.default_rng(seed), (10**6, 150)[seed % 2]
    X, time, event_time = untidy(seed, 900)
    # Its kind shows only later. Two of Hindsight's members start again if some items are forgotten by then.
    X.loc[: 100 * (seed % 2 if isinstance(model, belated.Hindsight) and memory == 150 else seed), "shop"] = None
    expected = belated.replay(model, X, time, event_time, memory=memory)
    # Each event is reported at a random point before it is needed, at times even before its item.
    needed = np.searchsorted(time, event_time, "right")
    report_at = random.integers(np.maximum(np.arange(900) - 20, 0), needed + 1)
    unreported, live, results, start = np.isfinite(event_time), Monitor(model, memory=memory), [], 0
    while start < 900:
        stop = min(start + random.choice([1, 1, 1, 1, 2, 30]), 900)
        due = np.flatnonzero(unreported & (report_at < stop))
        unreported[due] = False
        if stop == start + 1:
            for row in random.permutation(due):
                live.report(row, event_time[row])
            features = X.iloc[start].to_dict()
            preview = live.score(features, time[start])
            results.append(live.observe(start, features, time[start]))
            assert preview == results[-1]
        else:
            live.report_many(due, event_time[due])
            preview = live.score_many(X[start:stop], time[start:stop])
            scores = live.observe_many(
                range(start, stop), X[start:stop].iloc[:, :: -1 if start else 1], time[start:stop]
            )
            assert preview.score[0] == scores.score[0]
            results += zip(scores.score, scores.flag, strict=True)
        if random.random() < 0.04:
            live.save(tmp_path / "state")
            live = Monitor.load(tmp_path / "state")
        start = stop
    assert results == list(zip(expected.score, expected.flag, strict=True))
    assert live.counts()["late_events"] == live.counts()["old_items"] == 0


@each_model
def test_a_score_changes_nothing(model, tmp_path):
    X, time, event_time = untidy(0)
    live, twin = Monitor(model), Monitor(model)
    for each in (live, twin):
        each.observe_many(range(1_000), X[:1_000], time[:1_000], event_time[:1_000])
    live.score(X.iloc[0].to_dict())
    preview = live.score_many(X[1_000:], time[1_000:])
    assert contents(live, tmp_path) == contents(twin, tmp_path)
    assert (preview.score == live.observe_many(range(1_000, 1_500), X[1_000:], time[1_000:]).score).all()


@each_model
def test_a_score_with_labels_due_copies_nothing_and_changes_nothing(model, tmp_path, monkeypatch):
    X, time, event_time = untidy(0)
    live = Monitor(model)
    live.observe_many(range(1_000), X[:1_000], time[:1_000], event_time[:1_000])
    copies = []
    for module in ("live.pauses", "learners.hindsight.learner"):
        monkeypatch.setattr(f"belated.{module}.deepcopy", lambda *given: copies.append(1) or deepcopy(*given))
    n_with_events = 0
    for row in range(1_000, 1_100):
        features = X.iloc[row].to_dict()
        n_with_events += ((event_time[:row] >= live.clock) & (event_time[:row] < time[row])).any()
        before = contents(live, tmp_path) if row % 10 == 0 else None
        preview = live.score(features, time[row])
        assert before is None or contents(live, tmp_path) == before
        assert preview == live.observe(row, features, time[row])
        if event_time[row] > 0:
            live.report(row, event_time[row])
    assert len(copies) <= 2 < n_with_events  # a member is copied if its refit falls due


@each_model
def test_scores_of_batches_leave_no_trace_through_splits_and_refits(model, tmp_path):
    X, time, event_time = belated.generate(9_000, event_rate=0.3, median_delay="2d")
    X = pd.DataFrame(X).add_prefix("x").assign(shop=[f"shop {row * row % 701}" for row in range(len(X))])
    live, twin = Monitor(model, "3d"), Monitor(model, "3d")
    cuts = [0, *np.sort(np.random.default_rng(0).choice(np.arange(200, len(X)), 25, replace=False)), len(X)]
    for start, stop in pairwise(cuts):
        rows = slice(start, stop)
        preview = live.score_many(X[rows], time[rows])
        for each in (live, twin):
            taken = each.observe_many(range(start, stop), X[rows], time[rows])
            with_event = start + np.flatnonzero(event_time[rows] > 0)
            each.report_many(with_event, event_time[with_event])
            assert (preview.score == taken.score).all()
    assert contents(live, tmp_path) == contents(twin, tmp_path)


@pytest.fixture
def live():
    live = Monitor(belated.Hindsight(max_examples=64), wait="10d", memory=4)
    for day, id in enumerate("abc"):
        live.observe(id, {"amount": day, "country": "NO"}, at=day * DAY)
    return live


def nonzero(live):
    return {name: count for name, count in live.counts().items() if count}


def test_the_view_follows_each_item(live):
    live.report("b", at=5 * DAY)
    live.observe("d", {"Country": "NL"}, at=11 * DAY)
    assert [live.status(id) for id in "abcz"] == ["presumed", "confirmed", "waiting", "unknown"]
    frame = pd.DataFrame(live.items())
    assert (frame.id.tolist(), frame.event_time.count(), frame.status[0]) == (list("abcd"), 1, "presumed")
    assert list(live.suspects()) == ["a"]
    assert set(live.explain({"amount": 3})) == {"amount", "country"}


def test_repeats_change_nothing_twice(live):
    first = live.observe("d", {"amount": None, "country": "NL"}, at=3 * DAY)
    assert live.observe("d", {"country": "NL"}, at=99 * DAY) == first
    for time in (6, 6, 7, 5):
        live.report("d", at=time * DAY)
    frame = pd.DataFrame({"amount": [0, 9, 9], "country": ["NO", "DE", "DE"]})
    scores = live.observe_many(["a", "e", "e"], frame, [0, 8 * DAY, 8 * DAY])
    assert scores.score.tolist() == [live.items()["score"][row] for row in (0, 4, 4)]
    assert live.items()["event_time"][3] == 5 * DAY
    assert nonzero(live) == {"items": 5, "waiting": 4, "confirmed": 1, "repeated_items": 3, "repeated_events": 2}


def test_what_is_early_late_old_or_expired_is_counted(live):
    live.report("d", at=4 * DAY)
    live.report("e", at=0)
    live.report("never", at=4 * DAY)
    live.report("a", at=DAY)
    live.observe("d", {}, at=3 * DAY)
    live.observe("e", {}, at=DAY)
    assert [live.status(id) for id in "ade"] == ["confirmed"] * 3
    for day in range(20, 24):
        live.observe(day, {}, at=day * DAY)
    assert live.status("a") == "unknown"
    irregular = {"early_events": 3, "backdated_events": 1, "late_events": 2, "old_items": 1, "expired_events": 1}
    assert nonzero(live) == {"items": 9, "waiting": 4, "forgotten": 5, **irregular}


def two_rows(amount=1.0):
    return pd.DataFrame({"amount": [1.0, amount], "country": ["NL", "DE"]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda live: live.observe("a", {"amount": 5, "country": "NO"}, 0), "'a' comes again with .* 'amount'"),
        (lambda live: live.observe("z", {"amuont": 5}, 0), "'amuont' is unknown"),
        (lambda live: live.observe("z", {"amount": "many"}, 0), "'amount' holds 'many', which is not a number"),
        (
            lambda live: live.observe("z", {"amount": np.inf, "country": "NL"}, 0),
            "'amount' holds 'inf', which is infinite",
        ),
        (lambda live: live.observe("z", [1, "NL"], 0), "must map names to values"),
        (lambda live: live.observe("z", {}, None), "has no time"),
        (lambda live: live.observe(None, {}, 0), "An id must"),
        (lambda live: live.report("c", DAY), "before the item itself"),
        (lambda live: live.report_many(["a", "c"], [DAY, DAY]), "before the item itself"),
        (lambda live: live.observe_many("yz", two_rows(), [0, 0]), "not one id"),
        (lambda live: live.observe_many(["z", "z"], two_rows(), [0, 0]), "'z' comes again"),
        (lambda live: live.observe_many(["y", "z"], two_rows("oops"), [0, 0]), "Row 1, column 'amount'"),
        (lambda live: live.observe_many(["y", "z"], two_rows()[["amount"]], [0, 0]), "no column 'country'"),
        (
            lambda live: live.observe_many(["y", "z"], two_rows(), [9, 9], events=(["a", "z"], [9, 8])),
            "before the item",
        ),
    ],
)
def test_bad_input_changes_nothing(live, tmp_path, call, message):
    before = contents(live, tmp_path)
    with pytest.raises(InputError, match=message):
        call(live)
    assert contents(live, tmp_path) == before


def test_events_can_be_saved_before_any_item(tmp_path):
    live = Monitor(belated.Hindsight(horizon=pd.Timedelta(days=3), seed=np.int64(2)))
    live.report(7, at=5)
    live.save(tmp_path / "state")
    live = Monitor.load(tmp_path / "state")
    live.observe("7", {"x": 1}, at=1)
    assert live.status(7.0) == "confirmed"


def test_threads_can_share_a_monitor():
    live = Monitor(belated.ODaSC(n_trees=3), wait="10s")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: live.observe(n, {"x": n % 7}, at=n), range(3_000)))
    assert sorted(map(int, live.items()["id"])) == list(range(3_000))


def test_an_interrupted_batch_cannot_replace_a_good_save(live, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    before = contents(live, tmp_path)
    with pytest.raises(KeyboardInterrupt):
        live.observe_many(["y", "z"], two_rows(), [9, 9], progress=interrupt)
    with pytest.raises(RuntimeError, match="interrupted"):
        live.save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == before


def test_a_score_sees_the_refit_that_a_full_inbox_forces(monkeypatch):
    monkeypatch.setattr("belated.learners.hindsight.learner.INBOX_SIZE", 16)
    X, time, _ = belated.generate(600)
    time, live = time // DAY * DAY, Monitor(belated.Hindsight(max_examples=512))
    for row in range(600):
        features = {"x": X[row, 0]}
        assert live.score(features, time[row]) == live.observe(row, features, time[row])
        if X[row, 0] > 0.7:
            live.report(row, time[row])


@each_model
def test_a_monitor_goes_on_the_same_after_joblib(model, tmp_path):
    X, time, event_time = belated.generate(600)
    live = Monitor(model)
    live.observe_many(range(300), X[:300], time[:300], event_time[:300])
    joblib.dump(live, tmp_path / "monitor")
    loaded = joblib.load(tmp_path / "monitor")
    for row in range(300, 600):
        features = {f"x{column}": value for column, value in enumerate(X[row].tolist())}
        assert loaded.observe(row, features, time[row]) == live.observe(row, features, time[row])


def test_python_numbers_of_any_kind_read_as_floats():
    mixed, floats = Monitor(belated.ODaSC()), Monitor(belated.ODaSC())
    for row, cells in enumerate([(2.5, 3.5), (7, True), (10**30, 0.5), (Decimal("1.5"), np.float32(2)), (None, 1)]):
        at = 1.7e9 + row
        given = dict(zip("ab", cells, strict=True))
        plain = {name: np.nan if cell is None else float(cell) for name, cell in given.items()}
        assert mixed.score(given, at) == mixed.observe(row, given, at) == floats.observe(row, plain, at)
        assert mixed.observe(row, plain, at) == floats.observe(row, given, at)
    for bad in (np.inf, 10**400, "many"):
        with pytest.raises(InputError):
            mixed.observe("bad", {"a": bad, "b": 1.0}, at)
