"""Who may ask: the holder of the token if there is one, and never a web page of another site."""

import base64
import binascii
import hmac
import ipaddress
import re
from functools import lru_cache
from typing import NamedTuple

from starlette.types import ASGIApp, Receive, Scope, Send

from belated.errors import InputError
from belated.service.replies import refusal

TOKEN_VARIABLE = "BELATED_TOKEN"
_OPEN_PATHS = ("/health",)
_READS = ("GET", "HEAD")
_PORT = re.compile(rb":\d*\Z")


class Refused(NamedTuple):
    status: int
    message: str


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach an address, or can mean it by this name."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_token(host: str, token: str) -> None:
    """Refuse to listen beyond this machine without one."""
    if not token and not is_loopback(host):
        raise InputError(
            f"Other machines could reach {host or 'that address'}, so the service needs a token. "
            f"Set {TOKEN_VARIABLE} to a secret, and have clients send it as 'Authorization: Bearer TOKEN'."
        )


class Guard:
    """ASGI middleware that answers for the application when a request may not reach it."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode(errors="surrogateescape")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refused := self._objection(scope)):
            reply = refusal(*refused)
            if refused.status == 401:
                reply.headers["WWW-Authenticate"] = 'Basic realm="belated"'  # so that a browser asks for it
            await reply(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _objection(self, scope: Scope) -> Refused | None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"")
        if self._token:
            if scope["path"] not in _OPEN_PATHS and not self._has_token(headers.get(b"authorization", b"")):
                return Refused(401, "Send the header 'Authorization: Bearer TOKEN', or the token as a password.")
        elif not _names_this_machine(host):
            # A site can point its own name at 127.0.0.1, and its pages would then count as the service's own.
            return Refused(403, f"The header 'Host' must name this machine. For other names, set {TOKEN_VARIABLE}.")
        if scope["method"] not in _READS and b"origin" in headers and headers[b"origin"].partition(b"://")[2] != host:
            return Refused(403, "The header 'Origin' shows that a web page sent this. Send it from a program.")
        return None

    def _has_token(self, authorization: bytes) -> bool:
        scheme, _, given = authorization.partition(b" ")
        if scheme.lower() == b"basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except binascii.Error:
                return False
        elif scheme.lower() != b"bearer":
            return False
        return hmac.compare_digest(given.strip(), self._token)


@lru_cache(maxsize=64)
def _names_this_machine(host: bytes) -> bool:
    """No browser leaves the header out."""
    return not host or is_loopback(_PORT.sub(b"", host).strip(b"[]").decode("latin-1"))
