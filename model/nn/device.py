"""Choose a torch device, and change torch's process-wide precision, threads or random state only for a while."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from capsnet.model.errors import CapsnetError
from capsnet.model.options import Device
from capsnet.model.system.cores import has_cuda_driver

log = logging.getLogger(__name__)

_lock = threading.Lock()
_users = 0  # the threads that are inside `without_tf32`
_restore = ExitStack()


def choose_device(name: Device) -> torch.device:
    if name == "cpu":
        return torch.device("cpu")
    if (obstacle := _obstacle_to_cuda()) is None:
        return torch.device("cuda")
    if name == "cuda":
        raise CapsnetError(f"the device is 'cuda', but {obstacle}: use 'cpu' or 'auto'")
    if has_cuda_driver():
        log.warning("using the CPU: there is an NVIDIA driver, but %s", obstacle)
    return torch.device("cpu")


def _obstacle_to_cuda() -> str | None:
    built_for = torch.version.cuda
    if not torch.cuda.is_available():
        build = f"needs a driver for CUDA {built_for}" if built_for else "is for the CPU only"
        return f"torch finds no CUDA device (this build of it {build})"
    if built_for:
        major, minor = torch.cuda.get_device_capability()
        if all(int(re.sub(r"\D", "", target)) > 10 * major + minor for target in torch.cuda.get_arch_list()):
            return f"this build of torch, for CUDA {built_for}, has no kernels for the {torch.cuda.get_device_name()}"
    return None


@contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """CUDA would convolve in TF32, which is off by more than the 1e-4 to which the engines agree.

    Several threads may be inside at once. Call `torch.export` outside: it reads `allow_tf32`, which raises in here.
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
