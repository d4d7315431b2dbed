"""Other threads do a worker's computing, so that the event loop is free to move bytes and answer probes."""

import asyncio
import queue
import signal
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, slots=True)
class Step:
    """A function to call on a lane, and the future that gets its outcome."""

    function: Callable[[], Any] | None  # None once no one waits for it, so that it keeps no upload alive
    future: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Lane:
    """A thread that takes steps in their order of arrival."""

    def __init__(self, round_size: int = 1) -> None:
        """It takes up to `round_size` waiting steps at once, and hands their outcomes back together."""
        self._round_size = round_size
        self._loop = asyncio.get_running_loop()
        self._waiting: queue.SimpleQueue[Step | None] = queue.SimpleQueue()
        self.busy = False
        self.progressed = False  # the thread sets this after each piece of work, and whoever watches it clears it
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def put(self, step: Step) -> None:
        self._waiting.put(step)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def _run(self) -> None:
        # A stop may be sent to every process of the service. One that draws a PDF inherits this, and finishes its page.
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        while self._next_round():
            pass

    def _next_round(self) -> bool:
        """False once the lane is closed."""
        taken = [self._waiting.get()]
        while len(taken) < self._round_size and not self._waiting.empty():
            taken.append(self._waiting.get())
        steps = [step for step in taken if step]
        self.busy = True
        self._serve(steps)
        self.busy = False
        self._loop.call_soon_threadsafe(_deliver, steps)
        return len(steps) == len(taken)

    def _serve(self, steps: list[Step]) -> None:
        for step in steps:
            try:
                if function := step.function:
                    step.result = function()
            except Exception as error:
                step.error = error
            self.progressed = True


def _deliver(steps: list[Step]) -> None:
    for step in steps:
        if step.future.done():  # the client hung up
            continue
        if step.error:
            step.future.set_exception(step.error)
        else:
            step.future.set_result(step.result)
