import numpy as np
import pytest
from sklearn import metrics as peer

from belated.stream.metrics import measure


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
