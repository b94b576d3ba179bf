import numpy as np
import pandas as pd
import pytest
from repos import Repo, import_long_history

import belated

TAG = "<script>document.title = 'ran'</script><img src=//127.0.0.1:1/x>"


@pytest.fixture
def frame():
    X, time, event_time = belated.generate(4_000, event_rate=0.2)
    return pd.DataFrame({TAG: X[:, 1] + X[:, 2], "idle": X[:, 5], "time": time, "event_time": event_time})


def visit(browser, path, n_charts):
    page, requests = browser.new_page(viewport={"width": 420, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri(), wait_until="networkidle")
    assert requests == [path.as_uri()]
    assert page.locator("script, img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    charts = page.locator("svg").all()
    assert len(charts) == n_charts
    for chart in charts:
        assert chart.bounding_box()["height"] > 150
        # A line or a bar in the first model's colour, and not only the legend's.
        marks = chart.locator("path[style*='#0b6fb8']").all()
        assert max(max(box["width"], box["height"]) for box in (mark.bounding_box() for mark in marks) if box) > 80
    return page


def test_the_stream_page_draws_offline_and_keeps_a_column_name_as_text(browser, cli, write, frame, tmp_path):
    shown = cli.json("evaluate", write(frame.to_csv(index=False)), "--report", tmp_path / "page.html")
    page = visit(browser, tmp_path / "page.html", 4)
    assert page.locator(".verdict").all_inner_texts() == shown["verdicts"]
    assert f"high {TAG}" in page.inner_text("body")


def test_the_forecast_page_keeps_a_segments_name_as_text(browser, cli, write, frame, tmp_path):
    path = write(frame.assign(shop=np.where(frame.idle > frame.idle.median(), TAG, "plain")).to_csv(index=False))
    shown = cli.json("forecast", path, "--as-of", frame.time.max(), "--by", "shop", "--report", tmp_path / "page.html")
    page = visit(browser, tmp_path / "page.html", 4)
    assert page.locator(".verdict").all_inner_texts() == shown["verdicts"]
    assert TAG in page.locator("td").all_inner_texts()


def test_the_table_page(browser, cli, write, frame, tmp_path):
    path = write(frame.assign(event_time=frame.event_time.notna())[:300].to_csv(index=False))
    cli("table", "cv", path, "--target", "last", "--repeats", 1, "--report", tmp_path / "page.html")
    assert "ensemble" in visit(browser, tmp_path / "page.html", 2).inner_text("table")


def test_the_backtest_page(browser, cli, tmp_path):
    import_long_history(repo := Repo(tmp_path / "repo"))
    cli("git", "backtest", "--repo", repo.path, "--report", tmp_path / "page.html")
    assert "beats the baseline" in visit(browser, tmp_path / "page.html", 4).inner_text(".verdict")


def test_pages_with_nothing_to_draw_say_why(cli, write, frame, tmp_path):
    cli("evaluate", write(frame.assign(event_time=np.nan)[:50].to_csv(index=False)), "--report", tmp_path / "page.html")
    assert "No item is left to judge" in (tmp_path / "page.html").read_text()
    Repo(tmp_path / "repo").commit("Start", {"README": "x"})
    cli("git", "backtest", "--repo", tmp_path / "repo", "--report", tmp_path / "page.html")
    assert "too little history" in (tmp_path / "page.html").read_text()
