"""The routes."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import orjson
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from belated.errors import InputError
from belated.live import requests
from belated.service import openapi
from belated.service.desk import Desk
from belated.service.folding import keep_folding
from belated.service.guard import Guard
from belated.service.metrics import Metrics
from belated.service.replies import as_html, as_json, refusal
from belated.service.status_page import StatusPage

_STATUS_OF_ERROR = {requests.NotJsonError: 400, requests.TooLongError: 413}
_TOO_LARGE = f"The body is larger than the limit of {openapi.LARGEST_BODY >> 20} MB. Split it."

Handler = Callable[[Request], Awaitable[Response]]


class Service:
    """The handlers of the routes, for one desk."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._status_page = StatusPage(desk)
        self._routes: list[tuple[str, str, Handler]] = [
            ("POST", "/items", self._post_items),
            ("POST", "/events", self._post_events),
            ("POST", "/score", self._post_score),
            ("DELETE", "/events/{id:path}", self._delete_event),
            ("GET", "/items/{id:path}", self._get_item),
            ("GET", "/health", self._get_health),
            ("GET", "/", self._get_status),
            ("GET", "/metrics", self._get_metrics),
            ("GET", "/openapi.json", self._get_specification),
            ("GET", "/docs", self._get_docs),
        ]
        self._metrics = Metrics(desk, [_name_of(method, path) for method, path, _ in self._routes])

    def routes(self) -> list[Route]:
        return [
            Route(path, partial(self._answer, _name_of(method, path), handler), methods=[method])
            for method, path, handler in self._routes
        ]

    async def take_items(self, scope: Scope, receive: Receive, send: Send) -> None:
        """`POST /items` as an ASGI application of its own."""
        reply = await self._answer("POST /items", self._post_items, Request(scope, receive))
        await reply(scope, receive, send)

    async def _answer(self, route: str, handler: Handler, request: Request) -> Response:
        """A handler's reply or its refusal, counted."""
        started = time.perf_counter()
        try:
            reply = await handler(request)
        except InputError as error:
            # The monitor knows the field "time" as its argument "at".
            reply = refusal(_STATUS_OF_ERROR.get(type(error), 422), str(error).replace("'at'", "'time'"))
        except HTTPException as error:
            reply = refusal(error.status_code, error.detail)
        except ClientDisconnect:
            reply = refusal(400, "The body was cut short.")
        except OSError as error:
            reply = refusal(503, f"{error.strerror}. Nothing was taken, so send it again later.")
        self._metrics.note(route, reply.status_code, time.perf_counter() - started)
        return reply

    async def _post_items(self, request: Request) -> Response:
        answer = await self._submit(requests.ITEMS, await _read_body(request))
        self._metrics.note_items(answer)
        return as_json(answer)

    async def _post_events(self, request: Request) -> Response:
        return as_json(await self._submit(requests.EVENTS, await _read_body(request)))

    async def _delete_event(self, request: Request) -> Response:
        return as_json(await self._submit(requests.RETRACTION, orjson.dumps(request.path_params)))

    def _submit(self, action: str, body: bytes) -> Awaitable[object]:
        return self._desk.submit(requests.parse(action, body, time.time()), body)

    async def _post_score(self, request: Request) -> Response:
        parsed = requests.parse(requests.SCORE, await _read_body(request), time.time())
        return as_json(requests.perform(self._desk.monitor, parsed))

    async def _get_item(self, request: Request) -> Response:
        id = request.path_params["id"]
        monitor = self._desk.monitor
        prediction = monitor.given(id)
        if prediction is None:
            return as_json({"id": id, "status": "unknown", "error": "No remembered item has this 'id'."}, 404)
        return as_json(requests.answer_of(id, prediction) | {"status": monitor.status(id)})

    async def _get_health(self, request: Request) -> Response:
        if self._desk.failure:
            return as_json({"status": "failing", "error": f"{self._desk.failure}."}, 503)
        return as_json({"status": "ok"})

    async def _get_status(self, request: Request) -> Response:
        return as_html(await self._status_page.current())

    async def _get_metrics(self, request: Request) -> Response:
        return Response(await asyncio.to_thread(self._metrics.as_text), media_type=CONTENT_TYPE_LATEST)

    async def _get_specification(self, request: Request) -> Response:
        return as_json(openapi.specification(self._desk.monitor.schema))

    async def _get_docs(self, request: Request) -> Response:
        return as_html(openapi.page_of(openapi.specification(self._desk.monitor.schema)))


def make_application(desk: Desk, token: str, fold_every: float) -> ASGIApp:
    """An empty `token` asks for none."""

    @asynccontextmanager
    async def lifespan(application: Starlette) -> AsyncIterator[None]:
        folding = asyncio.create_task(keep_folding(desk, fold_every))
        yield
        folding.cancel()
        with suppress(asyncio.CancelledError):
            await folding

    service = Service(desk)
    routed = Starlette(routes=service.routes(), exception_handlers={HTTPException: _no_such_route}, lifespan=lifespan)

    def dispatch(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """Items skip Starlette's router and middleware, which take about as long as scoring one."""
        is_items = scope.get("path") == "/items" and scope["method"] == "POST"
        return service.take_items(scope, receive, send) if is_items else routed(scope, receive, send)

    return Guard(dispatch, token)


def _name_of(method: str, path: str) -> str:
    return f"{method} {path.replace(':path', '')}"


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    reply = refusal(error.status_code, f"{error.detail}. The page /docs lists the routes.")
    reply.headers.update(error.headers or {})
    return reply


async def _read_body(request: Request) -> bytes:
    headers = dict(request.scope["headers"])
    # A page can send a form's types anywhere. For this one, a browser first asks the server, which does not agree.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise HTTPException(415, "The header 'Content-Type' must be application/json.")
    if int(headers.get(b"content-length", 0)) > openapi.LARGEST_BODY:
        raise HTTPException(413, _TOO_LARGE)
    body = bytearray()
    has_more = True
    while has_more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        has_more = message.get("more_body", False)
        if len(body) > openapi.LARGEST_BODY:
            raise HTTPException(413, _TOO_LARGE)
    return bytes(body)
