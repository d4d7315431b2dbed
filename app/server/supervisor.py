"""`capsnet serve`: start the workers, replace any that dies or hangs, reload on SIGHUP, and stop gracefully."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from capsnet.app.server.listeners import open_listeners
from capsnet.app.server.logs import log_as_json
from capsnet.app.server.watched import IDLE_SECONDS, TICK, Watched
from capsnet.app.settings import Settings, open_checkpoints
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.engines.choice import choose_engine, routed_by
from capsnet.model.errors import CapsnetError
from capsnet.model.system.cores import usable_cores

log = logging.getLogger(__name__)

_TRIES = 3  # replacements in a row that may fail to start, before the service gives up


class _Stop(Exception):
    """A signal has asked the service to stop."""


def serve(settings: Settings) -> None:
    with tempfile.TemporaryDirectory(prefix="capsnet-metrics-") as metrics_folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_folder
        supervisor = _Supervisor(settings, Path(metrics_folder))
        try:
            with suppress(_Stop):
                supervisor.run()
        finally:
            supervisor.stop()
    log.info("stopped")


class _Supervisor:
    def __init__(self, settings: Settings, metrics_folder: Path) -> None:
        self._settings, self._metrics_folder = settings, metrics_folder
        self._must_stop = self._must_reload = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_must_stop", True))
        if sys.platform != "win32":
            signal.signal(signal.SIGHUP, lambda *_: setattr(self, "_must_reload", True))
        # Until a reload, every worker gets these same bytes, whatever has happened to the folders since.
        self._checkpoints = open_checkpoints(settings)
        log_as_json()
        uses_torch = choose_engine(settings.engine, settings.device) == "torch"
        count = _worker_count(settings, uses_torch)
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, usable_cores() // count) if uses_torch else 1))
        # A fork shares the checkpoints' memory, but CUDA does not survive one.
        self._context = multiprocessing.get_context("fork" if sys.platform == "linux" and not uses_torch else "spawn")
        self._listeners = open_listeners(settings, count)
        self._workers: list[Watched] = []  # one for each listener
        self._starting: Watched | None = None  # during a reload
        self._retired: list[Watched] = []  # relieved by a reload, and finishing their requests
        self._failed_starts = [0] * count

    def run(self) -> None:
        self._workers.extend(self._start(slot, self._checkpoints) for slot in range(len(self._listeners)))
        while not all(worker.serving for worker in self._workers):
            self._sleep()
            for worker in self._workers:
                if (failure := worker.check(self._settings.hang_timeout)) and not self._must_stop:
                    raise CapsnetError(failure)
        host, port = self._listeners[0].getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log.info("serving", extra={"fields": {"url": url, **self._models(), "workers": len(self._workers)}})
        while True:
            self._watch()
            if self._must_reload:
                self._must_reload = False
                self._reload()

    def stop(self) -> None:
        for listener in self._listeners:  # first, or new connections would hang in a backlog that no one reads
            listener.close()
        processes = [worker.process for worker in (*self._workers, self._starting, *self._retired) if worker]
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + self._settings.drain_seconds + self._settings.shutdown_timeout + 2
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))
            process.kill()

    def _watch(self) -> None:
        """Wait a tick, and replace any worker that has died or hangs."""
        self._sleep()
        for worker in [worker for worker in self._retired if worker.check(self._settings.hang_timeout)]:
            worker.kill()
            self._retired.remove(worker)
        for slot, worker in enumerate(self._workers):
            if (failure := worker.check(self._settings.hang_timeout)) and not self._must_stop:
                self._failed_starts[slot] = 0 if worker.serving else self._failed_starts[slot] + 1
                if self._failed_starts[slot] == _TRIES:  # or its share of the connections would wait for ever
                    raise CapsnetError(f"a worker cannot be replaced: {failure}")
                worker.kill()
                fields = {"worker": worker.process.pid, "exit": worker.process.exitcode, "cause": failure}
                log.error("replacing a worker", extra={"fields": fields})
                # Its socket stayed open, so new connections only wait.
                self._workers[slot] = self._start(slot, worker.checkpoints)

    def _reload(self) -> None:
        log.info("reloading")
        try:
            checkpoints = open_checkpoints(self._settings)
            _check_kinds(self._checkpoints, checkpoints)
        except Exception as error:  # whatever is on the disk, the service goes on
            failure: str | None = str(error)
        else:
            failure = self._replace_all(checkpoints)
        if failure is not None:
            self._replace_all(self._checkpoints)  # any that had already changed over
            log.error("not reloaded", extra={"fields": {"cause": failure, **self._models()}})
        elif all(worker.checkpoints is checkpoints for worker in self._workers):
            changed = [checkpoint.name for checkpoint in checkpoints if checkpoint not in self._checkpoints]
            self._checkpoints = checkpoints
            self._await_idle_connections()
            log.info("reloaded", extra={"fields": {"changed": changed, **self._models()}})

    def _replace_all(self, checkpoints: list[Checkpoint]) -> str | None:
        """Give every worker these checkpoints, unless another SIGHUP comes. Returns why that failed, if it did."""
        for slot in range(len(self._workers)):
            if self._must_reload:  # it may be a rollback, so these checkpoints must spread no further
                break
            if self._workers[slot].checkpoints is checkpoints:
                continue
            try:
                self._starting = new = self._start(slot, checkpoints)
            except OSError as error:
                return f"a worker cannot be started: {error.strerror}"
            while not (failure := new.check(self._settings.hang_timeout)) and not new.serving:
                self._watch()
            self._starting = None
            if failure:
                new.kill()
                return failure
            old, self._workers[slot] = self._workers[slot], new
            old.retire()
            self._retired.append(old)
        return None

    def _await_idle_connections(self) -> None:
        """A retired worker answers one more request on each of these. After that it only finishes what it has begun."""
        for _ in range(round((IDLE_SECONDS + 1) / TICK)):
            if self._must_reload or not self._retired:
                return
            self._watch()

    def _start(self, slot: int, checkpoints: list[Checkpoint]) -> Watched:
        self._metrics_folder.mkdir(0o700, exist_ok=True)  # whatever cleans the temporary folder may have removed it
        ours, theirs = multiprocessing.Pipe()
        arguments = self._settings, checkpoints, self._listeners, slot, theirs
        process = self._context.Process(target=_work, args=arguments)  # type: ignore[attr-defined]
        with theirs:
            process.start()
        return Watched(process, ours, checkpoints)

    def _sleep(self) -> None:
        time.sleep(TICK)
        if self._must_stop:
            raise _Stop

    def _models(self) -> dict[str, list[str]]:
        return {
            "models": [c.name for c in self._checkpoints],
            "versions": [c.sha256[:12] for c in self._checkpoints],
            "routed_by": [routed_by(c, self._settings.engine, self._settings.device) for c in self._checkpoints],
        }


def _check_kinds(served: list[Checkpoint], opened: list[Checkpoint]) -> None:
    """A model of another kind would load, and then refuse every request that its clients send."""
    for old, new in zip(served, opened, strict=True):
        if old.kind != new.kind:
            raise CapsnetError(
                f"the model {old.name!r} {old.card.purpose}, but its folder now holds one that {new.card.purpose}: "
                "put the right checkpoint there, or restart the service"
            )


def _worker_count(settings: Settings, uses_torch: bool) -> int:
    if sys.platform == "win32" and (settings.workers or 1) > 1:
        raise CapsnetError("on Windows the workers cannot share a socket: run one, or several services behind a proxy")
    return settings.workers or (1 if uses_torch or sys.platform == "win32" else usable_cores())


def _work(
    settings: Settings,
    checkpoints: list[Checkpoint],
    listeners: list[socket.socket],
    slot: int,
    pipe: Connection,
) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # A terminal sends these two to every process of the service, but they are for the supervisor.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for listener in listeners[:slot] + listeners[slot + 1 :]:
        listener.close()
    log_as_json()
    from capsnet.app.server import worker  # here, so that the supervisor stays small

    worker.run(settings, checkpoints, listeners[slot], pipe)
