"""Connections that send a reply in one piece.

Uvicorn writes a reply's head and its body apart. Each write is a system call and a packet, and wakes the client, so
the two together would take a quarter of the time of a request.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _GatheringTransport:
    """A transport that sends all that was written in one turn of the event loop together, in the next."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._pieces: list[bytes] = []
        self.is_closing = transport.is_closing  # asked for each reply, so spared the way through `__getattr__`

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._pieces:
            self._call_soon(self.flush)
        self._pieces.append(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(b"".join(self._pieces))
        self._pieces.clear()


class Connection(HttpToolsProtocol):
    """Uvicorn's own protocol, on such a transport."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._gathering = _GatheringTransport(transport)
        super().connection_made(cast(asyncio.Transport, self._gathering))

    def eof_received(self) -> None:
        """The connection is about to close, though the client may still be reading."""
        self._gathering.flush()
