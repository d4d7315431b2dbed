"""Plain ASGI middleware. FastAPI's decorator form would cost a fifth of the throughput."""

import asyncio
import hashlib
import hmac
import logging
import os
import random
import re
from contextlib import suppress
from datetime import UTC, datetime
from time import perf_counter
from typing import Any

import orjson
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from capsnet.app.problems import STATUSES, problem, route_path
from capsnet.app.service.metrics import Metrics
from capsnet.app.settings import Settings
from capsnet.model.errors import CapsnetError

log = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[!-~]{1,128}")
# W3C Trace Context: a version, a trace id, a parent id and flags. Versions after 00 may add more.
_TRACEPARENT = re.compile(
    rb"(?:00|(?P<later>(?!00|ff)[0-9a-f]{2}))-(?P<trace>(?!0{32})[0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
    rb"(?(later)(?:-.*)?)"
)
# A refused client may come straight back. If each pass of the event loop served hundreds of those, a probe on a new
# connection, which needs five passes, would wait for seconds. So only this many at a time get a chunk of their body
# read, and this many their reply sent. With no flood, none waits.
_REFUSALS_AT_ONCE = 8
_OPEN_PATHS = r"/(healthz|readyz|v2/health/(live|ready)|docs/?|forms/?|openapi\.json|(static|explorer)/.*)?"

_STANDARD_ERROR = 2


def _header(scope: Scope, name: bytes) -> bytes:
    for key, value in scope["headers"]:
        if key == name:
            return bytes(value)
    return b""


class Observe:
    """Gives each request an id, a log line and a count, and answers one that raised."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self.app, self.settings, self.metrics = app, settings, metrics
        self._random = random.Random()  # asking the system for each id would hand the interpreter to another thread

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status, method = perf_counter(), 0, scope["method"]
        if method == "HEAD":  # FastAPI's routes would refuse it. The server keeps its own scope, and drops the body.
            scope = {**scope, "method": "GET"}
        request_id = _header(scope, b"x-request-id")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%024x" % self._random.getrandbits(96)
        ids = {"request_id": request_id.decode()}
        if parent := _TRACEPARENT.fullmatch(_header(scope, b"traceparent")):
            ids["trace_id"] = parent["trace"].decode()
        # Proxies differ on whether they strip the prefix. Starlette's mounts need it there.
        if (root := self.settings.root_path) and not f"{scope['path']}/".startswith(f"{root}/"):
            scope["path"] = root + scope["path"]
        if scope["path"] == root:
            scope["path"] += "/"

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except Exception:
            log.exception("request failed", extra={"fields": ids})
            if not status:
                failure = CapsnetError(
                    "the service failed: its log has the cause, under this request's id", "internal_error"
                )
                await problem(scope, failure)(scope, receive, send_with_id)
            status = STATUSES["internal_error"]  # even if a stream had begun well
        if scope.get("problem") == "client_closed":
            status = STATUSES["client_closed"]
        seconds = perf_counter() - began
        route, model = getattr(scope.get("route"), "path", "other"), scope.get("model", "")
        self.metrics.count(route, model, status, seconds)
        if self.settings.access_log:
            fields = {
                **ids,
                "method": method,
                "route": route,
                "model": model or None,
                "status": status,
                "code": scope.get("problem"),
                "ms": round(1000 * seconds, 2),
            }
            log_request(fields)


class Refusals:
    """Sends a refusal only once the body is read, and keeps a flood of refusals from slowing the other requests.

    Many clients read no reply until they have sent everything, and would see an earlier one as a reset.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings
        self._reading, self._replying = asyncio.Semaphore(_REFUSALS_AT_ONCE), asyncio.Semaphore(_REFUSALS_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        asked, unread = False, True

        async def tracked_receive() -> Message:
            nonlocal asked, unread
            asked = True
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def discard_body() -> None:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.settings.upload_timeout):
                    while unread:
                        async with asyncio.timeout(self.settings.stall_timeout):
                            await tracked_receive()
                        if unread:
                            await _take_turn(self._reading)

        async def send_after_body(message: Message) -> None:
            if message["type"] == "http.response.start":
                uninvited = not asked and _header(scope, b"expect").lower() == b"100-continue"
                if unread and not uninvited and message["status"] != 408:
                    await discard_body()
                if unread:
                    message["headers"] = [*message["headers"], (b"connection", b"close")]
                if scope.get("problem") in ("overloaded", "too_large"):
                    await _take_turn(self._replying)
            await send(message)

        await self.app(scope, tracked_receive, send_after_body)


async def _take_turn(turns: asyncio.Semaphore) -> None:
    async with turns:
        await asyncio.sleep(0)


class RequireKey:
    def __init__(self, app: ASGIApp, key: str, public_metrics: bool) -> None:
        self.app = app
        self.open_paths = re.compile(_OPEN_PATHS + "|/metrics" * public_metrics)
        self.digest = hashlib.sha256(key.encode()).digest()  # digests, so that not even the length leaks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not self.open_paths.fullmatch(route_path(scope)):
            scheme, _, key = _header(scope, b"authorization").partition(b" ")
            if (
                not hmac.compare_digest(hashlib.sha256(key.strip()).digest(), self.digest)
                or scheme.lower() != b"bearer"
            ):
                refusal = CapsnetError("send the API key as the header 'Authorization: Bearer KEY'", "unauthorized")
                return await problem(scope, refusal)(scope, receive, send)
        await self.app(scope, receive, send)


def log_request(fields: dict[str, Any]) -> None:
    """Going through `logging` would add 4% to the cost of a small request. One write keeps the workers' lines whole."""
    entry = {"time": datetime.now(UTC), "level": "info", "pid": os.getpid(), "message": "request", **fields}
    with suppress(OSError):  # a full disk or a closed pipe must not fail the request
        os.write(_STANDARD_ERROR, orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))
