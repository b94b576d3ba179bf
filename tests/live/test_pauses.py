import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from streams import DAY, MODELS, untidy

import belated
from belated import InputError, Monitor

YEAR = 365 * DAY
MODEL = MODELS[-1]


def feed(live, X, time, event_time, rows):
    scores = []
    for row in rows:
        scores.append(live.observe(row, X.iloc[row].to_dict(), time[row]).score)
        if event_time[row] > 0:
            live.report(row, event_time[row])
    return scores


@pytest.mark.parametrize("model", MODELS[2:], ids=["odasc", "hindsight"])
@pytest.mark.parametrize(
    ("at", "jumps"), [(200, [80]), (200, [1]), (200, [0.2]), (3, [1]), (0, [1]), (200, [1, 1, 80])]
)
@pytest.mark.parametrize("restart", [False, True])
def test_after_stray_items_the_run_goes_on_as_if_they_had_not_come(model, at, jumps, restart, tmp_path):
    X, time, event_time = untidy(0, 320)
    live, clean = Monitor(model), Monitor(model)
    expected = feed(clean, X, time, event_time, range(320))
    scores = feed(live, X, time, event_time, range(at))
    for number, years in enumerate(jumps):
        live.observe(f"stray {number}", X.iloc[at].to_dict(), time[at] + years * YEAR)
    if restart:
        live.save(tmp_path / "state")
        live = Monitor.load(tmp_path / "state")
    assert live.score(X.iloc[at].to_dict(), time[at]).score == expected[at]
    assert scores + feed(live, X, time, event_time, range(at, 320)) == expected
    assert live.counts() == clean.counts() | {"stray_items": len(jumps)}
    assert list(live.strays()) == [f"stray {number}" for number in range(len(jumps))]


def test_events_that_come_during_the_doubt_are_kept():
    X, time, _ = untidy(0, 300)
    live = Monitor(MODEL)
    live.observe_many(range(200), X[:200], time[:200])
    live.observe("stray", X.iloc[0].to_dict(), time[199] + 9 * YEAR)
    live.report(7, time[200])
    live.observe_many(range(200, 300), X[200:], time[200:])
    assert (live.status(7), live.status("stray"), live.clock) == ("confirmed", "unknown", time[-1])


def test_a_stray_can_come_again_with_its_time_corrected():
    X, time, event_time = untidy(0, 60)
    live = Monitor(MODEL)
    feed(live, X, time, event_time, range(50))
    live.observe(50, X.iloc[50].to_dict(), time[50] + 80 * YEAR)
    assert (
        feed(live, X, time, event_time, range(50, 60)) == belated.replay(MODEL, X, time, event_time).score[50:].tolist()
    )
    assert live.strays() == {}


@pytest.mark.parametrize("years", [0.3, 5, 300])
@pytest.mark.parametrize("after", [1, 5, 100])
def test_a_real_pause_of_any_length_equals_the_replay(years, after):
    X, time, event_time = untidy(1, 200 + after)
    time[200:] += years * YEAR
    event_time[200:] += years * YEAR
    expected = belated.replay(MODEL, X, time, event_time).score.tolist()
    live = Monitor(MODEL)
    assert feed(live, X, time, event_time, range(len(X))) == expected
    assert (live.clock, live.counts()["stray_items"]) == (time[-1], 0)
    assert Monitor(MODEL).observe_many(range(len(X)), X, time, event_time).score.tolist() == expected


def test_a_straggler_from_before_a_real_pause_loses_no_item():
    X, time, _ = untidy(1, 130)
    time[100:] += 2 * YEAR
    live = Monitor(MODEL)
    order = [*range(99), 100, 101, 99, *range(102, 130)]
    scores = dict(zip(map(str, order), feed(live, X, time, np.full(130, np.nan), order), strict=True))
    items = live.items()
    assert dict(zip(items["id"], items["score"], strict=True)) == scores
    assert (live.counts()["stray_items"], live.counts()["old_items"]) == (0, 0)


def test_a_stray_in_a_batch_is_refused_by_row_or_set_aside_later():
    X, time, event_time = untidy(0, 300)
    expected = belated.replay(MODEL, X, time, event_time).score
    live = Monitor(MODEL)
    with pytest.raises(InputError, match=r"Row 70, column 'time'.*far from"):
        live.observe_many(range(200), X[:200], time[:200] + 80 * YEAR * (np.arange(200) == 70))
    last = pd.concat([X[:200], X[:1]]), np.r_[time[:200], time[0] + 80 * YEAR], np.r_[event_time[:200], np.nan]
    live.observe_many([*range(200), "stray"], *last)
    assert (live.observe_many(range(200, 300), X[200:], time[200:], event_time[200:]).score == expected[200:]).all()


def test_a_stray_event_does_not_move_the_end_of_the_data():
    X, time, event_time = untidy(0, 400)
    live = Monitor(MODEL)
    live.observe_many(range(400), X, time, np.where(event_time < time[-1], event_time, np.nan))
    young = live.evaluate().counts["young"]
    live.report(399, time[-1] + 80 * YEAR)
    assert live.evaluate().counts["young"] == young > 0


@pytest.mark.parametrize("copy", [deepcopy, lambda live: pickle.loads(pickle.dumps(live))], ids=["deepcopy", "pickle"])
def test_a_monitor_can_be_copied_and_pickled(copy):
    X, time, event_time = untidy(0, 300)
    live = Monitor(MODEL)
    feed(live, X, time, event_time, range(200))
    assert feed(copy(live), X, time, event_time, range(200, 300)) == feed(live, X, time, event_time, range(200, 300))


def test_one_source_with_a_wrong_year_never_takes_the_clock():
    X, time, event_time = untidy(0, 200)
    live = Monitor(MODEL)
    scores = feed(live, X, time, event_time, range(100))
    for row in range(100, 200):
        if row % 5 == 0:
            live.observe(f"stray {row}", X.iloc[row].to_dict(), time[row] + 10 * YEAR)
        scores += feed(live, X, time, event_time, [row])
    assert scores == belated.replay(MODEL, X, time, event_time).score.tolist()
    assert (live.clock, live.counts()["stray_items"]) == (time[-1], 20)
