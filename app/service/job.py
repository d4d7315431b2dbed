"""A task's work on one request's sources. Its steps run on the lanes."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from time import perf_counter
from typing import Any

from capsnet.app.service.metrics import Metrics
from capsnet.app.settings import Settings
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import Opened
from capsnet.model.results import Failure
from capsnet.model.system.allocator import limited_growth, release_freed_memory
from capsnet.model.tasks.base import Task, attempt, infer_each

# Work is counted in pixels to decode.
_SMALL_WORK = 100_000  # this much takes a few milliseconds
_WORK_PER_SOURCE = 5_000
_WORK_PER_HEAVY_SOURCE = 1_000_000
# Finding the ink in a busy picture costs far more than decoding it, up to the size at which it is searched.
_WORK_PER_SEARCHED_PIXEL, _MOST_SEARCHED = 4, 400 * 400
_HUGE_WORK = 16_000_000  # of one image for a heavy task
_MOST_RESULT_BYTES = 24_000_000  # of a request of several images, as their task counts them

# Seconds after which a job lets the others go first. Most need less, and so finish in order.
_TURN = 0.25


class Job:
    """Each source becomes an input of the task, and then a result. A source that fails becomes a `Failure`."""

    def __init__(
        self, task: Task[Any, Any, Any], sources: Iterable[object], work: int, settings: Settings, metrics: Metrics
    ) -> None:
        self.task, self._settings, self._metrics = task, settings, metrics
        self.sources = deque(sources)
        self.inputs: list[Any] = []
        self.results: list[Any] = []
        self.work = work + len(self.sources) * (_WORK_PER_HEAVY_SOURCE if task.heavy else _WORK_PER_SOURCE)
        self.prepare_seconds = self.infer_seconds = 0.0
        self.is_huge = False  # whether one of its images takes so much memory that no other such may run beside it
        self._queued, self._result_bytes = perf_counter(), 0

    def measure(self) -> None:
        """Add the work that the files' headers declare."""
        self._metrics.queue.observe(perf_counter() - self._queued)
        decoding = 0
        for index, source in enumerate(list(self.sources)):
            if isinstance(source, bytes):
                opened = attempt(self._open, source)
                decoding += 0 if isinstance(opened, Failure) else _decoding_work(opened)
                self.is_huge |= not isinstance(opened, Failure) and self._is_huge(opened)
                # An open file holds memory, so one that must wait is opened again in its turn.
                if isinstance(opened, Failure) or self.work + decoding <= _SMALL_WORK:
                    self.sources[index] = opened
        if decoding > (limit := self._settings.max_request_pixels):
            raise CapsnetError(
                f"decoding the request would take as long as {decoding:,} pixels of PNG, over the limit of {limit:,}: "
                "send fewer or smaller images, or raise CAPSNET_MAX_REQUEST_PIXELS",
                "too_large",
            )
        self.work += decoding

    def prepare_if_small(self) -> "Job | None":
        """Returns the job if all its inputs are ready for a batch."""
        self.measure()
        if self.work > _SMALL_WORK:
            return None
        while self.sources:
            self._prepare_next()
        return self

    def take_turn(self) -> None:
        """Prepare and infer one batch after another, for as long as a turn lasts."""
        ends = perf_counter() + _TURN
        while self.sources:
            self.prepare_batch(ends)
            self.infer_batch()
            if perf_counter() >= ends:
                return

    def prepare_batch(self, ends: float | None = None) -> None:
        """The batch is cut short if the turn ends first."""
        ends = ends or perf_counter() + _TURN
        while self.sources and len(self.inputs) < self.task.batch_size:
            self._prepare_next()
            if perf_counter() >= ends:
                return

    def infer_in_turns(self) -> None:
        """An input that takes longer than a turn stays in `inputs`, for the next."""
        began = perf_counter()
        for index, item in enumerate(self.inputs):
            while not isinstance(item, Failure) and (more := attempt(self.task.advance, item)):
                if isinstance(more, Failure):
                    item = self.inputs[index] = more
                elif perf_counter() >= began + _TURN:
                    self.infer_seconds += perf_counter() - began
                    return
        self.infer_seconds += perf_counter() - began
        self.infer_batch()

    def infer_batch(self) -> None:
        began, inputs, self.inputs = perf_counter(), self.inputs, []
        results = list(infer(self.task, inputs, self._metrics))
        self.results += results
        self.infer_seconds += perf_counter() - began
        self._result_bytes += sum(self.task.bytes_of(one) for one in results if not isinstance(one, Failure))
        if self._result_bytes > _MOST_RESULT_BYTES and len(self.results) + len(self.sources) > 1:
            raise CapsnetError("the results of these images are too large for one reply: send fewer", "too_large")

    def _is_huge(self, opened: Opened) -> bool:
        is_long = self.task.heavy and opened.cost.work > _HUGE_WORK
        return is_long or opened.cost.memory > self._settings.max_decode_bytes / 2

    def _prepare_next(self) -> None:
        began, source = perf_counter(), self.sources.popleft()
        self.inputs.append(source if isinstance(source, Failure) else attempt(self._prepare, source))
        self.prepare_seconds += perf_counter() - began

    def _prepare(self, source: object) -> Any:
        source = self._open(source) if isinstance(source, bytes) else source
        if self.is_huge:
            release_freed_memory()  # what earlier requests left would add to its peak
        with decoding_limits(self._settings, source):
            return self.task.prepare(source)

    def _open(self, file: bytes) -> Opened:
        return opened_within(self._settings, self.task.open(file, self._settings.max_image_pixels))


def opened_within(settings: Settings, opened: Opened) -> Opened:
    if opened.cost.memory > (limit := settings.max_decode_bytes):
        raise CapsnetError(
            f"decoding this {opened.image.format} of {opened.size[0]}x{opened.size[1]} pixels would take "
            f"{opened.cost.memory:,} bytes, over the limit of {limit:,}: scale it down, send a plain JPEG, "
            "or raise CAPSNET_MAX_DECODE_BYTES",
            "too_large",
        )
    return opened


def decoding_limits(settings: Settings, source: object) -> AbstractContextManager[None]:
    """A file whose header may understate its cost is stopped when it has taken all that it may."""
    is_uncertain = isinstance(source, Opened) and not source.cost.is_certain
    return limited_growth(settings.max_decode_bytes) if is_uncertain else nullcontext()


def infer(task: Task[Any, Any, Any], inputs: list[Any], metrics: Metrics) -> Iterator[Any]:
    if count := sum(not isinstance(item, Failure) for item in inputs):
        metrics.batch_images.observe(count)
    return infer_each(task, iter(inputs))


def _decoding_work(opened: Opened) -> int:
    work = opened.cost.work + _WORK_PER_SEARCHED_PIXEL * min(math.prod(opened.size), _MOST_SEARCHED)
    return work if opened.cost.is_certain else max(work, _SMALL_WORK)
