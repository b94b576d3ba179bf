"""The forms of the service's answers."""

import orjson
from starlette.responses import HTMLResponse, Response

from belated.report.page import Page

_LONGEST_MESSAGE = 2_000
# A page has its own policy for the rest, but this part of it holds only as a header.
_PAGE_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-store"}


class _JsonReply(Response):
    """Its headers are always the same two, so it is spared the work of a general one."""

    background = None

    def __init__(self, body: bytes, status: int) -> None:
        self.body = body
        self.status_code = status
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]


def as_json(document: object, status: int = 200) -> Response:
    return _JsonReply(orjson.dumps(document), status)


def refusal(status: int, message: str) -> Response:
    """A message may quote a user's text, which can be long."""
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE // 2]}…{message[-_LONGEST_MESSAGE // 2 :]}"
    return as_json({"error": message}, status)


def as_html(page: Page) -> Response:
    return HTMLResponse(page.as_html(), headers=_PAGE_HEADERS)
