"""Where and at what precision a run computes, and its place among the processes of `torchrun`."""

import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import Tensor, nn

from capsnet.model.errors import CapsnetError
from capsnet.model.nn.device import choose_device, keeping_random_state
from capsnet.model.options import Device, Precision
from capsnet.model.system.allocator import keeping_freed_memory
from capsnet.model.system.cores import usable_cores


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool
    compile: bool = False
    rank: int = 0
    processes: int = 1

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def place(self, network: nn.Module) -> None:
        """Move it to the device, with its filters in the layout that convolutions run fastest in."""
        network.to(self.device)
        for module in network.modules():
            if isinstance(module, nn.Conv2d):  # not the whole network: `W` has four axes too
                module.weight.data = module.weight.data.to(memory_format=torch.channels_last)

    def tensor(self, values: NDArray[Any] | Tensor) -> Tensor:
        return torch.as_tensor(values).to(self.device, non_blocking=True)

    def __str__(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = f"{platform.machine()} CPU, threads: {torch.get_num_threads()}"
        return f"{self.processes} x {name}, {'bfloat16' if self.bfloat16 else 'float32'}"


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


@contextmanager
def claim_hardware(name: Device, precision: Precision, compile: bool) -> Iterator[Hardware]:
    """Whatever it or the run changes of torch's settings and random state is put back afterwards."""
    device = choose_device(name)
    with ExitStack() as restore:
        if device.type == "cuda":
            device = _own_gpu()
            restore.callback(torch.cuda.set_device, torch.cuda.current_device())
            torch.cuda.set_device(device)
            restore.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
            torch.backends.cudnn.benchmark = True
        else:
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
            restore.enter_context(keeping_freed_memory())
        restore.enter_context(keeping_random_state())
        bfloat16 = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
        if dist.is_torchelastic_launched():
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
            restore.callback(dist.destroy_process_group)
            yield Hardware(device, bfloat16, compile, dist.get_rank(), dist.get_world_size())
        else:
            yield Hardware(device, bfloat16, compile)


def _own_gpu() -> torch.device:
    processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
    if processes > gpus:
        raise CapsnetError(
            f"torchrun started {processes} processes here, but each needs a GPU and there are {gpus}: "
            "lower --nproc-per-node, or add --device cpu"
        )
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
