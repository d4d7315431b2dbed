"""Read the pages of a form on all cores."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from capsnet.model.images.formats import use_one_thread
from capsnet.model.images.pages import Page
from capsnet.model.options import Device
from capsnet.model.results.form import PageReading, PageResult
from capsnet.model.system.allocator import return_blocks_over
from capsnet.model.system.cores import usable_cores
from capsnet.model.tasks.model import load_model
from capsnet.model.tasks.read.form import Form, ReadForm

_PAGES_PER_PROCESS = 3  # starting a process takes about as long as reading these
_task: ReadForm  # that of a process of the pool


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
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start, (task.form, checkpoint)) as pool:
        try:
            yield from pool.map(_read_page, pages)
        finally:
            pool.shutdown(cancel_futures=True)


def _load(form: Form, checkpoint: str, device: Device) -> ReadForm:
    use_one_thread()
    return_blocks_over(32 << 20)  # or each page's pictures would be faulted in anew
    return ReadForm(load_model(checkpoint, device=device, threads=1), form)


def _start(form: Form, checkpoint: str) -> None:
    global _task
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command, which then ends the pool
    _task = _load(form, checkpoint, "cpu")


def _read_page(page: Page) -> PageResult:
    return _task.read_page(page)
