"""The processes that torchrun started, or the one process when it did not."""

import gc
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from core.app.device import choose_device, is_cpu_or_cuda
from core.app.errors import InputError
from core.app.torchrun import process_count, process_rank, processes_on_machine

_LONGEST_WAIT = timedelta(hours=6)  # the others wait while the leader checks and prepares a large data set


def _own_device(name: str) -> torch.device:
    """Of one process among several."""
    device = choose_device(name)
    if not is_cpu_or_cuda(device):
        if name != "auto":
            raise InputError(f"Several processes cannot share training on {name}. Drop torchrun, or use --device cpu.")
        return choose_device("cpu")
    usable_gpus = 1 if ":" in name else torch.cuda.device_count()
    if device.type == "cuda" and processes_on_machine() > usable_gpus:
        raise InputError(
            f"{processes_on_machine()} processes would share {usable_gpus} GPU on this machine. "
            "Start one for each GPU with --nproc-per-node gpu, and leave out --device."
        )
    return device


class Processes:
    """The leader alone reads the cases and writes the run folder, which every process must be able to see."""

    def __init__(self, device: str) -> None:
        self.size = process_count()
        self.rank = process_rank()
        self.device = choose_device(device) if self.size == 1 else _own_device(device)
        self.owns_group = self.size > 1 and not dist.is_initialized()

    def __enter__(self) -> "Processes":
        if self.owns_group:
            on_gpu = self.device.type == "cuda"
            if on_gpu:
                torch.cuda.set_device(self.device)
            # Windows has no NCCL, and gloo serves GPUs too.
            backend = "cpu:gloo,cuda:nccl" if on_gpu and dist.is_nccl_available() else "gloo"
            dist.init_process_group(backend, timeout=_LONGEST_WAIT)
        return self

    def __exit__(self, *failure: object) -> None:
        # Left to the interpreter's exit, gloo's threads can abort the process.
        if self.owns_group:
            gc.collect()  # DistributedDataParallel holds the group
            dist.destroy_process_group()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def from_leader[T](self, work: Callable[[], T]) -> T:
        """The leader's result, or its InputError, in every process."""
        if self.size == 1:
            return work()
        box: list[Any] = [None]
        if self.leads:
            try:
                box[0] = work()
            except InputError as error:
                box[0] = error
        dist.broadcast_object_list(box, device=torch.device("cpu"))
        if isinstance(box[0], InputError):
            raise box[0]
        return box[0]

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            values = values.clone()
            dist.all_reduce(values)
        return values / self.size

    def distributed(self, network: nn.Module) -> nn.Module:
        if self.size == 1:
            return network
        # Without buffer broadcasts the leader can validate on its own.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch 2.14 renames this option
            return nn.parallel.DistributedDataParallel(network, broadcast_buffers=False)
