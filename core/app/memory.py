"""Knowing how much memory there is, and refusing work that would not fit."""

import ctypes
import platform
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from core.app.errors import InputError

if TYPE_CHECKING:
    import torch


def free_memory(device: "torch.device | None" = None) -> int:
    """Bytes that a job can still take, within a container's limit and `ulimit -v` if there are any."""
    if device is None or device.type == "cpu":
        return _free_on_host()
    import torch

    if device.type == "mps":  # it shares the host's memory, but may not have all of it
        return min(_free_on_host(), torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory())
    gpu = torch.get_device_module(device)
    return gpu.mem_get_info(device)[0] + gpu.memory_reserved(device) - gpu.memory_allocated(device)


def _free_on_host() -> int:
    process = psutil.Process()
    container = Path("/sys/fs/cgroup/memory.max")
    free = psutil.virtual_memory().available
    used = process.memory_info()
    if container.exists() and (text := container.read_text().strip()).isdigit():
        free = min(free, int(text) - used.rss)
    if psutil.LINUX and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free = min(free, cap - used.vms)
    return free


def require_memory(needed: float, job: str, remedy: str, device: "torch.device | None" = None) -> None:
    if needed > (free := free_memory(device)):
        on_gpu = device is not None and device.type != "cpu"
        raise InputError(
            f"{job} would need about {needed / 1e9:.1f} GB of {'GPU memory' if on_gpu else 'memory'}, and "
            f"{free / 1e9:.1f} GB is free. {remedy}{' Or use --device cpu.' if on_gpu else ''}"
        )


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Fetching each from the kernel anew costs a sixth of a network's step.

    All threads share one heap, or each would keep its own blocks.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold = -1
        mmap_threshold = -3
        arena_max = -8
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**27)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(arena_max, 1)


def release_freed_memory() -> None:
    """Give back what `keep_freed_memory` has kept, before work whose blocks have other sizes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
