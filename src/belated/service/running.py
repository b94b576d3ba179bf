"""Starting and stopping the service."""

import gc
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from belated.errors import InputError
from belated.live.locks import served
from belated.service.application import make_application
from belated.service.connections import Connection
from belated.service.desk import Desk
from belated.service.guard import require_token

MOST_CONNECTIONS = 1_000
_SECONDS_TO_FINISH = 10


def serve(state: Path, host: str, port: int, token: str, fold_every: float, tell: Callable[[str], object]) -> None:
    """Until Ctrl-C or SIGTERM. The state is then one file again."""
    require_token(host, token)
    state = state.resolve()
    with served(state, lambda: tell("Waiting for an update of this state.")), _bind(host, port) as listener:
        desk = Desk(state)
        _warm_up(desk)
        application = make_application(desk, token, fold_every)
        listener.listen()
        address = f"[{host}]" if ":" in host else host
        tell(f"Serving {state.name} at http://{address}:{listener.getsockname()[1]}")
        run(application, listener)
        desk.close()


def run(application: ASGIApp, listener: socket.socket) -> None:
    """Answer on a socket until a signal says to stop."""
    config = uvicorn.Config(
        application,
        http=Connection,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    gc.freeze()  # or each full collection would walk the remembered ids, while requests wait
    # Uvicorn stops, and then raises the signal again. As for Ctrl-C, that should leave time to fold.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _bind(host: str, port: int) -> socket.socket:
    """Done first, so that a port in use is told before a large state is loaded."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        if sys.platform != "win32":  # a restart need not wait for the old connections to time out
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise InputError(f"Can't listen on {host}:{port}: {error.strerror}. Give another --host or --port.") from None
    return listener


def _warm_up(desk: Desk) -> None:
    """So that no request waits for the kernels to be compiled or loaded."""
    if desk.monitor.schema.features:
        desk.monitor.score({})
