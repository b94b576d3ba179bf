import numpy as np
import pandas as pd
import pytest
from scipy import stats

import belated
from belated.evaluation.metrics import measure
from belated.experiments import odasc
from belated.experiments.significance import compare, holm, rank_methods
from belated.stream.reading import as_history


@pytest.fixture(scope="module")
def history():
    return as_history(*belated.generate(2_600, event_rate=0.3, median_delay="20d"))


@pytest.mark.parametrize(
    ("method", "setting", "model"),
    [
        ("odasc", (10, 0.95, 0.9), lambda seed: belated.ODaSC(n_trees=10, decay=0.95, delta=0.9, seed=seed)),
        ("oob", (30, 0.9, 1.0), lambda seed: belated.OOB(n_trees=30, decay=0.9, seed=seed)),
        ("ob", (5, 1.0, 1.0), lambda seed: belated.OB(n_trees=5, seed=seed)),
    ],
)
def test_a_shared_cell_equals_a_replay_of_its_own(history, method, setting, model):
    variant, setting = odasc.Variant(history, method), odasc.Setting(*setting)
    replays = [belated.replay(model(seed), *history[:3]) for seed in range(2)]
    assert (variant.run(setting, 1).score == replays[1].score).all()
    alone = [measure(variant.truth[:2_000], each.score[:2_000], each.flag[:2_000])["gmean"] for each in replays]
    assert variant.search(2)[setting] == pytest.approx(np.mean(alone))


def test_the_oracles_and_the_random_confidence(history):
    setting = odasc.Setting(5, 0.99, 0.8)
    assert odasc.Variant(history, "odasc-opt").run(setting, 0).rmse == 0
    assert odasc.Variant(history, "odasc-rnd").run(setting, 0).rmse == pytest.approx(3**-0.5, abs=0.02)
    filtered = odasc.Variant(history, "odasc-flt")
    assert not filtered.truth[filtered.turns["item"][filtered.turns["role"] == 0]].any()


def test_ranks_and_holms_correction_on_a_worked_case():
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    ranking = rank_methods(np.array([[3, 2, 1]] * 8))
    assert ranking.mean_ranks.tolist() == [1, 2, 3]
    assert ranking.friedman == pytest.approx(stats.chi2.sf(16, 2))
    assert ranking.p_values[1:] == pytest.approx([2 * stats.norm.sf(2), 4 * stats.norm.sf(4)])


def test_a_comparison_calls_only_a_significant_lead_a_win():
    ours = np.linspace(0.6, 0.8, 10)
    steps = np.arange(1, 11) / 100
    scores = {"ours": ours, "weak": ours - steps, "strong": ours + steps, "mixed": ours - steps * (-1) ** np.arange(10)}
    weak, strong, mixed = compare("ours", "auc", scores)
    assert [each.verdict for each in (weak, strong, mixed)] == ["better", "worse", "not significant"]
    assert (weak.wins, weak.losses, mixed.wins) == (10, 0, 5)
    assert weak.p_value == pytest.approx(3 * 2 / 2**10)  # all ten signs agree, and it is one of three tests
    assert rank_methods(np.ones((4, 3))).friedman == 1


def test_the_protocol_keeps_the_papers_order_on_its_streams(cli, shared, tmp_path):
    shown = cli.json(
        "reproduce", "odasc", "--data", shared / "data/streams", "--out", tmp_path, "--seeds", 2, "--jobs", 1
    )
    means = pd.read_csv(tmp_path / "results.csv").groupby("method").gmean.mean()
    assert shown["missing"] == ["rails", "rust", "tensorflow"]
    assert means["odasc"] > max(0.608, means["oob"]) > means["ob"]
