import numpy as np
import pytest

import belated

X, TIME, EVENT_TIME = belated.generate(6_000)


def feed(monitor, start, stop, **options):
    rows = slice(start, stop)
    return monitor.observe_many(range(start, stop), X[rows], TIME[rows], EVENT_TIME[rows], **options)


def started(memory=None, **terms):
    monitor = belated.Monitor(belated.Hindsight(**terms), memory=memory)
    feed(monitor, 0, 4_000)
    return monitor


@pytest.mark.parametrize(("before", "after"), [(0.02, 0.3), (0.3, 0.01), (None, 0.1)])
def test_a_new_budget_flags_as_if_it_had_always_held(before, after):
    monitor = started(budget=before)
    monitor.set_terms(budget=after)
    changed = feed(monitor, 4_000, 6_000)
    always = feed(started(budget=after), 4_000, 6_000)
    assert np.array_equal(changed.score, always.score)
    assert np.count_nonzero(changed.flag != always.flag) <= 5
    assert changed.flag.any()


def test_costs_replace_a_budget_from_the_next_item():
    monitor = started(budget=0.01)
    monitor.set_terms(miss_cost=9)
    scores = feed(monitor, 4_000, 4_500)
    assert np.array_equal(scores.flag, scores.score > 0.1)
    assert monitor.model.budget is None


@pytest.mark.parametrize("memory", [None, 10])
def test_terms_are_saved(tmp_path, memory):
    monitor = started(memory, miss_cost=5)
    monitor.set_terms(budget=0.005)
    monitor.save(tmp_path / "state")
    loaded = belated.Monitor.load(tmp_path / "state")
    assert loaded.model == monitor.model
    assert np.array_equal(feed(loaded, 4_000, 5_000).flag, feed(monitor, 4_000, 5_000).flag)


def test_terms_reach_checkpoints_and_each_kind(tmp_path):
    monitor = belated.Monitor(belated.Hindsight(budget=0.5), positive=["fraud", "default"])
    kinds = np.where(np.isnan(EVENT_TIME[:1_000]), None, np.resize(["fraud", "default"], 1_000))
    feed(monitor, 0, 1_000, outcome=kinds)
    monitor.observe_many(["stray"], X[:1], [TIME[999] + 1e8])
    monitor.set_terms(budget=0.004)
    monitor.save(tmp_path / "state")
    for each in (monitor, belated.Monitor.load(tmp_path / "state")):
        assert each.observe_many(range(1_000, 1_400), X[1_000:1_400], TIME[1_000:1_400]).flag.mean() < 0.02
        assert list(each.strays()) == ["stray"]
        assert each.model.budget == 0.004


def test_terms_before_any_item_and_the_same_terms_again():
    monitor = belated.Monitor(belated.Hindsight())
    monitor.set_terms(budget=0.1)
    feed(monitor, 0, 4_000)
    monitor.set_terms(budget=0.1)
    assert np.array_equal(feed(monitor, 4_000, 5_000).flag, feed(started(budget=0.1), 4_000, 5_000).flag)


@pytest.mark.parametrize("terms", [{"budget": 2}, {"budget": "5%"}, {"miss_cost": 0}, {"budget": 0.1, "miss_cost": 2}])
def test_bad_terms_change_nothing(terms):
    monitor = belated.Monitor(belated.Hindsight(budget=0.2))
    with pytest.raises(belated.InputError):
        monitor.set_terms(**terms)
    assert monitor.model.budget == 0.2


def test_other_models_have_no_terms():
    with pytest.raises(belated.InputError, match="Only Hindsight"):
        belated.Monitor(belated.OOB()).set_terms(budget=0.1)
