"""One worker process: uvicorn, serving the app on a socket that the supervisor opened."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from types import FrameType
from typing import cast

import uvicorn

from capsnet.app.api.application import create_app
from capsnet.app.server.protocol import Protocol
from capsnet.app.server.watched import IDLE_SECONDS
from capsnet.app.service.service import Service
from capsnet.app.settings import MIB, Settings
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.errors import CapsnetError
from capsnet.model.images.formats import use_one_thread
from capsnet.model.system.allocator import return_blocks_over


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service, listener: socket.socket, pipe: Connection) -> None:
        super().__init__(config)
        self._service, self._listener, self._pipe = service, listener, pipe
        self._retiring = False

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.freeze()  # so that collections do not walk the libraries' objects

    async def on_tick(self, counter: int) -> bool:
        """The event loop calls this ten times a second, from the moment that it serves."""
        with suppress(OSError):  # the supervisor is gone, and this worker is about to stop
            if counter % 5 == 0 and self._service.has_progressed():
                self._pipe.send(None)
            if self._retiring:
                self.should_exit |= not self.server_state.connections
            elif self._pipe.poll():
                self._retire()
        return await super().on_tick(counter)

    def _retire(self) -> None:
        """Its successor already listens on the same socket, so the service stays ready and need not drain."""
        self._retiring, self.config.timeout_lame_duck = True, 0
        # Closing asyncio's server instead would drop any connection that is accepted but not yet set up.
        asyncio.get_running_loop().remove_reader(self._listener)
        self.server_state.lame_duck = True  # which closes those, too, after their first reply
        for connection in self.server_state.connections:
            cast(Protocol, connection).close_after_next_reply(IDLE_SECONDS)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._service.draining = True
        super().handle_exit(sig, frame)


def run(settings: Settings, checkpoints: list[Checkpoint], listener: socket.socket, pipe: Connection) -> None:
    """Sends None down the pipe twice a second while it serves and nothing in it hangs, or else why it cannot serve.

    Any message from the pipe retires it.
    """
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    use_one_thread()
    return_blocks_over(8 * MIB)  # or what one large image freed would add to the peak of the next
    try:
        app = create_app(settings, checkpoints)
    except Exception as error:
        pipe.send(str(error) if isinstance(error, CapsnetError) else f"the models cannot be loaded: {error!r}")
        return
    Protocol.header_timeout, Protocol.stall_timeout = settings.header_timeout, settings.stall_timeout
    config = uvicorn.Config(
        app,
        loop="asyncio",  # under a flood of uploads, uvloop keeps new connections waiting for seconds
        http=Protocol,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than proxies keep idle connections, so they never reuse a closed one
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=settings.shutdown_timeout,
    )
    _Server(config, app.state.service, listener, pipe).run([listener])


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
