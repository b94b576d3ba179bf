import pytest
from services import WAIT, Server, feed, make_items

import belated

N_PAST = 1_500


@pytest.fixture(scope="session")
def stream():
    return make_items(4_000)


def start_state(path, stream):
    items, event_time = stream
    monitor = belated.Monitor(belated.Hindsight(), WAIT)
    feed(monitor, items[:N_PAST], event_time)
    monitor.save(path)
    return path


@pytest.fixture
def state(tmp_path, stream):
    return start_state(tmp_path / "live.state", stream)


@pytest.fixture
def new(stream):
    """The items that the state has not seen, and their event times."""
    items, event_time = stream
    return items[N_PAST:], event_time[N_PAST:]


@pytest.fixture
def server(state):
    with Server(state) as server:
        yield server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, stream):
    """For tests that change nothing."""
    path = start_state(tmp_path_factory.mktemp("served") / "live.state", stream)
    with Server(path) as server:
        server.state = path
        yield server
