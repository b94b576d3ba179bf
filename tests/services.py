"""A real `belated serve` process on 127.0.0.1, and a stream to send it."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np

import belated

WAIT = "2d"


class Server:
    def __init__(self, state, *options, token="", prelude=""):
        """`prelude` is Python that runs first in the server's process."""
        program = f"{prelude}\nfrom belated.cli import main\nmain()"
        command = [sys.executable, "-c", program, "serve", str(state), "--port", "0", *options]
        environment = os.environ | {"BELATED_TOKEN": token}
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True
        )
        first_line = self.process.stderr.readline()
        found = re.search(r"http://127.0.0.1:(\d+)", first_line)
        assert found, first_line + self.process.stderr.read()
        self.port = int(found[1])
        self.url = found[0]
        self.token = token

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        try:  # a fold may have outlived it
            os.killpg(self.process.pid, signal.SIGKILL)
        except ProcessLookupError:
            return

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)

    def ask(self, method, path, body=None, connection=None, **headers):
        """The status, and the answer as JSON or text. A header's `_` stands for `-`."""
        sent = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        sent |= {name.replace("_", "-"): value for name, value in headers.items()}
        own = connection or self.connect()
        try:
            own.request(method, path, body if isinstance(body, bytes | None) else json.dumps(body), sent)
            response = own.getresponse()
            text = response.read().decode()
        finally:
            if connection is None:
                own.close()
        return response.status, json.loads(text) if "json" in response.getheader("Content-Type") else text

    def post(self, path, body, **options):
        status, answer = self.ask("POST", path, body, **options)
        assert status == 200, answer
        return answer

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()

    def stop(self):
        self.process.terminate()
        return self.process.wait(90)


def make_items(count, seed=0):
    """Items as the service takes them, and each one's event time or NaN."""
    X, time, event_time = belated.generate(count, n_features=8, event_rate=0.2, gap="10m", seed=seed)
    event_time = time + (event_time - time) / 20
    shops = np.random.default_rng(seed).integers(6, size=count)
    features = [
        {"amount": a, "age": b, "shop": f"shop {shop}"} for (a, b, *_), shop in zip(X.tolist(), shops, strict=True)
    ]
    items = [{"id": f"tx-{row}", "time": time[row].item(), "features": features[row]} for row in range(count)]
    return items, event_time


def feed(monitor, items, event_time):
    """Items one by one, each with its event told at once. Gives their scores."""
    scores = []
    for item, at in zip(items, event_time.tolist(), strict=False):
        scores.append(monitor.observe(item["id"], item["features"], item["time"]).score)
        if at == at:
            monitor.report(item["id"], at)
    return scores
