"""A worker process, as the supervisor sees it."""

import logging
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

log = logging.getLogger(__name__)

TICK = 0.1  # seconds
_STARTUP_SECONDS = 300  # a worker that has not begun to serve by then is taken to hang


@dataclass
class Watched:
    process: BaseProcess
    report: Connection
    serving: bool = False
    # Counted in ticks and not by the clock, so that pausing the whole service does not look like a hang.
    silent_ticks: int = 0

    def check(self, hang_timeout: float) -> str | None:
        """Call it once a tick. Returns why the worker is lost, if it is."""
        self.silent_ticks += 1
        try:
            while self.report.poll():
                if failure := self.report.recv():
                    return str(failure)
                self.serving, self.silent_ticks = True, 0
        except (EOFError, OSError):
            return "a worker died" if self.serving else "a worker died while starting"
        if self.silent_ticks * TICK > (hang_timeout if self.serving else _STARTUP_SECONDS):
            return "a worker hung" if self.serving else "a worker hung while starting"
        return None

    def kill(self, cause: str) -> None:
        from prometheus_client.multiprocess import mark_process_dead  # it reads its folder's name on import

        process = self.process
        process.join(TICK)  # one that is dying keeps its own exit status
        process.kill()
        process.join(1)
        self.report.close()
        log.error(
            "replacing a worker", extra={"fields": {"worker": process.pid, "exit": process.exitcode, "cause": cause}}
        )
        mark_process_dead(process.pid)
