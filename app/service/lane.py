"""Other threads do a worker's computing, so that the event loop is free to move bytes and answer probes."""

import asyncio
import queue
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from capsnet.app.service.job import Job, infer
from capsnet.app.service.metrics import Metrics

# Requests that are decoded together, and then inferred together. The network's weights push the interpreter out of
# the processor's cache, so it pays to alternate between the two seldom.
_SMALLEST_ROUND = 16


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


class BatchingLane(Lane):
    """The lane for small requests, which infers all that are waiting as one batch and never waits for more.

    If a step returns a job, the lane infers that job's inputs before it hands the job back.
    """

    def __init__(self, metrics: Metrics, batch_size: int) -> None:
        self._metrics = metrics
        super().__init__(max(batch_size, _SMALLEST_ROUND))

    def _serve(self, steps: list[Step]) -> None:
        super()._serve(steps)
        batches: dict[Hashable, list[Step]] = defaultdict(list)
        for step in steps:
            if step.function and isinstance(step.result, Job):
                batches[step.result.task.key].append(step)
        for batch in batches.values():
            try:
                self._infer([step.result for step in batch])
            except Exception as error:
                for step in batch:
                    step.error = error

    def _infer(self, jobs: list[Job]) -> None:
        began, inputs = perf_counter(), [item for job in jobs for item in job.inputs]
        owners = [job for job in jobs for _ in job.inputs]
        for job, result in zip(owners, infer(jobs[0].task, inputs, self._metrics), strict=True):
            job.results.append(result)
            self.progressed = True
        for job in jobs:
            job.infer_seconds = perf_counter() - began
