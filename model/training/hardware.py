"""Where and at what precision a run computes, and its place among the processes of `torchrun`."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist

from capsnet.model.allocator import keep_freed_memory
from capsnet.model.cores import usable_cores
from capsnet.model.nn.device import choose_device
from capsnet.model.options import Device, Precision


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool
    compile: bool = False
    rank: int = 0
    processes: int = 1

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def __str__(self) -> str:
        if self.device.type == "cuda":
            name = torch.cuda.get_device_name(self.device)
        else:
            name = f"{platform.machine()} CPU, threads: {torch.get_num_threads()}"
        return f"{self.processes} x {name}, {'bfloat16' if self.bfloat16 else 'float32'}"


def has_bfloat16(device: torch.device) -> bool:
    """In silicon: emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


@contextmanager
def claim_hardware(name: Device, precision: Precision, compile: bool) -> Iterator[Hardware]:
    device = choose_device(name)
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    else:
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
        keep_freed_memory()
    bfloat16 = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
    if not dist.is_torchelastic_launched():
        yield Hardware(device, bfloat16, compile)
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Hardware(device, bfloat16, compile, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
