"""Closings, retractions and kinds of event, in a live run."""

import numpy as np
import pytest
from streams import DAY, MODELS, untidy

import belated
from belated import Hindsight, InputError, Monitor

KINDS = {"positive": ["fraud", "default"], "closed": "repaid"}


def with_outcomes(seed, n):
    random = np.random.default_rng(seed)
    X, time, end = untidy(seed, n)
    outcome = np.where(np.isnan(end), None, random.choice(KINDS["positive"], n))
    retracted = np.where(random.random(n) < 0.3, end + random.integers(0, 9, n) * DAY, np.nan)
    is_closed = np.isnan(end) & (random.random(n) < 0.6)
    outcome[is_closed] = "repaid"
    end = np.where(is_closed, time + random.integers(0, 25, n) * DAY, end)
    return X, time, end, outcome, retracted


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("seed", range(2))
def test_a_live_run_equals_the_replay_whenever_its_news_is_told(model, seed, tmp_path):
    n = 600
    random = np.random.default_rng(seed)
    X, time, end, outcome, retracted = with_outcomes(seed, n)
    expected = belated.replay(model, X, time, end, outcome=outcome, retracted=retracted, **KINDS)
    # Each piece is told at some point before it is needed: even before its item, or a retraction before its event.
    news = [(row, end[row], outcome[row]) for row in np.flatnonzero(np.isfinite(end))]
    news += [(row, retracted[row], None) for row in np.flatnonzero(np.isfinite(retracted))]
    told_at = np.array(
        [random.integers(max(row - 9, 0), np.searchsorted(time, at, "right") + 1) for row, at, _ in news]
    )
    live = Monitor(model, **KINDS)
    scores, frauds, start = [], [], 0
    while start < n:
        stop = min(start + random.choice([1, 1, 1, 20]), n)
        for place in random.permutation(np.flatnonzero((start <= told_at) & (told_at < stop))):
            row, at, kind = news[place]
            live.retract(row, at) if kind is None else live.report(row, at, kind)
        if stop == start + 1:
            preview = live.score(X.iloc[start].to_dict(), time[start])
            said = live.observe(start, X.iloc[start].to_dict(), time[start])
            assert (preview, preview.by_kind) == (said, said.by_kind)
        else:
            said = live.observe_many(range(start, stop), X[start:stop], time[start:stop])
        scores += np.ravel(said.score).tolist()
        frauds += np.ravel(said.by_kind.get("fraud", [])).tolist()
        if random.random() < 0.05:
            live.save(tmp_path / "state")
            live = Monitor.load(tmp_path / "state")
        start = stop
    assert scores == expected.score.tolist()
    assert frauds == list(expected.by_kind.get("fraud", []))
    assert frauds == list(live.items().get("score_fraud", []))


@pytest.fixture
def live():
    live = Monitor(Hindsight(), wait="1d", **KINDS)
    for day, id in enumerate("abc"):
        live.observe(id, {"amount": day}, f"2027-01-0{day + 1}")
    return live


def test_a_closed_item_is_no_suspect_and_takes_no_later_event(live):
    assert list(live.suspects()) == ["a"]
    live.close("a", "2027-01-03")
    live.report("a", "2027-01-05", outcome="fraud")
    assert (live.status("a"), live.suspects()) == ("closed", {})
    assert (live.counts()["closed"], live.counts()["overruled_outcomes"]) == (1, 1)


def test_a_retracted_event_stays_so_if_it_is_told_again_but_a_later_one_counts(live):
    live.report("a", "2027-01-02", outcome="FRAUD ")
    live.retract("a")
    live.report("a", "2027-01-02", outcome="fraud")
    assert (live.status("a"), live.counts()["retractions"]) == ("presumed", 1)
    live.report("a", "2027-01-06", outcome="default")
    assert live.items()["outcome"].tolist() == ["default", "", ""]
    live.retract("b")
    live.retract("nobody")
    assert live.counts()["unmatched_retractions"] == 2


def test_an_unknown_kind_or_none_is_refused_and_changes_nothing(live):
    before = live.counts()
    with pytest.raises(InputError, match="has not seen"):
        live.report_many(["a", "b"], ["2027-01-05"] * 2, ["fraud", "written off"])
    with pytest.raises(InputError, match="needs its outcome"):
        live.report("a", "2027-01-05")
    assert live.counts() == before


def test_a_prediction_still_unpacks_as_a_pair(live):
    score, _ = said = live.observe("d", {"amount": 1}, "2027-01-04")
    assert sum(said.by_kind.values()) == pytest.approx(score)
    assert live.observe("d", {"amount": 1}, "2027-01-04").by_kind == said.by_kind
