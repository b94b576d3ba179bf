import base64
import json
import socket
import time
from urllib.parse import quote

import jsonschema
import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from services import WAIT, Server, feed

import belated
from belated.live.requests import LONGEST_LIST
from belated.service.openapi import LARGEST_BODY

GOOD = {"id": "new", "features": {"amount": 1.0}}


def events_of(items, event_time):
    return [{"id": item["id"], "time": at} for item, at in zip(items, event_time.tolist(), strict=False) if at == at]


def test_single_items_and_lists_get_the_replays_scores_and_repeats_get_the_first_answer(server, stream, new):
    items, event_time = new
    answers = []
    for row in range(300):
        answers.append(server.post("/items", items[row]))
        for event in events_of(items[row:], event_time[row : row + 1]):
            server.post("/events", event)
    server.post("/events", events_of(items[300:], event_time[300:]))
    preview = server.post("/score", items[300:1_000])
    answers += server.post("/items", items[300:1_000]) + server.post("/items", items[1_000:])

    X = pd.DataFrame([item["features"] for item in stream[0]])
    replay = belated.replay(belated.Hindsight(), X, [item["time"] for item in stream[0]], stream[1], WAIT)
    assert [answer["score"] for answer in answers] == replay.score[-len(items) :].tolist()
    assert [answer["flag"] for answer in answers] == replay.flag[-len(items) :].tolist()
    assert [answer["id"] for answer in answers] == [item["id"] for item in items]
    assert preview[0] == answers[300]
    assert server.post("/items", items[5]) == answers[5]
    assert server.post("/items", items[290:310]) == answers[290:310]


def test_an_item_has_a_status_and_its_event_can_be_taken_back(server, state):
    id = "a/b ü?#1"
    before = time.time()
    answer = server.post("/items", GOOD | {"id": id})
    assert server.post("/items", [GOOD | {"id": id}]) == [answer]
    assert server.ask("GET", f"/items/{quote(id, safe='')}") == (200, answer | {"status": "waiting"})
    server.post("/events", [{"id": id}])
    assert server.ask("GET", f"/items/{quote(id)}")[1]["status"] == "confirmed"
    assert server.ask("DELETE", f"/events/{quote(id, safe='')}")[0] == 200
    assert server.ask("GET", f"/items/{quote(id)}")[1]["status"] == belated.Monitor.load(state).status(id) == "waiting"
    assert before <= belated.Monitor.load(state).clock <= time.time()
    assert server.ask("GET", "/items/other")[0] == 404


def test_a_list_reads_its_items_as_each_would_be_read_alone(server, state, new):
    items = [dict(item) for item in new[0][:6]]
    cells = [
        {"amount": "1.5", "shop": 12},
        {"AMOUNT": 2, "age": None},
        {},
        {"age": True},
        {"shop": "12"},
        {"shop": None},
    ]
    for item, features in zip(items, cells, strict=True):
        item["features"] = features
    items[2]["time"] = str(np.datetime64(int(items[2]["time"]), "s"))
    expected = feed(belated.Monitor.load(state), items, np.full(6, np.nan))
    assert [answer["score"] for answer in server.post("/items", items)] == expected


def test_a_new_state_with_kinds_takes_its_features_from_the_first_request(tmp_path, new):
    belated.Monitor(belated.Hindsight(), WAIT, positive=["fraud", "dispute"], closed="paid").save(
        tmp_path / "new.state"
    )
    with Server(tmp_path / "new.state") as server:
        assert "no items" in server.ask("GET", "/")[1]
        assert server.ask("GET", "/metrics")[0] == 200
        first, *_ = server.post("/items", new[0][:3])
        assert first["score"] == pytest.approx(first["score_fraud"] + first["score_dispute"])
        ids = [item["id"] for item in new[0][:3]]
        server.post("/events", [{"id": ids[0], "outcome": "fraud"}, {"id": ids[1], "outcome": "paid"}])
        assert [server.ask("GET", f"/items/{id}")[1]["status"] for id in ids] == ["confirmed", "closed", "waiting"]
        assert "outcome" in server.ask("POST", "/events", {"id": ids[2]})[1]["error"]


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/items", b"{", 400, "JSON"),
        ("/items", b'{"id": "a", "features": {"amount": NaN}}', 400, "null"),
        ("/items", b"[" * 5_000, 400, "JSON"),
        ("/items", "text", 422, "features"),
        ("/items", {"features": {}}, 422, "'id'"),
        ("/items", GOOD | {"id": ""}, 422, "id"),
        ("/items", GOOD | {"id": 1.5}, 422, "'id'"),
        ("/items", GOOD | {"id": "x" * 2_000}, 422, "id"),
        ("/items", GOOD | {"tiem": 1}, 422, "'tiem'"),
        ("/items", GOOD | {"time": "soon"}, 422, "'time'"),
        ("/items", GOOD | {"time": True}, 422, "'time'"),
        ("/items", GOOD | {"features": []}, 422, "'features'"),
        ("/items", GOOD | {"features": {"amuont": 1}}, 422, "'amuont'"),
        ("/items", GOOD | {"features": {"amount": "much"}}, 422, "'amount'"),
        ("/items", GOOD | {"features": {"shop": {"a": [1]}}}, 422, "'shop'"),
        ("/items", GOOD | {"id": "tx-1"}, 422, "'tx-1'"),
        ("/items", [GOOD, GOOD | {"id": "b", "features": {"amount": [1]}}], 422, "'amount'"),
        ("/items", [GOOD, GOOD | {"id": "b", "time": "soon"}], 422, "'time'"),
        ("/items", [GOOD, None], 422, "Row 1"),
        ("/items", [GOOD] * (LONGEST_LIST + 1), 413, "10,000"),
        ("/score", {"features": {"amount": "much"}}, 422, "'amount'"),
        ("/events", {"id": "tx-1", "time": "2001-01-01"}, 422, "before"),
        ("/events", [{"id": "tx-1499"}, {"id": "tx-2", "time": "soon"}], 422, "time'"),
        ("/events", {"id": "tx-1", "outcome": {}}, 422, "'outcome'"),
        ("/nowhere", {}, 404, "/docs"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_names_its_field_and_changes_nothing(shared_server, path, body, status, named):
    before = belated.Monitor.load(shared_server.state).counts()
    answer = shared_server.ask("POST", path, body)
    assert (answer[0], named in answer[1]["error"]) == (status, True), answer
    assert shared_server.ask("GET", "/items/new")[0] == 404
    assert belated.Monitor.load(shared_server.state).counts() == before
    assert "belated_journal_entries" in shared_server.ask("GET", "/metrics")[1]


def test_a_body_past_the_limit_is_refused_before_it_is_read(shared_server):
    assert shared_server.ask("POST", "/items", b"", Content_Length=str(LARGEST_BODY + 1))[0] == 413
    connection = shared_server.connect()
    connection.request("POST", "/items", iter([b" " * LARGEST_BODY, b" "]), {"Content-Type": "application/json"})
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Content_Type": "text/plain"}, 415),
        ({"Content_Type": "application/x-www-form-urlencoded"}, 415),
        ({"Origin": "https://example.org"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "example.org", "Origin": "http://example.org"}, 403),
        ({"Host": "localhost:80", "Content_Type": "application/JSON; charset=utf-8"}, 200),
    ],
)
def test_what_a_web_page_could_send_is_refused(shared_server, headers, status):
    assert shared_server.ask("POST", "/score", GOOD, **headers)[0] == status


def test_another_address_needs_a_token_and_a_token_is_then_needed_everywhere(state, cli, monkeypatch):
    monkeypatch.delenv("BELATED_TOKEN", raising=False)
    assert "BELATED_TOKEN" in cli.error("serve", state, "--host", "0.0.0.0")
    assert "no state" in cli.error("serve", state.with_name("other"))
    with Server(state, token="a secret") as server:
        as_password = base64.b64encode(b"anyone:a secret").decode()
        for given, status in [("", 401), ("Bearer other", 401), ("Basic ?", 401), (f"Basic {as_password}", 200)]:
            for path in ("/metrics", "/items/tx-1", "/docs"):
                assert server.ask("GET", path, Authorization=given)[0] == status
        assert server.ask("GET", "/", Authorization="")[0] == 401
        assert server.ask("POST", "/items", GOOD, Authorization="")[0] == 401
        assert server.ask("POST", "/items", GOOD, Host="scores.example.org")[0] == 200
        assert server.ask("GET", "/health", Authorization="") == (200, {"status": "ok"})


def test_the_metrics_parse_and_count(server, new):
    answers = server.post("/items", new[0][:200])
    server.ask("POST", "/items", b"{")
    families = text_string_to_metric_families(server.ask("GET", "/metrics")[1])
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert samples["belated_items_total",] == 1_700
    assert samples["belated_flags_total",] == sum(answer["flag"] for answer in answers)
    assert samples["belated_requests_total", "POST /items", "400"] == 1
    assert samples["belated_request_seconds_count", "POST /items"] == 2


def test_the_openapi_document_has_every_route_and_fits_real_traffic(shared_server, new):
    document = shared_server.ask("GET", "/openapi.json")[1]
    for path, methods in document["paths"].items():
        for method in methods.keys() - {"delete"}:
            assert (
                shared_server.ask(method.upper(), path.replace("{id}", "tx-1"), [] if method == "post" else None)[0]
                == 200
            )
    operation = document["paths"]["/score"]["post"]
    for body in (new[0][0], new[0][:2]):
        for message, value in [
            (operation["requestBody"], body),
            (operation["responses"]["200"], shared_server.post("/score", body)),
        ]:
            jsonschema.validate(
                value, message["content"]["application/json"]["schema"] | {"components": document["components"]}
            )
    assert '"shop"' in json.dumps(document)


def test_a_client_that_has_closed_its_sending_side_still_gets_a_quick_answer(server):
    for _ in range(20):
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            client.shutdown(socket.SHUT_WR)
            assert client.makefile("rb").read().endswith(b'{"status":"ok"}')
