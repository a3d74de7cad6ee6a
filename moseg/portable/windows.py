"""Runs a network over a scan, window by window."""

from collections.abc import Callable
from math import ceil, prod

import torch
from monai.inferers import sliding_window_inference
from torch import Tensor

from .plan import Plan

_WINDOW_VOXELS = 2**20
_OVERLAP = 16  # voxels that neighbouring windows have in common, at least


@torch.no_grad()
def slide(plan: Plan, network: Callable[[Tensor], Tensor], image: Tensor, p: int, device: torch.device) -> Tensor:
    """A prepared scan's probabilities `(p, labels, x, y, z)` in 255ths, from a network that gives them flattened.

    Floats exist for one slab at a time, so a large scan stays small.
    """
    maps = torch.empty(p * len(plan.labels), *image.shape[1:], dtype=torch.uint8)
    window = _window(plan, tuple(image.shape[1 : 1 + plan.dims]), len(maps))
    overlap = [min(_OVERLAP / side, 0.5) for side in window]
    # A 2D network sees the slices as a batch.
    stacks = (
        [(image[None], maps[None])]
        if plan.dims == 3
        else zip(
            image.movedim(3, 0).split(at_once := max(1, _WINDOW_VOXELS // 4 // prod(window))),
            maps.movedim(3, 0).split(at_once),
            strict=True,
        )
    )
    for inputs, outputs in stacks:
        length, depth = inputs.shape[2], window[0]
        margin, done = min(_OVERLAP, depth // 2) // 2, 0
        while done < length:
            start = max(min(done - margin, length - depth), 0)
            end = length if start + depth >= length else start + depth - margin
            slab = sliding_window_inference(
                inputs[:, :, start : start + depth].to(device), window, len(inputs), network, overlap, mode="gaussian"
            )
            assert isinstance(slab, Tensor)
            outputs[:, :, done:end] = slab[:, :, done - start : end - start].round_()
            done = end
    return maps.unflatten(0, (p, -1))


def _window(plan: Plan, shape: tuple[int, ...], outputs: int) -> list[int]:
    """As large as memory allows, since overlap is wasted work, and sized to cover the scan with little left over."""
    budget = max(_WINDOW_VOXELS * 16 // max(plan.filters[0], outputs), prod(plan.patch))
    counts = [1] * plan.dims
    while True:
        window = [
            max(ceil((length + (count - 1) * _OVERLAP) / count / step) * step, side)
            for length, count, step, side in zip(shape, counts, plan.multiple, plan.patch, strict=True)
        ]
        if prod(window) <= budget:
            return window
        counts[max(range(plan.dims), key=lambda axis: window[axis] * (window[axis] > plan.patch[axis]))] += 1
