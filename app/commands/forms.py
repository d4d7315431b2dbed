"""Read the pages of a form on all cores."""

import multiprocessing
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import cast

from capsnet.model.errors import Stopped
from capsnet.model.images.formats import use_one_thread
from capsnet.model.images.pages import Page
from capsnet.model.kinds.reader.forms.task import Form, ReadForm
from capsnet.model.kinds.reader.results import PageReading, PageResult
from capsnet.model.options import Device
from capsnet.model.system.allocator import return_blocks_over
from capsnet.model.system.cores import usable_cores
from capsnet.model.tasks.base import load_model

_PAGES_PER_PROCESS = 3  # starting a process takes about as long as reading these


def read_forms(pages: list[Page], form: Form, checkpoint: str, device: Device) -> Iterator[PageResult]:
    """In order. Most of the work is aligning, so the processes leave a GPU alone unless `device` names it."""
    task = _load(form, checkpoint, "cpu" if device == "auto" else device)  # so that a mistake is reported at once
    processes = 1 if device == "cuda" else min(usable_cores(), len(pages) // _PAGES_PER_PROCESS)
    return map(task.read_page, pages) if processes < 2 else _in_pool(iter(pages), task, checkpoint, processes)


def _in_pool(pages: Iterator[Page], task: ReadForm, checkpoint: str, processes: int) -> Iterator[PageResult]:
    for page in pages:  # a form with no reference must see its first page before it is copied to the processes
        yield (result := task.read_page(page))
        if isinstance(result, PageReading):
            break
    try:
        workers = [_start_worker() for _ in range(processes)]
        for worker in workers:
            worker.send((task.form, checkpoint))
        yield from _share(list(pages), workers)
    except (EOFError, ConnectionError):
        raise Stopped("a worker process died, perhaps for lack of memory") from None
    finally:
        for process in multiprocessing.active_children():
            process.terminate()


def _start_worker() -> Connection:
    """Its own pipe tells either side when the other has died, which a pool's shared queue does not."""
    ours, theirs = multiprocessing.Pipe()
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # the worker inherits this: Ctrl-C is for the command
    try:
        multiprocessing.get_context("spawn").Process(target=_work, args=(theirs,), daemon=True).start()
    finally:
        signal.signal(signal.SIGINT, handler)
        theirs.close()
    return ours


def _share(pages: list[Page], idle: list[Connection]) -> Iterator[PageResult]:
    """Give each idle worker a page, and yield the results in order."""
    waiting = list(enumerate(pages))[::-1]
    busy: dict[Connection, int] = {}
    results: dict[int, PageResult] = {}
    for wanted in range(len(pages)):
        while wanted not in results:
            while idle and waiting:
                worker = idle.pop()
                busy[worker], page = waiting.pop()
                worker.send(page)
            for worker in cast(list[Connection], wait(busy)):
                results[busy.pop(worker)] = worker.recv()
                idle.append(worker)
        yield results.pop(wanted)


def _load(form: Form, checkpoint: str, device: Device) -> ReadForm:
    use_one_thread()
    return_blocks_over(32 << 20)  # or each page's pictures would be faulted in anew
    return ReadForm(load_model(checkpoint, device=device, threads=1), form)


def _work(command: Connection) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # as an exception, it also ends a process that draws a PDF
    with suppress(EOFError, ConnectionError):
        form, checkpoint = command.recv()
        task = _load(form, checkpoint, "cpu")
        while True:
            command.send(task.read_page(command.recv()))
