import numpy as np
import pandas as pd
import pytest

import belated

DAY = 86_400
DURATIONS = ("--wait", "10d", "--horizon", "30d")


@pytest.fixture(scope="module")
def frame():
    X, time, event_time = belated.generate(4_000, event_rate=0.2)
    columns = {"id": np.arange(4_000), "time": time, "event_time": np.where(event_time <= time[-1], event_time, np.nan)}
    shop = np.where(X[:, 0] > np.median(X[:, 0]), "north", "south")
    return pd.DataFrame(columns).assign(x=X[:, 1], price=np.exp(X[:, 2]).round(2), shop=shop)


@pytest.fixture
def path(frame, write):
    return write(frame.to_csv(index=False))


def test_the_command_and_the_function_agree(cli, frame, path):
    shown = cli.json("forecast", path, *DURATIONS, "--amount", "price", "--by", "shop", "--period", "month")
    result = belated.forecast(path, wait="10d", horizon="30d", amount="price", by="shop", period="month")
    assert shown == result.to_dict()
    total = shown["total"]
    is_seen = frame.event_time - frame.time <= 30 * DAY
    assert total["seen"] == is_seen.sum()
    assert total["amount"]["seen"] == pytest.approx(frame.price[is_seen].sum())
    assert total["interval"][0] < total["to_come"] < total["interval"][1]
    assert all({"seen", "to_come", "interval"} <= set(each) for each in shown["cohorts"])
    assert [each["segment"] for each in shown["segments"]] == ["north", "south"]
    assert "a plain life table by" in repr(result)
    assert "money to come" in result._repr_html_()


def test_as_of_ignores_all_that_came_later(frame):
    date = int(frame.time[3_000])
    then = frame[frame.time <= date].assign(event_time=lambda rows: rows.event_time.where(rows.event_time <= date))
    first, second = (belated.forecast(each, horizon="30d", as_of=date).to_dict() for each in (frame, then))
    assert first == second


def test_within_counts_the_nearer_events(frame):
    soon, all_told, beyond = (belated.forecast(frame, horizon="30d", within=each) for each in ("3d", None, "1y"))
    assert 0 < soon["total"]["to_come"] < all_told["total"]["to_come"] / 2
    assert "in the next 3d" in soon["verdicts"][0]
    assert beyond["total"] == all_told["total"]
    assert "longer horizon" in beyond["notes"][0]


def test_closed_items_have_nothing_to_come_and_kinds_are_told_apart(frame):
    has_event = frame.event_time.notna()
    events = frame[["id"]].assign(
        event_time=frame.event_time.where(has_event, frame.time + 15 * DAY),
        outcome=np.where(has_event, np.where(frame.id % 4, "default", "fraud"), "repaid"),
    )
    asked = {"horizon": "30d", "as_of": frame.time.max()}
    items = frame.drop(columns="event_time")
    total = belated.forecast(items, events=events, positive=["default", "fraud"], **asked)["total"]
    assert total["open"] < belated.forecast(frame, **asked)["total"]["open"]
    assert total["kinds"]["default"] > 1.5 * total["kinds"]["fraud"] > 0


def test_a_state_forecasts_as_its_history_does(cli, frame, path, tmp_path):
    state = tmp_path / "saved.state"
    cli("update", state, path, *DURATIONS)
    saved = state.read_bytes()
    shown = cli.json("forecast", state, "--amount", "price", "--by", "shop")
    assert shown["total"] == cli.json("forecast", path, *DURATIONS, "--amount", "price")["total"]
    assert {each["segment"] for each in shown["segments"]} == {
        f"as item {id}" for id in frame.groupby("shop").id.first()
    }
    assert belated.Monitor.load(state).forecast(amount="price", by="shop").to_dict() == shown
    assert belated.forecast(state, amount="price", by="shop").to_dict() == shown
    assert state.read_bytes() == saved
    assert "--horizon" in cli.error("forecast", state, "--horizon", "60d")
    assert "x, price, shop" in cli.error("forecast", state, "--by", "colour")
    assert "an amount is a number" in cli.error("forecast", state, "--amount", "shop")
    assert "belated update" in cli.error("forecast", state, "--events", path)
    state.write_bytes(saved[:-500])
    assert "cut short" in cli.error("forecast", state)


def test_a_model_without_chances_still_forecasts(frame):
    live = belated.Monitor(belated.OOB(), "10d", horizon="30d")
    with pytest.raises(belated.InputError, match="no items"):
        live.forecast()
    live.observe_many(frame.id, frame[["x"]], frame.time, frame.event_time)
    made = live.forecast()
    assert "scores" not in made.weights
    assert made.total.interval[0] < made.total.to_come < made.total.interval[1]


def test_too_little_history_gets_no_interval(cli, frame, write, tmp_path):
    page = tmp_path / "page.html"
    young = write(frame.to_csv(index=False))
    shown = cli.json("forecast", young, *DURATIONS, "--as-of", frame.time[0] + 20 * DAY, "--report", page)
    assert shown["total"]["to_come"] > 0
    assert shown["total"]["interval"] is None
    assert "There is no interval" in shown["verdicts"][-1]
    assert "may be far too low" in page.read_text()


@pytest.mark.parametrize("n_items", [1, 500])
def test_no_events_give_no_forecast(cli, frame, write, tmp_path, n_items):
    path = write(frame.assign(event_time=np.nan)[:n_items].to_csv(index=False))
    shown = cli.json("forecast", path, "--amount", "price", "--report", tmp_path / "page.html")
    assert shown["total"]["to_come"] is shown["total"]["interval"] is None
    assert "nothing to forecast from" in cli("forecast", path).stdout


def test_with_nothing_open_nothing_is_to_come(cli, path, tmp_path):
    shown = cli.json("forecast", path, *DURATIONS, "--as-of", "2090-01-01", "--report", tmp_path / "page.html")
    assert (shown["total"]["to_come"], shown["total"]["interval"]) == (0, [0, 0])
    assert "no item is open" in shown["verdicts"][0]


def test_bad_requests_name_their_option(cli, frame, path):
    assert "--within" in cli.error("forecast", path, "--within", "soon")
    assert "--within" in cli.error("forecast", path, "--within", "0d")
    assert "--as-of" in cli.error("forecast", path, "--as-of", "1975-01-01")
    cli.error("forecast", path, "--report", path)
    with pytest.raises(belated.InputError, match="period"):
        belated.forecast(frame, period="decade")
    with pytest.raises(TypeError, match="forecast"):
        belated.forecast(frame, colour="red")
