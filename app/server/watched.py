"""A worker process, as the supervisor sees it."""

from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from capsnet.model.checkpoint.folder import Checkpoint

TICK = 0.1  # seconds
IDLE_SECONDS = 5  # for which a retired worker keeps an idle connection open, in case its next request is on the way
_STARTUP_SECONDS = 300  # a worker that has not begun to serve by then is taken to hang


@dataclass
class Watched:
    process: BaseProcess
    pipe: Connection
    checkpoints: list[Checkpoint]
    serving: bool = False
    # Counted in ticks and not by the clock, so that pausing the whole service does not look like a hang.
    silent_ticks: int = 0

    def check(self, hang_timeout: float) -> str | None:
        """Call it once a tick. Returns why the worker is lost, if it is."""
        self.silent_ticks += 1
        try:
            while self.pipe.poll():
                if failure := self.pipe.recv():
                    return str(failure)
                self.serving, self.silent_ticks = True, 0
        except (EOFError, OSError):
            return "a worker died" if self.serving else "a worker died while starting"
        if self.silent_ticks * TICK > (hang_timeout if self.serving else _STARTUP_SECONDS):
            return "a worker hung" if self.serving else "a worker hung while starting"
        return None

    def retire(self) -> None:
        """Ask it to take no new connection, and to exit once it has served those that it has."""
        with suppress(OSError):  # it has died, which `check` will tell
            self.pipe.send(None)

    def kill(self) -> None:
        from prometheus_client.multiprocess import mark_process_dead  # it reads its folder's name on import

        self.process.join(TICK)  # one that is dying keeps its own exit status
        self.process.kill()
        self.process.join(1)
        self.pipe.close()
        mark_process_dead(self.process.pid)
