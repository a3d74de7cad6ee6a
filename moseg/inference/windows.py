"""Runs the networks over a scan, window by window."""

from functools import reduce
from math import ceil, prod

import torch
from monai.inferers import sliding_window_inference
from torch import Tensor

from core.app.device import fast_dtype
from moseg.io.volume import Volume
from moseg.networks.network import Network
from moseg.planning.plan import Plan

_WINDOW_VOXELS = 2**20
_EMPTY = 64  # a window holds no object if every probability is under this many 255ths
_OVERLAP = 16  # voxels that neighbouring windows have in common, at least


class _Ensemble:
    """The mean of the networks' probabilities for windows, in 255ths.

    Most of a large scan is far from any object. After an empty window, bfloat16 looks at the next one first, in half
    the time. A window that may hold something is always computed in float32, so the masks match the exported model's.
    """

    def __init__(self, networks: list[Network], device: torch.device) -> None:
        self.networks, self.after_empty = networks, False
        self.can_screen = device.type == "cpu" and fast_dtype(device) == torch.bfloat16

    def __call__(self, windows: Tensor) -> Tensor:
        if self.after_empty:
            with torch.autocast("cpu", torch.bfloat16):
                if (rough := self._mean(windows)).max() < _EMPTY:
                    return rough
        maps = self._mean(windows)
        self.after_empty = self.can_screen and bool(maps.max() < _EMPTY)
        return maps

    def _mean(self, windows: Tensor) -> Tensor:
        total = reduce(Tensor.add_, (network.probabilities(windows).float() for network in self.networks))
        return total.flatten(1, 2).mul_(255 / len(self.networks))


@torch.no_grad()
def infer(plan: Plan, networks: list[Network], image: Tensor) -> Tensor:
    """A prepared scan's `Prediction.maps`. Floats exist for one slab at a time, so a large scan stays small."""
    p, device = len(networks[0].order), networks[0].order.device
    maps = torch.empty(p * len(plan.labels), *image.shape[1:], dtype=torch.uint8)
    ensemble = _Ensemble(networks, device)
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
                inputs[:, :, start : start + depth].to(device), window, len(inputs), ensemble, overlap, mode="gaussian"
            )
            assert isinstance(slab, Tensor)
            outputs[:, :, done:end] = slab[:, :, done - start : end - start].round_()
            done = end
    return maps.unflatten(0, (p, -1))


def memory_to_infer(plan: Plan, p: int, scan: Volume) -> float:
    """Bytes, up to the masks on the scan's grid: the network's window, then the working grid, then the scan's own."""
    working = prod(plan.working_shape(scan)) * (4 * plan.inputs + p * len(plan.labels) + 4)
    return 1e9 + working + prod(scan.shape) * (4 * len(scan.data) + p + 4 + 8 * (len(plan.labels) > 1))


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
