"""One worker's budgets: the bytes of bodies and of large replies, and the requests and work that may wait."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from capsnet.app.problems import hung_up, overloaded
from capsnet.app.service.compression import PIECE, Inflater
from capsnet.app.service.metrics import Metrics
from capsnet.app.settings import KIB, Settings
from capsnet.model.errors import CapsnetError

SMALL_BODY = 256 * KIB
_PATIENCE = 1.0  # seconds of silence after which an upload may lose its room to another
# Shares of the budget. Large bodies never fill it, so that small ones still get in. They may begin only while
# it is half empty, so that a flood of newcomers cannot crowd out the uploads that are nearly done.
_ROOM_FOR_LARGE = 0.875
_ROOM_TO_BEGIN_LARGE = 0.5

# These three are shares of `queue_pixels`.
# A request is charged no more than this. Requests take turns, so a longer one delays the others no further.
_LARGEST_CHARGE = 1 / 2
# A request that is charged more than this is huge.
_HUGE_CHARGE = 1 / 16
# Huge requests may fill only this much of the backlog, so that ordinary photos still get in.
_ROOM_FOR_HUGE = 7 / 8

# Each of the two backlogs may hold this share of `queue_requests`. The last third is left to small requests.
_SHARE_OF_REQUESTS = 1 / 3


@dataclass(eq=False)
class Body:
    """One request's share of the budget."""

    charged: int = 0
    chunks: list[bytes] = field(default_factory=list)
    began: float = 0
    heard: float = 0
    evicted: bool = False

    def take(self) -> bytes:
        """Its bytes stay charged, for what is made of them."""
        chunks, self.chunks = self.chunks, []
        return b"".join(chunks)


class Admission:
    """Bytes are charged as they arrive, never as declared, so a stalled upload holds only what it sent."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._arriving: set[Body] = set()
        self._queued: set[Body] = set()  # those that have arrived, until they are answered
        self._inflating = asyncio.Lock()
        self._used = self._replies = 0  # bytes of bodies, and of replies

    async def read(self, request: Request, body: Body, encoding: str) -> None:
        """The caller must `release` the body, whatever happens."""
        settings, loop = self._settings, asyncio.get_running_loop()
        declared, received = int(request.headers.get("content-length", 0)), 0
        self._check_size(declared)
        inflater = None if encoding in ("", "identity") else Inflater(encoding, settings.max_body_bytes)
        body.began = body.heard = loop.time()
        self._arriving.add(body)
        try:
            if declared > SMALL_BODY:
                self._add(body, b"", declared)  # refuse before `100 Continue` invites the rest
            more = True
            while more:
                async with asyncio.timeout_at(
                    min(body.heard + settings.stall_timeout, body.began + settings.upload_timeout)
                ):
                    message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise hung_up()
                chunk, more, body.heard = message["body"], message.get("more_body", False), loop.time()
                self._check_size(received := received + len(chunk))
                if inflater:
                    await self._inflate(body, inflater.pieces(chunk, is_last=not more), declared)
                else:
                    self._add(body, chunk, declared)
        except TimeoutError:
            raise CapsnetError("the upload stalled, or took too long: send it again", "upload_timeout") from None
        finally:
            self._arriving.discard(body)
        self._enqueue(body)

    @contextmanager
    def holding_reply(self, size: int) -> Iterator[None]:
        """Its work is done, so only other replies can deny it room. Meanwhile large uploads get that much less."""
        if self._replies and self._replies + size > _ROOM_FOR_LARGE * self._settings.queue_bytes:
            raise overloaded("large replies")
        self._replies += size
        try:
            yield
        finally:
            self._replies -= size

    def release(self, body: Body) -> None:
        self._used -= body.charged
        body.charged, body.chunks = 0, []
        if body in self._queued:
            self._queued.remove(body)
            self._metrics.queue_depth.set(len(self._queued))

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_body_bytes:
            limit = self._settings.max_body_bytes
            raise CapsnetError(f"the body is over the limit of {limit:,} bytes: send less at once", "too_large")

    async def _inflate(self, body: Body, pieces: Iterator[bytes], declared: int) -> None:
        """A chunk may grow a thousandfold. Such chunks go one at a time, and let the event loop run between pieces."""
        self._add(body, first := next(pieces, b""), declared)
        async with self._inflating if len(first) == PIECE else nullcontext():
            for piece in pieces:
                body.heard = asyncio.get_running_loop().time()
                self._add(body, piece, declared)
                await asyncio.sleep(0)

    def _add(self, body: Body, chunk: bytes, declared: int) -> None:
        size, room = len(chunk), float(self._settings.queue_bytes)
        if max(declared, body.charged + size) > SMALL_BODY:
            room = room * (_ROOM_FOR_LARGE if body.charged else _ROOM_TO_BEGIN_LARGE) - self._replies
        if self._used + size > room:
            self._evict_the_slow(body)
        is_alone = self._used == body.charged and not self._replies  # then it always fits
        if body.evicted or (self._used + size > room and not is_alone):
            raise overloaded("uploads")
        self._used += size
        body.charged += size
        body.chunks.append(chunk)

    def _enqueue(self, body: Body) -> None:
        if body.evicted:
            raise overloaded("uploads")
        if len(self._queued) >= self._settings.queue_requests:
            raise overloaded("requests")
        self._queued.add(body)
        self._metrics.queue_depth.set(len(self._queued))

    def _evict_the_slow(self, needy: Body) -> None:
        now = needy.heard
        for body in self._arriving:
            is_slow = now - body.heard > _PATIENCE or now - body.began > self._settings.stall_timeout
            if is_slow and body.charged and body is not needy:
                body.evicted = True
                self.release(body)


class LargeReply(Response):
    """Sent in pieces, each once the client has read the last, and charged to the worker's budget meanwhile.

    A few kilobytes of request can ask for tens of megabytes of couplings, and then never read them.
    """

    def __init__(self, whole: Response, admission: Admission, settings: Settings) -> None:
        self.status_code, self.raw_headers, self.body = whole.status_code, whole.raw_headers, whole.body
        self.background = None
        self._admission, self._settings = admission, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, self.body = self.body, b""
        # The server closes a connection whose reply is left unfinished.
        with self._admission.holding_reply(len(body)):
            try:
                async with asyncio.timeout(self._settings.upload_timeout):
                    await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
                    for start in range(0, len(body), SMALL_BODY):
                        piece, more = body[start : start + SMALL_BODY], start + SMALL_BODY < len(body)
                        await send({"type": "http.response.body", "body": piece, "more_body": more})
            except TimeoutError:
                scope["problem"] = "client_closed"


class Backlog:
    """Limits how many large requests may wait for a lane, and how much work they may bring."""

    def __init__(self, settings: Settings, contents: str) -> None:
        """`contents` names what waits here, for the error message."""
        self._settings, self._contents = settings, contents
        self._charges: dict[object, float] = {}

    def admit(self, request: object, work: int) -> None:
        """Raises if there is no room. A request that is alone always fits, and one keeps the room that it has."""
        room = self._settings.queue_pixels
        charge = min(work, _LARGEST_CHARGE * room)
        if request in self._charges and charge <= self._charges[request]:
            return
        self.release(request)
        if charge > _HUGE_CHARGE * room:
            room = int(_ROOM_FOR_HUGE * room)
        too_much_work = sum(self._charges.values()) + charge > room
        too_many = len(self._charges) >= _SHARE_OF_REQUESTS * self._settings.queue_requests
        if self._charges and (too_much_work or too_many):
            raise overloaded(self._contents)
        self._charges[request] = charge

    def release(self, request: object) -> None:
        self._charges.pop(request, None)
