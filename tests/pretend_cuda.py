"""A simulated CUDA device for a CPU build of torch. Values are real, and CUDA's rules about devices hold.

A tensor is "on the GPU" if its storage carries a flag. The simulation says nothing of cuDNN, NCCL, Triton,
memory or speed.
"""

from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
READS_BACK = {aten._local_scalar_dense, aten.item, aten.is_nonzero, aten.equal, aten.nonzero, aten.masked_select}


def on_gpu(value):
    with torch._C.DisableTorchFunction():
        return isinstance(value, torch.Tensor) and getattr(value.untyped_storage(), "on_gpu", False)


def placed(tensor, gpu):
    with torch._C.DisableTorchFunction():
        tensor.untyped_storage().on_gpu = gpu
    return tensor


def tensors_in(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


class Kernels(TorchDispatchMode):
    """Sees every operator, those of backward passes and optimizers too.

    `launches` counts those that would start a kernel, and `waits` the times that the host would wait for the GPU.
    """

    def __init__(self):
        super().__init__()
        self.launches, self.waits = Counter(), Counter()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name, operands = operator.overloadpacket, tensors_in(args, kwargs)
        if name is aten.copy_ and on_gpu(args[0]) != on_gpu(args[1]):
            self.waits["copy_"] += 1
            return operator(*args, **kwargs or {})
        if not any(map(on_gpu, operands)):
            return operator(*args, **kwargs or {})
        if "ctc_loss" in str(name):  # it reads the lengths, which are its only vectors of integers, on the host
            lengths = [t for t in operands if t.ndim == 1 and not t.is_floating_point()]
            self.waits.update("ctc_loss" for t in lengths if on_gpu(t))
            operands = [t for t in operands if all(t is not length for length in lengths)]
        # CUDA lets a scalar tensor stay on the host, except for the fused optimizers, and indices too.
        on_host = [t for t in operands if not on_gpu(t) and (t.ndim or "_fused_" in str(name))]
        indexes = name is aten.index and on_gpu(args[0])
        if on_host and not indexes:
            raise RuntimeError(f"{operator}: expected all tensors on one device, but found cuda:0 and cpu")
        if on_host or name in READS_BACK or (indexes and any(t.dtype == torch.bool for t in operands[1:])):
            self.waits[str(name)] += 1
        result = operator(*args, **kwargs or {})
        self.launches[str(name)] += not operator.is_view
        for tensor in tensors_in(result):
            placed(tensor, True)
        return result


class DeviceNames(TorchFunctionMode):
    """Translates between the device that Python code names and the storage's flag."""

    def __init__(self, kernels):
        super().__init__()
        self.kernels = kernels

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        if name in ("to", "cpu", "cuda"):
            return self._move(args[0], *(args[1:] if name == "to" else [name]), **kwargs)
        if args and on_gpu(args[0]):
            properties = {"device": torch.device("cuda", 0), "is_cuda": True, "is_cpu": False}
            if name in properties:
                return properties[name]
            if name in ("numpy", "__array__"):
                raise TypeError("can't convert a cuda:0 tensor to numpy")
            self.kernels.waits.update(["tolist"] * (name == "tolist"))
        if name != "device" and torch.device(kwargs.get("device") or "cpu").type == "cuda":
            return self._create(name, function, args, kwargs)
        return function(*args, **kwargs)

    def _move(self, tensor, *args, **kwargs):
        device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
        moves = device is not None and (device.type == "cuda") != on_gpu(tensor)
        result = tensor.to(dtype=dtype, memory_format=layout or torch.preserve_format, copy=moves)
        if moves:
            self.kernels.waits[f"to {device.type}"] += 1
            placed(result, device.type == "cuda")
        return result

    def _create(self, name, function, args, kwargs):
        if kwargs.get("generator") is not None:
            raise RuntimeError("expected a generator on cuda, but found one on cpu")
        uploads = name in ("tensor", "as_tensor")
        (self.kernels.waits if uploads else self.kernels.launches)[name] += 1
        result = function(*args, **kwargs | {"device": "cpu"})
        return placed(result.clone() if uploads else result, True)


@contextmanager
def pretend_cuda():
    """Yields the `Kernels`. It holds for this thread only, and export must run outside it."""
    autocast, kernels = torch.autocast.__init__, Kernels()
    replacements = {
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.current_device": lambda: 0,
        "torch.cuda.set_device": lambda device: None,
        "torch.cuda.get_device_name": lambda device=None: "simulated GPU",
        "torch.cuda.is_bf16_supported": lambda including_emulation=True: True,
        "torch.cuda.is_current_stream_capturing": lambda: False,
        "torch.autocast.__init__": lambda self, device_type, *args, **kwargs: autocast(self, "cpu", *args, **kwargs),
    }
    with ExitStack() as stack:
        for target, replacement in replacements.items():
            stack.enter_context(patch(target, replacement))
        stack.enter_context(kernels)
        stack.enter_context(DeviceNames(kernels))
        yield kernels
