"""The layout that the geometry works in: `(m, p, n)`, with the n sets last, where vector units can run over them."""

from collections.abc import Callable

import torch
from torch import Tensor

MAX_CELLS_PER_SET = 2**29
MAX_CELLS = 2**34
LEAST_VECTOR = 32  # on a CPU, a last axis shorter than a few vector registers is slower than none

_GPU_CELLS = 2**25  # at once: enough to fill a GPU, in a few hundred megabytes
_CPU_CELLS = 2**21  # these stay in the cache


def to_columns(points: Tensor) -> Tensor:
    """`(..., p, m)` to `(m, p, n)`."""
    return points.reshape(-1, *points.shape[-2:]).permute(2, 1, 0).contiguous()


def from_columns(columns: Tensor, shape: torch.Size) -> Tensor:
    """`(m, p, n)` to `(..., p, m)`."""
    return columns.permute(2, 1, 0).contiguous().view(shape)


def refuse_past_limit(columns: Tensor, cells_per_set: int) -> None:
    m, p, sets = columns.shape
    if cells_per_set > MAX_CELLS_PER_SET:
        raise ValueError(
            f"an exact answer for p = {p} members and m = {m} objectives needs {cells_per_set:.1e} cells; "
            f"expected at most {MAX_CELLS_PER_SET:.1e}. Use fewer members or objectives."
        )
    if sets * cells_per_set > MAX_CELLS:
        raise ValueError(
            f"{sets} sets of p = {p} members and m = {m} objectives are too many for one call; "
            f"expected at most {MAX_CELLS // cells_per_set}. Use a smaller batch."
        )


def at_once(cells_each: int, device: torch.device) -> int:
    """How many to work on together: sets, or slabs."""
    if device.type != "cpu":
        return max(1, _GPU_CELLS // cells_each)
    count = _CPU_CELLS // cells_each
    return count if count >= LEAST_VECTOR else 1


def in_chunks(work: Callable[..., Tensor], cells_per_set: int, *tensors: Tensor) -> Tensor:
    """`work(*tensors)`, done on so many sets at a time that memory stays bounded."""
    step = at_once(cells_per_set, tensors[0].device)
    sets = tensors[0].shape[-1]
    if step >= sets:
        return work(*tensors)
    # One result, filled in place: many small survivors would fragment the heap between the large temporaries.
    for start in range(0, sets, step):
        part = work(*(tensor[..., start : start + step].contiguous() for tensor in tensors))
        if start == 0:
            result = part.new_empty(*part.shape[:-1], sets)
        result[..., start : start + step] = part
    return result
