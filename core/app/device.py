"""Choosing the device and number type."""

import os

import torch

from core.app.errors import InputError
from core.app.torchrun import rank_on_machine


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, else an Apple GPU, else the CPU. Under torchrun each process takes its own GPU."""
    present = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    present += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    name = present[0] if name == "auto" else name
    if name not in present:
        raise InputError(f"The device {name!r} is not available. Choose one of: auto, {', '.join(present)}.")
    if name == "cuda":
        return torch.device("cuda", rank_on_machine() % torch.cuda.device_count())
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
