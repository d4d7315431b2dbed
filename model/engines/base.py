"""What an engine does, and which one to use."""

import ctypes
import sys
from importlib.util import find_spec
from typing import Literal, Protocol, get_args

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint import Checkpoint
from capsnet.model.errors import CapsnetError, require_train_extra
from capsnet.model.options import Device, EngineName

Graph = Literal["classify", "trace", "trace10", "decoder"]


class Engine(Protocol):
    batch_size: int
    """The most images worth running at once."""

    def run(self, graph: Graph, batch: Floats) -> dict[str, Floats]:
        """The graph's outputs by name, as `capsnet.model.nn.graphs` defines them."""

    def rest(self) -> None:
        """Free whatever the next run can load again."""


def choose_engine(engine: EngineName, device: Device) -> Literal["onnx", "torch"]:
    for name, value, choices in (("engine", engine, EngineName), ("device", device, Device)):
        if value not in get_args(choices):
            raise CapsnetError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")
    if engine == "onnx" and device == "cuda":
        raise CapsnetError("the onnx engine runs on the CPU only: use the torch engine for CUDA")
    if engine == "torch" or device == "cuda":
        require_train_extra("the torch engine, which is the one for CUDA,", "torch")
        return "torch"
    return "torch" if engine == "auto" and device == "auto" and _has_cuda() else "onnx"


def load_engine(checkpoint: Checkpoint, engine: EngineName, device: Device) -> Engine:
    if choose_engine(engine, device) == "onnx":
        from capsnet.model.engines.onnx import OnnxEngine

        return OnnxEngine(checkpoint)
    from capsnet.model.engines.torch import TorchEngine

    return TorchEngine(checkpoint, device)


def _has_cuda() -> bool:
    """torch takes seconds and 200 MB to import, so it is asked only where there is a driver."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if not find_spec("torch"):
        return False
    import torch

    return torch.cuda.is_available()
