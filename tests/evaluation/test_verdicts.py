import json
import runpy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm
from sklearn import metrics as peer

import belated
from belated import InputError, Monitor
from belated.data.durations import DAY, as_duration
from belated.data.features import Features
from belated.evaluation.contenders import Contender
from belated.evaluation.figures import blocks_of, difference, estimate, measure_figures
from belated.evaluation.question import Question
from belated.stream.history import History


def stream(n=3_000, **shape):
    X, time, event_time = belated.generate(n, **{"n_features": 8, "gap": "4h", "event_rate": 0.15} | shape)
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(time=time, event_time=np.where(event_time < time[-1], event_time, np.nan))


@pytest.fixture(scope="module")
def frame():
    return stream()


@pytest.fixture
def save(write):
    return lambda frame: write(frame.to_csv(index=False))


def judged(frame, result, horizon=90 * DAY):
    """The rows whose horizon has ended, with their label and predictions."""
    frame = frame.assign(**result.predictions(), label=frame.event_time - frame.time <= horizon)
    return frame[frame.time + horizon <= frame.time.max()]


@pytest.mark.parametrize("seed", range(4))
def test_each_replicate_is_the_figure_without_its_block(seed):
    random = np.random.default_rng(seed)
    truth, amount = random.random(400) < 0.3, random.random(400)
    score = norm.cdf(truth + random.normal(size=400)).round(seed + 1)
    question = Question(1, 1, budget=0.2, miss_cost=5)
    figures = measure_figures(truth, Contender(score, score > 0.6, score), question, amount)
    for block in (0, 7, 20):
        kept = blocks_of(400) != block
        y, s, a = truth[kept], score[kept], amount[kept]
        edge = np.sort(s)[::-1][len(s) // 5 - 1]
        within = (s > edge) + (s == edge) * (len(s) // 5 - (s > edge).sum()) / (s == edge).sum()
        expected = {
            "auc": peer.roc_auc_score(y, s),
            "average_precision": peer.average_precision_score(y, s),
            "log_loss": peer.log_loss(y, s.clip(1e-6, 1 - 1e-6)),
            "recall": peer.recall_score(y, s > 0.6),
            "recall_at_budget": (within * y).sum() / y.sum(),
            "precision_at_budget": (within * y).sum() / within.sum(),
            "amount_at_budget": (within * y * a).sum() / (y * a).sum(),
            "amount_caught": a[y & (s > 0.6)].sum() / a[y].sum(),
            "cost": (5 * (y & (s <= 0.6)).sum() + (~y & (s > 0.6)).sum()) * 400 / len(y),
        }
        assert {key: figures[key][block] for key in expected} == pytest.approx(expected)


def test_the_last_moment_of_a_horizon_is_within_it():
    time = np.array([0.0, 1, 2, 20, 21])
    delay = np.array([9, 10, 11, 10, 1])
    history = History(Features.from_numbers({"x": time}), time, time + delay)
    # The fourth item's horizon ends with the data, and the fifth is still young.
    assert Question(wait=5, horizon=10).labels(history, end=30).tolist() == [True, True, False, True]


def test_intervals_cover_a_known_difference_and_stay_in_range():
    def measured(random, n):
        truth = random.random(n) < 0.1
        scores = (norm.cdf(shift * truth + random.normal(size=n) - 1.5) for shift in (1.5, 1.0))
        return [measure_figures(truth, Contender(each, each > 0.3, each), Question(1, 1, 0.1, 5)) for each in scores]

    keys = ("auc", "average_precision", "log_loss", "recall_at_budget", "cost")
    true = {key: difference(*measured(np.random.default_rng(999), 500_000), key).value for key in keys}
    true["cost"] *= 3_000 / 500_000
    covered = []
    for seed in range(300):
        leads = [difference(*pair, key) for pair in [measured(np.random.default_rng(seed), 3_000)] for key in keys]
        covered.append([lead.low <= true[key] <= lead.high for key, lead in zip(keys, leads, strict=True)])
    assert ((np.mean(covered, axis=0) >= 0.9) & (np.mean(covered, axis=0) <= 0.99)).all()
    truth = np.arange(400) % 10 == 0
    score = np.where(np.arange(400) == 0, 0.0, truth) + np.arange(400) / 1e4
    assert estimate(measure_figures(truth, Contender(score, truth), Question(1, 1)), "auc").high == 1


@pytest.mark.parametrize("options", [{}, {"budget": 0.1}, {"miss_cost": 8}], ids=["auc", "budget", "costs"])
def test_with_no_signal_hardly_any_verdict_says_beats(options):
    wins = 0
    for seed in range(200 if not options else 60):
        frame = stream(1_200, seed=seed, gap="8h")
        frame.iloc[:, :8] = np.random.default_rng(seed + 1_000).normal(size=(1_200, 8))
        wins += "beats" in repr(belated.evaluate(frame, belated.Hindsight(max_examples=512), **options))
    assert wins <= 0.05 * (seed + 1)


@pytest.mark.parametrize("model", ["hindsight", "odasc"])
def test_the_label_is_an_event_within_the_horizon(frame, model):
    result = belated.evaluate(frame, model, horizon="20d")
    rows = judged(frame, result, 20 * DAY)
    assert (result["judged"], result["events"], result["young"]) == (len(rows), rows.label.sum(), 3_000 - len(rows))
    assert result["models"][model]["auc"] == pytest.approx(peer.roc_auc_score(rows.label, rows.score))
    assert result["share_of_events_within_horizon"] == ((frame.event_time - frame.time).dropna() <= 20 * DAY).mean()
    live = Monitor(getattr(belated, {"odasc": "ODaSC"}.get(model, "Hindsight"))(), horizon="20d")
    live.observe_many(frame.index, frame.iloc[:, :8], frame.time, frame.event_time)
    assert live.evaluate().metrics == result.metrics


def test_python_returns_what_the_command_prints(cli, frame, save):
    path = save(frame.assign(old=frame.x1))
    options = ["--budget", "5%", "--rival", "old", "--amount", "x0", "--by", "x2"]
    for data in (path, frame.assign(old=frame.x1), pl.DataFrame(frame.assign(old=frame.x1).to_dict("list"))):
        result = belated.evaluate(data, budget=0.05, rival="old", amount="x0", by="x2")
        assert json.loads(json.dumps(result.to_dict())) == cli.json("evaluate", path, *options)
    assert repr(result) + "\n" == cli("evaluate", path, *options).stdout
    assert "<table" in result._repr_html_()
    assert "<html" not in result._repr_html_()
    with pytest.raises(InputError, match="no column 'when'"):
        belated.evaluate(frame, time="when")


@pytest.mark.parametrize("budget", [0.01, 0.05, 0.6])
def test_everyone_flags_by_the_same_budget(frame, budget):
    coarse = frame.assign(**{name: frame[name] > 1 for name in frame.columns[:8]}, old=frame.x1.round())
    result = belated.evaluate(coarse, ["hindsight", "odasc"], budget=budget, rival="old")
    for name in ("old", "baseline"):
        assert result.metrics[name]["flagged"] == pytest.approx(budget, rel=0.35)
    assert result.metrics["odasc"]["flagged"] == pytest.approx(budget, abs=0.04)  # its scores rise as it learns
    assert "recall at a budget" in result.verdicts[0]


def test_costs_are_totalled_and_lead_the_verdict(frame):
    result = belated.evaluate(frame, miss_cost=6, false_alarm_cost=2)
    rows = judged(frame, result)
    assert (
        result.metrics["hindsight"]["cost"] == 6 * (rows.label & ~rows.flag).sum() + 2 * (~rows.label & rows.flag).sum()
    )
    assert result.metrics["baseline"]["flagged"] < 0.3
    assert result.verdicts[0].startswith("hindsight beats the baseline in total cost")


def test_a_rival_is_no_feature_and_is_judged_its_better_way_round(frame):
    risk = frame.x1 + frame.x2
    plain = belated.evaluate(frame)
    rows = judged(frame, plain)
    for old in (risk, 700 - 50 * risk):
        result = belated.evaluate(frame.assign(old=old), rival="old")
        assert result.metrics["hindsight"] == plain.metrics["hindsight"]
        assert result["models"]["old"]["auc"] == pytest.approx(peer.roc_auc_score(rows.label, risk[: len(rows)]))
        assert " old in AUC" in result.verdicts[1]
    assert (
        belated.evaluate(frame.assign(old=risk), rival="old", keep="old").metrics["hindsight"]
        != plain.metrics["hindsight"]
    )
    rule = belated.evaluate(frame.assign(old=np.where(risk > 1, "yes", "no")), rival="old")
    assert rule.metrics["old"]["flagged"] == (risk[: len(rows)] > 1).mean()
    grades = belated.evaluate(frame.assign(old=pd.cut(risk, 5, labels=list("ABCDE")).astype(str)), rival="old")
    assert grades.metrics["old"]["auc"] > 0.65


def test_segments_and_periods_account_for_every_judged_item(frame):
    frame = frame.assign(shop=np.where(frame.x5 > 0, "North", np.where(frame.x5 > -1, "South", None)))
    result = belated.evaluate(frame, by="shop")
    rows = judged(frame, result)
    north = rows[rows.shop == "North"]
    assert [each["segment"] for each in result["segments"]] == ["(gap)", "North", "South"]
    assert result["segments"][1]["models"]["hindsight"]["auc"] == pytest.approx(
        peer.roc_auc_score(north.label, north.score)
    )
    for groups in (result["segments"], result["periods"]):
        assert np.sum([(each["items"], each["events"]) for each in groups], axis=0).tolist() == [
            len(rows),
            rows.label.sum(),
        ]


def test_a_decay_is_named():
    frame = stream(8_000, gap="2h")
    assert "worse lately" not in repr(belated.evaluate(frame))
    frame.iloc[4_500:, :8] = np.random.default_rng(0).normal(size=(3_500, 8))
    assert "hindsight has done worse lately" in repr(belated.evaluate(frame))


@pytest.mark.parametrize(
    "trend",
    [
        lambda frame: frame.index + 50_000,
        lambda frame: -frame.index,
        lambda frame: pd.to_datetime(frame.time, unit="s").dt.strftime("%Y-%m-%d"),
        lambda frame: frame.index + np.random.default_rng(0).normal(0, 20, len(frame)),
    ],
    ids=["rising", "falling", "a date", "noisy"],
)
def test_a_trend_cannot_capture_the_baseline(frame, trend):
    assert belated.evaluate(frame.assign(order=trend(frame)))["baseline"] == belated.evaluate(frame)["baseline"]


def test_a_baseline_no_better_than_chance_is_said_to_be():
    frame = stream(4_000)
    frame.event_time = (frame.time + DAY).where((frame.x1 * frame.x2 > 0.5) & (frame.index % 4 > 0))
    assert "The baseline does no better than chance" in repr(belated.evaluate(frame))


def leaks(frame):
    random = np.random.default_rng(0)
    has_event = frame.event_time.notna()
    slips = random.random(len(frame)) < 0.01
    return {
        "a reason with a few blanks": np.where(has_event & ~slips, "fraud", None),
        "a note of its own for each": np.where(has_event ^ slips, frame.index.map("note {}".format), None),
        "a number with noise": has_event * 3.2 + random.normal(size=len(frame)),
        "a code in the middle": np.where(has_event ^ slips, 5, random.choice([1, 9], len(frame))),
        "within the horizon alone": (frame.event_time - frame.time <= 10 * DAY) * 1.0,
        "a last change's date": pd.to_datetime((frame.event_time + 2 * DAY).fillna(frame.time), unit="s"),
    }


@pytest.mark.parametrize("kind", leaks(stream(50)))
def test_a_near_leak_is_refused_by_name_unless_it_is_kept(cli, frame, save, tmp_path, kind):
    path = save(frame.assign(extra=leaks(frame)[kind]))
    for command in (["evaluate"], ["update", tmp_path / "state"]):
        assert "'extra' gives the label away" in cli.error(*command, path, "--horizon", "10d")
    assert cli.json("evaluate", path, "--horizon", "10d", "--keep", "extra")["items"] == 3_000


def test_a_weaker_leak_is_named(frame):
    noisy = frame.event_time.notna() * 2.2 + np.random.default_rng(0).normal(size=len(frame))
    assert "'extra' carries most of the lead" in repr(belated.evaluate(frame.assign(extra=noisy)))
    assert "carries most" not in repr(belated.evaluate(frame))


@pytest.mark.parametrize(("delay", "gap"), [("4min", "20s"), ("7d", "30min"), ("2y", "2d")])
@pytest.mark.parametrize("model", ["hindsight", "odasc"])
def test_with_no_option_the_horizon_fits_the_delays_and_is_saved(cli, save, tmp_path, delay, gap, model):
    path = save(stream(4_000, median_delay=delay, gap=gap, delay="exponential"))
    shown = cli.json("evaluate", path, "--model", model)
    assert 1 <= shown["horizon_seconds"] / as_duration(delay, "delay") <= 5
    assert shown["judged"] > 2_000
    assert any(note.startswith("Chose a horizon") for note in shown["notes"])
    account = cli.json("update", tmp_path / "state", path, "--model", model)["evaluation"]
    live = Monitor.load(tmp_path / "state")
    assert (live.wait, live.horizon) == (shown["wait_seconds"], shown["horizon_seconds"])
    assert account["models"] == shown["models"]


def test_defaults_that_fit_stand_and_a_young_state_keeps_them(cli, frame, save, tmp_path):
    assert belated.evaluate(frame)["horizon_seconds"] == 90 * DAY
    cli("update", tmp_path / "state", save(stream(2_000, gap="5min")))
    assert Monitor.load(tmp_path / "state").horizon == 90 * DAY


@pytest.mark.parametrize("name", ["billing", "retail-orders", "sba", "uslapse"])
def test_the_figures_agree_with_the_independent_judge(shared, name):
    pytest.importorskip("lightgbm", reason="the judge needs LightGBM")
    path = shared / f"data/late/{name}.csv.gz"
    judge = runpy.run_path(shared / "tools/rivals.py")["Stream"](path)
    result = belated.evaluate(path, **judge.facts, skip=int(judge.judged[0]))
    ours = result.metrics["hindsight"]
    assert result["judged"] == len(judge.judged)
    assert [ours["auc"], ours["average_precision"], ours["relative_log_loss"]] == pytest.approx(
        list(judge.judge(result.predictions()["score"]).values())
    )
