import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import belated
from belated.cli.status import status, tell_alarms
from belated.live.alarms import Alarm

X, TIME, EVENT_TIME = belated.generate(4_000)
EVENT_TIME[TIME[-1] < EVENT_TIME] = np.nan
SAVED = sorted((Path(__file__).parents[1] / "saved").glob("*.state"))


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(status, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stdout


def save(path, model, n_items=4_000, X=X):
    monitor = belated.Monitor(model)
    if n_items:
        monitor.observe_many(range(n_items), X[:n_items], TIME[:n_items], EVENT_TIME[:n_items])
    monitor.save(path)
    return monitor


def test_the_document_accounts_for_every_item(tmp_path):
    state = tmp_path / "state"
    monitor = save(state, belated.Hindsight(budget=0.1))
    before = state.read_bytes()
    document = json.loads(run(state, "--json", "--suspects", 3, "--fail-on-alarm"))
    assert document == monitor.summary(3).as_document()
    assert (document["model"], document["budget"], document["clock"]) == ("hindsight", 0.1, TIME[-1])
    periods = document["periods"]
    assert sum(period["items"] for period in periods) == 4_000
    for count in ("judged", "events"):
        assert sum(period[count] or 0 for period in periods) == monitor.evaluate().counts[count]
    assert periods[1]["auc"] > 0.5
    assert periods[-1]["auc"] is None
    assert [each["id"] for each in document["suspects"]] == list(monitor.suspects(3))
    assert state.read_bytes() == before


def test_an_alarm_is_shown_and_can_fail_the_command(tmp_path):
    state = tmp_path / "state"
    broken = X.copy()
    broken[-400:, 1] = np.nan
    save(state, belated.Hindsight(miss_cost=5), X=broken)
    text = run(state)
    assert "Alarm: 'x1' is missing in 100% of the latest 400 items" in text
    assert "5 for a miss" in text
    [alarm] = json.loads(run(state, "--json", "--fail-on-alarm", exit_code=3))["alarms"]
    assert (alarm["kind"], alarm["column"]) == ("missing", "x1")


@pytest.mark.parametrize("n_items", [0, 1, 300])
@pytest.mark.parametrize("model", [belated.Hindsight(), belated.OOB()])
def test_a_young_state_has_no_verdict(tmp_path, model, n_items):
    state = tmp_path / "state"
    save(state, model, n_items)
    assert "no verdict" in run(state, "--suspects", 5)
    document = json.loads(run(state, "--json", "--suspects", 5))
    assert document["counts"]["items"] == n_items
    assert document["alarms"] == document["suspects"] == []


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.name)
def test_states_of_version_1(path):
    assert json.loads(run(path, "--json"))["counts"] == belated.Monitor.load(path).counts()


def test_alarms_go_to_stderr_without_control_codes(capsys):
    tell_alarms([Alarm("missing", "a\x1b", "a\x1b is missing.")])
    assert capsys.readouterr() == ("", "Alarm: a\\x1b is missing.\n")
