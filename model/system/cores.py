"""What this process may compute on: how many cores, and whether the machine is meant to have a GPU."""

import ctypes
import math
import os
import sys
from contextlib import suppress
from pathlib import Path


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """A container or a systemd service sees all the host's cores, but is throttled beyond its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for root, controller, files in (
        (cgroup, "", ["cpu.max"]),  # cgroups 2
        (cgroup / "cpu", "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
    ):
        own = _own_group(membership, controller)
        for group in (own, *own.parents):  # each one's quota binds all below it
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = (int(word) for file in files for word in (root / group / file).read_text().split())
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def _own_group(membership: Path, controller: str) -> Path:
    with suppress(OSError):
        for _, controllers, group in (line.split(":", 2) for line in membership.read_text().splitlines()):
            if controller in controllers.split(","):
                return Path(group.lstrip("/"))
    return Path()


def has_cuda_driver() -> bool:
    """This can be told without importing torch."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
