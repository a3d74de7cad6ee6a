"""Choosing the device and the number type, and what differs from one kind of device to another."""

import logging
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch
from torch import Tensor

from core.app.errors import LOGGER, InputError
from core.app.torchrun import rank_on_machine
from core.geometry.checks import can_skip_waiting

CPU = torch.device("cpu")

_OTHER_BUILDS = "https://pytorch.org/get-started has other builds"


@cache
def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the GPU if there is one that works, and else the CPU. Under torchrun each process takes its own GPU."""
    kind, count = _gpus()
    present = [kind, *(f"{kind}:{index}" for index in range(count)), "cpu"] if count else ["cpu"]
    if name not in ("auto", *present):
        cause = "" if count else f" There is {_why_no_gpu()}."
        raise InputError(f"The device {name!r} is not available.{cause} Choose one of: auto, {', '.join(present)}.")
    if name == "cpu":
        return _named(CPU, "the CPU")
    if not count:
        return _named(CPU, f"the CPU, as there is {_why_no_gpu()}")

    device = torch.device(kind, rank_on_machine() % count) if name in ("auto", kind) else torch.device(name)
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:  # as on a card that is older than any kernel in this build
        failure = f"torch {torch.__version__} cannot use the GPU ({str(error).splitlines()[0]}); {_OTHER_BUILDS}"
        if name != "auto":
            raise InputError(f"{failure}. Or use --device cpu.") from error
        return _named(CPU, f"the CPU, as {failure}", logging.WARNING)
    return _named(device, f"{torch.cuda.get_device_name(device)} ({device})" if kind == "cuda" else f"the GPU ({kind})")


def _gpus() -> tuple[str, int]:
    """Their kind, such as cuda or mps, and their number."""
    found = torch.accelerator.current_accelerator(check_available=True)
    return ("", 0) if found is None else (found.type, torch.get_device_module(found).device_count())


def _why_no_gpu() -> str:
    if not shutil.which("nvidia-smi"):
        return "no GPU"
    if torch.version.cuda is None:
        return f"an NVIDIA driver, but torch {torch.__version__} was built without CUDA; {_OTHER_BUILDS}"
    return f"no GPU that CUDA {torch.version.cuda} can reach; a newer NVIDIA driver may be needed"


def _named(device: torch.device, description: str, importance: int = logging.INFO) -> torch.device:
    LOGGER.log(importance, "Device: %s.", description)
    return device


def is_cpu_or_cuda(device: torch.device) -> bool:
    """Only these may be used by two threads at once, and get channels-last batch norms right. Apple's do neither."""
    return device.type in ("cpu", "cuda")


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "BF16").upper()  # oneDNN's own switch for older instruction sets
        allowed = any(word in limit for word in ("BF16", "AMX", "FP16", "AVX10", "ALL", "DEFAULT"))
        native = device.type == "cpu" and allowed and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager:
    return torch.autocast(device.type, torch.bfloat16) if fast_dtype(device) == torch.bfloat16 else nullcontext()


def uploaded(tensor: Tensor, device: torch.device) -> Tensor:
    """A plain `to` would first wait for all the work that the device has queued."""
    return tensor.to(device, non_blocking=can_skip_waiting(device))


@contextmanager
def repeatable_convolutions() -> Iterator[None]:
    """cuDNN would otherwise choose kernels that add in any order."""
    before = torch.backends.cudnn.deterministic
    torch.backends.cudnn.deterministic = True
    try:
        yield
    finally:
        torch.backends.cudnn.deterministic = before
