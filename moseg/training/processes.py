"""The processes that torchrun started, or the one process when it did not."""

import gc
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from core.app.errors import InputError
from core.app.torchrun import process_count, process_rank

T = TypeVar("T")


class Processes:
    """The leader alone reads the cases and writes the run folder, which every process must be able to see."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.size, self.rank = device, process_count(), process_rank()
        self.owns_group = self.size > 1 and not dist.is_initialized()

    def __enter__(self) -> "Processes":
        if self.owns_group:
            if on_gpu := self.device.type == "cuda":
                torch.cuda.set_device(self.device)
            # The others wait while the leader checks and prepares a large data set.
            dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=timedelta(hours=6))
        return self

    def __exit__(self, *failure: object) -> None:
        # Left to the interpreter's exit, gloo's threads can abort the process.
        if self.owns_group:
            gc.collect()  # DistributedDataParallel holds the group
            dist.destroy_process_group()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def from_leader(self, work: Callable[[], T]) -> T:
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
