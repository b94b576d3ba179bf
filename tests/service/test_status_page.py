import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from services import WAIT, Server, feed, make_items

import belated

HOSTILE = '</td><script>document.title="ran"</script><img src=x onerror=alert(1)>\u202e{{7*7}}'


@pytest.fixture(scope="module")
def hostile_server(tmp_path_factory):
    items, event_time = make_items(6_000)
    for row, item in enumerate(items):
        item["id"] += HOSTILE
        shop = item["features"].pop("shop")
        item["features"][f"shop{HOSTILE}"] = f"{HOSTILE}{shop}" if row < 5_600 else f"renamed{HOSTILE}{shop}"
    monitor = belated.Monitor(belated.Hindsight(), WAIT)
    feed(monitor, items[:5_600], event_time)
    monitor.save(state := tmp_path_factory.mktemp("hostile") / "<b>live.state")
    with Server(state) as server:
        server.post("/items", items[5_600:])
        yield server


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_a_page_needs_no_network_and_keeps_text_as_text(browser, hostile_server, path):
    page = browser.new_page(viewport={"width": 420, "height": 800})
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(hostile_server.url + path, wait_until="networkidle")
    assert asked == [hostile_server.url + path]
    assert page.locator("script, img, b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    assert "<script>document.title" in page.inner_text("main")
    if path == "/":
        headings = ["Alarms", "Volume", "Flag rate", "Performance by period", "Forecast", "Top suspects"]
        assert page.locator("h2").all_inner_texts() == headings
        assert "shop</td>" in page.inner_text("section:first-child")
        assert "\u202e" not in page.inner_text("main")


def test_a_page_of_another_site_cannot_post(browser, hostile_server):
    class Blank(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    site = HTTPServer(("127.0.0.1", 0), Blank)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    page = browser.new_page()
    page.goto(f"http://127.0.0.1:{site.server_port}")
    script = """async url => {
        const body = JSON.stringify({id: "from a page", features: {}});
        await fetch(url, {method: "POST", mode: "no-cors", body});
        await fetch(url, {method: "POST", mode: "no-cors", body: new Blob([body])});
        return fetch(url, {method: "POST", body, headers: {"Content-Type": "application/json"}}).catch(() => "blocked");
    }"""
    assert page.evaluate(script, f"{hostile_server.url}/items") == "blocked"
    site.shutdown()
    site.server_close()
    assert hostile_server.ask("GET", "/items/from%20a%20page")[0] == 404
