import numpy as np
import plain
import pytest

from belated.features.step import NEGATIVE, POSITIVE, SCORE
from belated.stream.endings import endings_of
from belated.stream.schedule import Schedule


def run(time, event_time, wait, cuts=(), **options):
    schedule, turns = Schedule(1, wait, **options), []
    time, event_time = np.array(time, float), np.array(event_time, float)
    for rows in np.split(np.arange(len(time)), cuts):
        step = schedule.admit(rows[:, None] * 10.0, time[rows], endings_of(event_time[rows]))
        assert (step.features[step.turns["item"] % len(step.features), 0] == step.turns["item"] * 10).all()
        turns += step.turns[["item", "role", "time"]].tolist()
    return turns, schedule


def test_a_worked_case():
    turns, _ = run([0, 0, 1, 10, 11, 30], [10, 12, None, 10, None, None], wait=10)
    assert turns == [
        *[(0, SCORE, 0), (1, SCORE, 0), (2, SCORE, 1)],
        (3, SCORE, 10),  # labels due at 10 are not yet known at 10
        *[(0, POSITIVE, 10), (1, NEGATIVE, 10), (3, POSITIVE, 10), (4, SCORE, 11)],
        *[(2, NEGATIVE, 11), (1, POSITIVE, 12), (4, NEGATIVE, 21), (5, SCORE, 30)],
    ]


@pytest.mark.parametrize("seed", range(30))
def test_any_batching_gives_the_plain_schedule(seed):
    random = np.random.default_rng(seed)
    time = np.sort(random.integers(0, 100, 300)).astype(float)
    event_time = np.where(random.random(300) < 0.5, time + random.integers(0, 30, 300), np.nan)
    wait, cuts = seed % 12, np.unique(random.integers(1, 300, seed * 20))
    assert run(time, event_time, wait, cuts)[0] == plain.turns(time, event_time, wait)


@pytest.mark.parametrize("cuts", [(), range(1, 200)])
def test_events_expire_outside_the_memory_but_waiting_items_are_kept(cuts):
    time, event_time = np.arange(200), np.full(200, np.nan)
    event_time[[0, 1, 2]] = 19.5, 50.5, 150.5
    turns, schedule = run(time, event_time, 20, cuts, memory=5)
    assert [item for item, role, _ in turns if role == POSITIVE] == [0]
    assert sum(role == NEGATIVE for _, role, _ in turns) == 178
    assert schedule.expired_events == 2
    assert run(time, event_time, 20, cuts, memory=60)[1].expired_events == 1


def test_memory_stays_bounded():
    _, schedule = run(np.arange(5_000), np.full(5_000, np.nan), 20, range(10, 5_000, 10), memory=100)
    assert len(schedule.features) == 128
