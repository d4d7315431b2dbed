"""uvicorn's HTTP/1.1 protocol, with the limits that it lacks. This file leans on uvicorn's internals."""

import asyncio
from typing import ClassVar

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from capsnet.app.problems import problem
from capsnet.app.settings import KIB
from capsnet.model.errors import CapsnetError

# What a request's line and headers may hold: as much as nginx passes on, and as many as Apache does.
HEAD_BYTES, HEADERS = 32 * KIB, 100
_PIPELINED = 100  # requests that one connection may send ahead of their replies
_INVALID = "Invalid HTTP request received."


class Protocol(HttpToolsProtocol):
    header_timeout: ClassVar[float]
    """uvicorn lets a connection that sends nothing, or half a header, stay open for ever."""
    stall_timeout: ClassVar[float]
    """It also waits for ever on a client that does not read, even to close the connection."""

    url = b""
    _timer: asyncio.TimerHandle | None = None
    _stall_timer: asyncio.TimerHandle | None = None
    _head_bytes = 0  # parsed since the last end of a header or piece of a body, so trailers count too
    _refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # so that `pause_writing` hears of every byte that has to wait
        self._timer = self.loop.call_later(self.header_timeout, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        self._stop_stall_timer()
        if self.cycle is not None and not self.cycle.response_complete:
            self.cycle.scope.setdefault("problem", "client_closed")  # type: ignore[typeddict-item]
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._drop_if_stalled(unsent_before=None)

    def resume_writing(self) -> None:
        self._stop_stall_timer()
        super().resume_writing()

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data and not self._refused:
            room = HEAD_BYTES - self._head_bytes
            data = self._parse(data[:room]) + data[room:]
        if self.cycle is not None and not self.cycle.response_complete and not self._refused:
            self._stop_timer()
        elif self._timer is None:
            self._timer = self.loop.call_later(self.header_timeout, self.transport.close)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if len(self.headers) > HEADERS or len(self.pipeline) == _PIPELINED or self.parser.get_method() == b"CONNECT":
            raise httptools.HttpParserError  # which stops the parser
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def close_after_next_reply(self, idle_seconds: int) -> None:
        """That reply tells the client so. Closing at once would lose a request that is on its way."""
        self.retire(idle_seconds)
        self.timeout_keep_alive = idle_seconds
        if self.timeout_keep_alive_task:
            self.timeout_keep_alive_task.cancel()
            self.timeout_keep_alive_task = self.loop.call_later(idle_seconds, self.timeout_keep_alive_handler)

    def _parse(self, data: bytes) -> bytes:
        """Returns what must be parsed again.

        Java's client and `curl --http2` offer to upgrade to HTTP/2, and the parser takes the body of such a
        request for the new protocol. A server may decline, so the request is parsed again without the offer.
        """
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self._refused = True
        except httptools.HttpParserUpgrade as offer:
            lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())]
            lines += [b"%s:%s" % header for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)  # the old one may take the connection for closed
            return b"\r\n".join([*lines, b"", data[offer.args[0] :]])
        if self._head_bytes == HEAD_BYTES or len(self.headers or ()) > HEADERS:
            self._refuse_headers()
        elif self._refused:
            self.logger.warning(_INVALID)
            self.send_400_response(_INVALID)
        return b""

    def _refuse_headers(self) -> None:
        """The rest is read and dropped until the timer ends, so that the client sees the reply and not a reset."""
        self._refused = True
        if self.cycle is not None and not self.cycle.response_complete:  # another reply is due first
            return self.transport.close()
        detail = f"the headers are over the limit of {HEADERS} lines or {HEAD_BYTES:,} bytes: send fewer"
        reply = problem({"path": self.url.decode("latin-1")}, CapsnetError(detail, "headers_too_large"))
        headers = b"".join(b"%s: %s\r\n" % header for header in (*reply.raw_headers, (b"connection", b"close")))
        self.transport.write(STATUS_LINE[reply.status_code] + headers + b"\r\n" + reply.body)
        self.transport.write_eof()

    def _drop_if_stalled(self, unsent_before: int | None) -> None:
        if (unsent := self.transport.get_write_buffer_size()) == unsent_before:
            self.transport.abort()
        else:
            self._stall_timer = self.loop.call_later(self.stall_timeout, self._drop_if_stalled, unsent)

    def _stop_stall_timer(self) -> None:
        if self._stall_timer is not None:
            self._stall_timer.cancel()

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
