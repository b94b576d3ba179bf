import numpy as np
import pytest

from belated.tabular.thresholds import Goal, HeldOut


@pytest.mark.parametrize("seed", range(10))
def test_each_goal_gets_the_best_threshold_that_reaches_it(seed):
    random = np.random.default_rng(seed)
    chance = random.uniform(0.02, 0.98, 200).round(2)
    y = random.random(200) < chance
    weights = random.integers(1, 4, 200).astype(float)

    def figures(threshold):
        flag = chance > threshold
        caught = weights @ (flag & y)
        return caught / (weights @ y), caught / max(weights @ flag, 1), weights @ flag / weights.sum()

    recall, precision, flagged = np.transpose([figures(each) for each in (0, *chance)])
    held_out = HeldOut(chance, y, weights)
    assert figures(Goal(recall=0.8).choose(held_out))[2] == flagged[recall >= 0.8].min()
    assert figures(Goal(precision=0.7).choose(held_out))[0] == recall[precision >= 0.7].max()
    assert figures(Goal(budget=0.25).choose(held_out))[2] == flagged[flagged <= 0.25].max()
