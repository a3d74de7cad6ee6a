"""Choosing the device and number type, and knowing how much memory there is."""

import ctypes
import os
import platform
from pathlib import Path

import psutil
import torch

from core.app.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, else an Apple GPU, else the CPU. Under torchrun each process takes its own GPU."""
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    present += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    name = present[0] if name == "auto" else name
    if name not in present:
        raise InputError(f"The device {name!r} is not available. Choose one of: auto, {', '.join(present)}.")
    if name == "cuda":
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "BF16").upper()  # oneDNN's own switch for older instruction sets
        allowed = any(word in limit for word in ("BF16", "AMX", "FP16", "AVX10", "ALL", "DEFAULT"))
        native = device.type == "cpu" and allowed and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def free_memory(device: torch.device) -> int:
    """Bytes that a job can still take, within a container's limit if there is one."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    free, limit = psutil.virtual_memory().available, Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        return min(free, int(text) - psutil.Process().memory_info().rss)
    return free


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Fetching each from the kernel anew costs a sixth of a network's step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**27)
        libc.mallopt(trim_threshold, 2**30)
