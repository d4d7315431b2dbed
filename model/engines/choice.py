"""Which engine runs a checkpoint. An engine's library is imported only if it is chosen."""

import logging
from functools import cache
from importlib.util import find_spec
from typing import Literal, Protocol

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Graph
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.engines import kernel
from capsnet.model.errors import CapsnetError, check_choice, require_train_extra
from capsnet.model.options import Device, EngineName
from capsnet.model.system.cores import has_cuda_driver

log = logging.getLogger(__name__)


class Engine(Protocol):
    batch_size: int
    """The most images worth running at once."""

    def run(self, graph: Graph, batch: Floats) -> dict[str, Floats]:
        """The graph's outputs by name, as its network's `outputs` defines them."""

    def rest(self) -> None:
        """Free whatever the next run can load again."""


def choose_engine(engine: EngineName, device: Device) -> Literal["onnx", "torch"]:
    check_choice("engine", engine, EngineName)
    check_choice("device", device, Device)
    if engine == "onnx" and device == "cuda":
        raise CapsnetError("the onnx engine runs on the CPU only: use the torch engine for CUDA")
    if engine == "torch" or device == "cuda":
        require_train_extra("the torch engine, which is the one for CUDA,", "torch")
        return "torch"
    return "torch" if engine == "auto" and device == "auto" and _has_cuda() else "onnx"


def load_engine(checkpoint: Checkpoint, engine: EngineName, device: Device, threads: int | None = None) -> Engine:
    """Without `threads`, ONNX Runtime gets one, and torch keeps the number that the process has set."""
    if threads is not None and not (isinstance(threads, int) and threads >= 1):
        raise CapsnetError(f"threads must be a whole number from 1, not {threads!r}")
    if choose_engine(engine, device) == "torch":
        from capsnet.model.engines.torch import TorchEngine

        return TorchEngine(checkpoint, device, threads)
    from capsnet.model.engines.onnx import OnnxEngine

    return (checkpoint.kind.kernel_engine if _uses_kernel(checkpoint) else OnnxEngine)(checkpoint, threads or 1)


def routed_by(checkpoint: Checkpoint, engine: EngineName, device: Device) -> str:
    """What runs the class layer, for the log."""
    name = choose_engine(engine, device)
    return f"kernel, {32 * kernel.WIDTHS[0]}-bit vectors" if name == "onnx" and _uses_kernel(checkpoint) else name


def _uses_kernel(checkpoint: Checkpoint) -> bool:
    return bool(kernel.WIDTHS) and checkpoint.card.uses_kernel


@cache
def _has_cuda() -> bool:
    """torch takes seconds and 200 MB to import, so it is asked only where there is a driver."""
    if not has_cuda_driver():
        return False
    if not find_spec("torch"):
        log.warning("using the CPU: there is an NVIDIA driver, but a GPU needs torch, from the `train` extra")
        return False
    from capsnet.model.nn.device import choose_device

    return choose_device("auto").type == "cuda"
