import numpy as np
import pytest
from sklearn import metrics as peer

from belated.evaluation.metrics import caught_in_top, gmean_margin, measure


def test_recalls_fade_on_their_own_class():
    truth, flag = np.array([1, 0, 1, 0], bool), np.array([1, 0, 0, 0], bool)
    result = measure(truth, flag * 1.0, flag, skip=1)
    assert result["recall_1"] == pytest.approx((1 + 2 * 0.99 / 1.99) / 3)
    assert result["gmean"] == pytest.approx((1 + 2 * (0.99 / 1.99) ** 0.5) / 3)
    assert result["recall_0"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_pooled_metrics_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth = random.random(500) < 0.2
    score = np.round(truth + random.normal(size=500), 1)
    result = measure(truth, score, score > 0.5, skip=100)
    truth, score = truth[100:], score[100:]
    assert result["auc"] == pytest.approx(peer.roc_auc_score(truth, score))
    assert result["mcc"] == pytest.approx(peer.matthews_corrcoef(truth, score > 0.5))
    assert result["precision"] == pytest.approx(peer.precision_score(truth, score > 0.5))


def test_the_top_tenth_shares_out_ties():
    truth, score = np.arange(20) % 4 == 0, np.r_[9, [5] * 4, np.zeros(15)]
    assert caught_in_top(truth, score, 0.1) == pytest.approx((1 + 1 / 4) / 5)


def test_intervals_cover_the_truth_about_95_times_in_100():
    covered = []
    for seed in range(300):
        random = np.random.default_rng(seed)
        truth = random.random(2_000) < 0.1
        one, other = ((score, score > 0.5) for score in truth + random.normal(size=(2, 2_000)))
        lead = measure(truth, *one)["gmean"] - measure(truth, *other)["gmean"]
        covered.append(abs(lead) < gmean_margin(truth, one[1], other[1]))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.04)
