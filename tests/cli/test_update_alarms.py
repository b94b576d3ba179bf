import pandas as pd
import pytest

import belated


@pytest.fixture
def nights(cli, tmp_path):
    """A state, and two versions of the next night: as it is, and with one column gone."""
    X, time, event_time = belated.generate(6_400, event_rate=0.2)
    frame = pd.DataFrame(X).add_prefix("x").assign(id=range(len(X)), time=time, event_time=event_time)
    files = {"past": frame[:6_000], "sound": frame[6_000:], "broken": frame[6_000:].assign(x1=None)}
    for name, part in files.items():
        part.to_csv(tmp_path / name, index=False)
    cli("update", tmp_path / "state", tmp_path / "past", "--budget", "5%")
    return tmp_path / "state", tmp_path / "sound", tmp_path / "broken"


def test_an_alarm_is_printed_and_can_stop_an_update(cli, nights, tmp_path):
    state, _, broken = nights
    before = state.read_bytes()
    stopped = cli("update", state, broken, "--fail-on-alarm", "--predictions", tmp_path / "out", exit_code=3)
    assert "Alarm: 'x1'" in stopped.stderr
    assert (state.read_bytes(), (tmp_path / "out").exists()) == (before, False)
    assert "x1" in [alarm["column"] for alarm in cli.json("update", state, broken)["alarms"]]
    assert state.read_bytes() != before


def test_a_new_budget_changes_flags_and_no_score(cli, nights):
    state, sound, _ = nights
    expected = pd.DataFrame(cli.json("score", state, sound)["rows"])
    assert "new budget" in cli("update", state, "--budget", "30%").stderr
    rows = pd.DataFrame(cli.json("update", state, sound, "--fail-on-alarm")["rows"])
    assert rows.score.equals(expected.score)
    assert expected.flag.mean() < 0.1 < 0.2 < rows.flag.mean()
    cli("update", state, "--miss-cost", 9, "--false-alarm-cost", 2)
    cli("update", state, "--miss-cost", 5)
    assert belated.Monitor.load(state).model.terms[1:] == (None, 5, 2)
