"""`capsnet serve`: start the workers, replace any that dies or hangs, and stop them gracefully."""

import logging
import math
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from capsnet.app.server.listeners import open_listeners
from capsnet.app.server.logs import log_as_json
from capsnet.app.server.watched import TICK, Watched
from capsnet.app.service.checkpoints import open_checkpoints
from capsnet.app.settings import Settings
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.engines.choice import choose_engine
from capsnet.model.errors import CapsnetError
from capsnet.model.system.cores import usable_cores

log = logging.getLogger(__name__)

_TRIES = 3  # replacements in a row that may fail to start, before the service gives up


def serve(settings: Settings) -> None:
    # Replacement workers get these same bytes, whatever has happened to the folders since.
    checkpoints = open_checkpoints(settings)
    log_as_json()
    uses_torch = choose_engine(settings.engine, settings.device) == "torch"
    count = _worker_count(settings, uses_torch)
    listeners = open_listeners(settings, count)
    # A fork shares the checkpoints' memory, but CUDA does not survive one.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" and not uses_torch else "spawn")
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, usable_cores() // count) if uses_torch else 1))
    stopping: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: stopping.append(number))

    def start(slot: int) -> Watched:
        Path(shared).mkdir(0o700, exist_ok=True)  # whatever cleans the temporary folder may have removed it
        receiver, sender = multiprocessing.Pipe(duplex=False)
        process = context.Process(target=_work, args=(settings, checkpoints, listeners, slot, sender))  # type: ignore[attr-defined]
        with sender:
            process.start()
        return Watched(process, receiver)

    with tempfile.TemporaryDirectory(prefix="capsnet-metrics-") as shared:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        workers = [start(slot) for slot in range(count)]
        try:
            while not stopping and not all(worker.serving for worker in workers):
                time.sleep(TICK)
                for worker in workers:
                    if (failure := worker.check(math.inf)) and not stopping:
                        raise CapsnetError(failure)
            host, port = listeners[0].getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            log.info(
                "serving",
                extra={"fields": {"url": url, "models": [c.name for c in checkpoints], "workers": count}},
            )
            _watch(workers, start, stopping, settings.hang_timeout)
        finally:
            _stop(workers, listeners, settings)
    log.info("stopped")


def _worker_count(settings: Settings, uses_torch: bool) -> int:
    if sys.platform == "win32" and (settings.workers or 1) > 1:
        raise CapsnetError("on Windows the workers cannot share a socket: run one, or several services behind a proxy")
    return settings.workers or (1 if uses_torch or sys.platform == "win32" else usable_cores())


def _watch(workers: list[Watched], start: Callable[[int], Watched], stopping: list[int], hang_timeout: float) -> None:
    failed_starts = [0] * len(workers)
    while not stopping:
        time.sleep(TICK)
        for slot, worker in enumerate(workers):
            if (failure := worker.check(hang_timeout)) and not stopping:
                failed_starts[slot] = 0 if worker.serving else failed_starts[slot] + 1
                if failed_starts[slot] == _TRIES:  # or its share of the connections would wait for ever
                    raise CapsnetError(f"a worker cannot be replaced: {failure}")
                worker.kill(failure)
                workers[slot] = start(slot)  # its socket stayed open, so new connections only wait


def _work(
    settings: Settings,
    checkpoints: list[Checkpoint],
    listeners: list[socket.socket],
    slot: int,
    report: Connection,
) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for listener in listeners[:slot] + listeners[slot + 1 :]:
        listener.close()
    log_as_json()
    from capsnet.app.server import worker  # here, so that the supervisor stays small

    worker.run(settings, checkpoints, listeners[slot], report)


def _stop(workers: list[Watched], listeners: list[socket.socket], settings: Settings) -> None:
    for listener in listeners:  # first, or new connections would hang in a backlog that no one reads
        listener.close()
    for worker in workers:
        worker.process.terminate()
    deadline = time.monotonic() + settings.drain_seconds + settings.shutdown_timeout + 2
    for worker in workers:
        worker.process.join(max(0, deadline - time.monotonic()))
        worker.process.kill()
