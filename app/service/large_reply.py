"""A few kilobytes of request can ask for tens of megabytes of couplings, and then never read them."""

import asyncio

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from capsnet.app.service.admission import SMALL_BODY, Admission
from capsnet.app.settings import Settings


class LargeReply(Response):
    """Sent in pieces, each once the client has read the last, and charged to the worker's budget meanwhile."""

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
