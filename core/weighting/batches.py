"""Sums over a batch that DistributedDataParallel has divided among several processes."""

import torch
import torch.distributed as dist
from torch import Tensor

from core.weighting.base import sample_count


def sample_sum(losses: Tensor) -> Tensor:
    """`(..., p, m)` to `(p, m)`, in at least float32."""
    return losses.reshape(-1, *losses.shape[-2:]).sum(0, dtype=torch.promote_types(losses.dtype, torch.float32))


def process_sum(values: Tensor, together: bool) -> Tensor:
    """Over all processes if they make this call `together`, and otherwise this one's own."""
    if not (together and dist.is_available() and dist.is_initialized()):
        return values
    total = values.clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total)
    return total


def batch_mean(points: Tensor, together: bool) -> Tensor:
    """`(..., p, m)` averaged to `(p, m)`. The processes may hold different numbers of samples, or none."""
    sums = sample_sum(points)
    sums, counts = process_sum(torch.stack([sums, torch.full_like(sums, sample_count(points))]), together)
    return sums / counts.clamp(min=1)
