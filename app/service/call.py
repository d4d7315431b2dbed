"""One request's way through a worker, as its route takes it:

    async with Call(request) as call:        # reads the body
        files = await call.parse(unpack)
        results = await call.run(task, files)
        return await call.reply(lambda: json_reply(results))

Each step chooses the thread that suits its size. Until the block ends the request holds its room in the worker's
queues, and if the client hangs up, the step that it waits for raises and the remaining work is dropped.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from time import perf_counter
from typing import Any, Self, TypeVar

from starlette.requests import Request
from starlette.responses import Response

from capsnet.app.problems import hung_up
from capsnet.app.service.admission import SMALL_BODY, Body, LargeReply
from capsnet.app.service.compression import compress, quality, worth_compressing
from capsnet.app.service.job import Job
from capsnet.app.service.lane import Lane, Step
from capsnet.app.service.service import service_of
from capsnet.app.settings import KIB
from capsnet.model.tasks.base import Task

Value = TypeVar("Value")

_TINY_BODY = 2 * KIB  # parsing this much takes less time than handing it to another thread


class Call:
    def __init__(self, request: Request, encoding: str = "") -> None:
        """`encoding` is the body's Content-Encoding, for a route that takes compressed bodies."""
        self._request, self._encoding = request, encoding
        self._service = service_of(request)
        self._lanes = self._service.lanes()
        self._body = Body()
        self._step: Step | None = None
        self._reply_lane: Lane | None = None  # a light task's one result is quick enough for the event loop

    async def __aenter__(self) -> Self:
        began, admission = perf_counter(), self._service.admission
        try:
            await admission.read(self._request, self._body, self._encoding)
        except BaseException:
            admission.release(self._body)
            raise
        self._service.metrics.upload.observe(perf_counter() - began)
        # Once the body is read, the only message left to receive is a disconnection.
        self._gone = asyncio.ensure_future(self._request.receive())
        self._gone.add_done_callback(self._interrupt)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._gone.cancel()
        self._service.admission.release(self._body)
        self._lanes.backlog.release(self)
        self._lanes.heavy_backlog.release(self)
        self._lanes.huge_backlog.release(self)

    def take_body(self) -> bytes:
        """It can be taken once, by this method or by `parse`."""
        return self._body.take()

    async def parse(self, parse: Callable[[bytes], Value]) -> Value:
        if self._body.charged <= _TINY_BODY:
            return parse(self.take_body())
        if self._body.charged <= SMALL_BODY:
            return await self._on(self._lanes.small, lambda: parse(self.take_body()))
        return await self.compute(lambda: parse(self.take_body()))

    async def compute(self, function: Callable[[], Value], work: int = 0) -> Value:
        """Call a function that may take long or need much memory. `work` is its cost, in pixels to decode."""
        self._lanes.backlog.admit(self, work)
        return await self._on(self._lanes.large, function)

    async def run(self, task: Task[Any, Any, Any], sources: Sequence[object], extra_work: int = 0) -> list[Any]:
        """A result or a `Failure` for each source. Bytes are an image file, and all else goes to the task as it is.

        `extra_work` is any cost, in pixels to decode, that the files' headers do not show.
        """
        service = self._service
        job = Job(task, sources, extra_work, service.settings, service.metrics)
        try:
            if self._body.charged <= SMALL_BODY:
                await self._on(self._lanes.small, job.prepare_if_small)
            else:  # even its headers may take long to read
                await self.compute(job.measure)
            if len(sources) > 1 or task.heavy:
                self._reply_lane = self._lanes.large if job.sources else self._lanes.small
            if job.sources:
                await self._run_large(job)
        finally:
            job.sources.clear()  # which ends its turn
        service.metrics.preprocess.observe(job.prepare_seconds)
        service.metrics.infer.observe(job.infer_seconds)
        service.metrics.count_answers(task.model.name, job.results)
        return job.results

    async def reply(self, encode: Callable[[], Response]) -> Response:
        service = self._service

        def timed() -> Response:
            began, response = perf_counter(), encode()
            service.metrics.encode.observe(perf_counter() - began)
            return response

        response = await self._on(self._reply_lane, timed) if self._reply_lane else timed()
        if worth_compressing(response):
            response.headers["Vary"] = "Accept-Encoding"
            if quality(self._request.headers.get("accept-encoding", ""), "gzip"):
                with service.admission.holding_reply(len(response.body)):
                    await self._on(self._lanes.gzip, partial(compress, response))
        is_small = len(response.body) <= SMALL_BODY
        return response if is_small else LargeReply(response, service.admission, service.settings)

    async def _run_large(self, job: Job) -> None:
        lanes = self._lanes
        if job.task.heavy:
            lanes.backlog.release(self)
            (lanes.huge_backlog if job.is_huge else lanes.heavy_backlog).admit(self, job.work)
            while job.sources:
                async with self._holding(lanes.huge_slot if job.is_huge else lanes.heavy_slots):
                    await self._on(lanes.large, job.prepare_batch)
                    while job.inputs:
                        await self._on(lanes.heavy, job.infer_in_turns)
        else:
            lanes.backlog.admit(self, job.work)
            while job.sources:
                async with self._holding(lanes.huge_slot) if job.is_huge else nullcontext():
                    await self._on(lanes.large, job.take_turn)

    @asynccontextmanager
    async def _holding(self, slots: asyncio.Semaphore) -> AsyncIterator[None]:
        acquiring = asyncio.ensure_future(slots.acquire())
        try:
            await asyncio.wait([acquiring, self._gone], return_when=asyncio.FIRST_COMPLETED)
            yield  # if the client has gone, the next step raises
        finally:
            if not acquiring.cancel():
                slots.release()

    async def _on(self, lane: Lane, function: Callable[[], Value]) -> Value:
        if self._gone.done():
            raise hung_up()
        self._step = step = Step(function, asyncio.get_running_loop().create_future())
        lane.put(step)
        try:
            value: Value = await step.future
            return value
        finally:
            self._step = step.function = None

    def _interrupt(self, _: object) -> None:
        if self._step and not self._step.future.done():
            self._step.future.set_exception(hung_up())
