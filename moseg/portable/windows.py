"""Runs a network over a scan, window by window."""

from collections.abc import Callable
from math import ceil, inf, prod

import torch
from monai.inferers import sliding_window_inference
from torch import Tensor

from .plan import Plan

_WINDOW_VOXELS = 2**20  # for a network of the usual width
_USUAL_WIDTH = 16  # filters
_OVERLAP = 16  # voxels that neighbouring windows have in common, at least
_BYTES_A_FILTER = 48  # for each voxel: the float32 maps that are alive at once, with room to spare
_UNFOLDING = 7  # times that memory: without oneDNN, as on a Mac, a CPU unfolds each 3D convolution's whole input


@torch.no_grad()
def slide(
    plan: Plan, network: Callable[[Tensor], Tensor], image: Tensor, p: int, device: torch.device, room: float = inf
) -> Tensor:
    """A prepared scan's probabilities `(p, labels, x, y, z)` in 255ths, from a network that gives them flattened.

    Floats exist for one slab at a time, so a large scan stays small. The device gets one window at a time, which
    takes no more than `room` bytes there.
    """
    maps = torch.empty(p * len(plan.labels), *image.shape[1:], dtype=torch.uint8)
    width = max(plan.filters[0], len(maps))
    most_voxels = min(_usual_voxels(plan, width, device), room / (_BYTES_A_FILTER * width))
    window = _window(plan, tuple(image.shape[1 : 1 + plan.dims]), most_voxels)
    overlap = [min(_OVERLAP / side, 0.5) for side in window]

    def on_device(windows: Tensor) -> Tensor:
        return network(windows.to(device)).cpu()

    if plan.dims == 3:
        stacks = [(image[None], maps[None])]
    else:  # the network sees the slices as a batch
        at_once = max(1, int(min(_WINDOW_VOXELS // 4, most_voxels)) // prod(window))
        stacks = list(zip(image.movedim(3, 0).split(at_once), maps.movedim(3, 0).split(at_once), strict=True))
    for inputs, outputs in stacks:
        length = inputs.shape[2]
        depth = window[0]
        margin = min(_OVERLAP, depth // 2) // 2
        done = 0
        while done < length:
            start = max(min(done - margin, length - depth), 0)
            end = length if start + depth >= length else start + depth - margin
            slab = sliding_window_inference(
                inputs[:, :, start : start + depth], window, len(inputs), on_device, overlap, mode="gaussian"
            )
            assert isinstance(slab, Tensor)
            outputs[:, :, done:end] = slab[:, :, done - start : end - start].round_()
            done = end
    return maps.unflatten(0, (p, -1))


def _usual_voxels(plan: Plan, width: int, device: torch.device) -> int:
    voxels = _WINDOW_VOXELS * _USUAL_WIDTH // width
    has_onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    if plan.dims == 3 and device.type == "cpu" and not has_onednn:
        return voxels // _UNFOLDING
    return max(voxels, prod(plan.patch))


def _window(plan: Plan, shape: tuple[int, ...], most_voxels: float) -> list[int]:
    """As large as memory allows, since overlap is wasted work, and sized to cover the scan with little left over.

    It is smaller than a training patch only if that would not fit.
    """
    least = list(plan.patch)
    while prod(least) > most_voxels and any(side > step for side, step in zip(least, plan.multiple, strict=True)):
        longest = max(range(plan.dims), key=lambda axis: least[axis] - plan.multiple[axis])
        least[longest] -= plan.multiple[longest]

    counts = [1] * plan.dims
    while True:
        window = [
            max(ceil((length + (count - 1) * min(_OVERLAP, side // 2)) / count / step) * step, side)
            for length, count, step, side in zip(shape, counts, plan.multiple, least, strict=True)
        ]
        divisible = [axis for axis in range(plan.dims) if window[axis] > least[axis]]
        if prod(window) <= most_voxels or not divisible:
            return window
        counts[max(divisible, key=window.__getitem__)] += 1
