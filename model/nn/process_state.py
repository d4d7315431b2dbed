"""torch keeps its precision, threads and random state for the whole process. These borrow them, and give them back."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

_lock = threading.Lock()
_users = 0
_restore = ExitStack()


@contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """CUDA would convolve in TF32, which is off by more than the 1e-4 to which the engines agree.

    Threads may overlap in it. Keep `torch.export` outside, since that reads the older flags, which raise meanwhile.
    """
    global _users
    if device.type != "cuda":
        yield
        return
    backends: Any = torch.backends
    with _lock:
        _users += 1
        # From the most general down, so that a level that only inherits its value is left to go on inheriting.
        for level in (backends, backends.cudnn, backends.cudnn.conv, backends.cuda.matmul):
            if level.fp32_precision != "ieee":
                _restore.callback(setattr, level, "fp32_precision", level.fp32_precision)
                level.fp32_precision = "ieee"
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    with ExitStack() as restore:
        if count:
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        yield


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Unlike `torch.random.fork_rng`, this never starts CUDA."""
    with ExitStack() as restore:
        for generator in (torch.default_generator, *torch.cuda.default_generators):
            restore.callback(generator.set_state, generator.get_state())
        yield
