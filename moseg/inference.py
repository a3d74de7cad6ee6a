"""From a scan to its p probability maps, and from those to a mask anywhere along the range."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import ceil, prod

import numpy as np
import torch
from monai.inferers import sliding_window_inference
from torch import Tensor

from core.app.device import fast_dtype
from moseg.formats.volume import Volume
from moseg.grid import resample
from moseg.network import Network
from moseg.plan import Plan

_WINDOW_VOXELS = 2**20
_EMPTY = 64  # a window holds no object if every probability is under this many 255ths
_OVERLAP = 16  # voxels that neighbouring windows share, at least


@dataclass(frozen=True)
class Prediction:
    """`shares (p, labels, x, y, z)` are probabilities in 255ths on the working grid, without the background's."""

    plan: Plan
    scan: Volume
    shares: Tensor

    def __len__(self) -> int:
        return len(self.shares)

    def probabilities(self, position: float, label: int) -> Tensor:
        """In 255ths, on the scan's grid as `Plan.turn` turns it."""
        shape = tuple(self.plan.turn(self.scan).ordered(self.scan.shape).tolist())
        return resample(mixed(self.shares[:, label], position)[None], shape)[0]

    def mask(self, position: float) -> np.ndarray:
        """Classes on the scan's own grid, at `position` from 0 (the first observer's end) to 1."""
        classes = most_probable(lambda label: self.probabilities(position, label), len(self.plan.labels))
        return self.plan.turn(self.scan).undo(classes[None])[0]

    def masks(self) -> list[np.ndarray]:
        return [self.mask(k / max(len(self) - 1, 1)) for k in range(len(self))]


def mixed(shares: Tensor, position: float) -> Tensor:
    """`(p, ...)` at a position from 0 to 1. Between two outputs, cross-entropy's optimum is their mixture."""
    lower, part = divmod(round(position * (len(shares) - 1), 9), 1)
    result = shares[int(lower)].float()
    return result.mul_(1 - part).add_(shares[int(lower) + 1], alpha=part) if part else result


def most_probable(share_of: Callable[[int], Tensor], labels: int) -> np.ndarray:
    """The classes, from each label's probabilities in 255ths, asked for one at a time."""
    best = share_of(0)
    if labels == 1:
        return (best > 127.5).numpy().view(np.uint8)
    classes, background = torch.ones_like(best, dtype=torch.uint8), 255 - best
    for label in range(1, labels):
        share = share_of(label)
        classes.masked_fill_(share > best, label + 1)
        background -= share
        best.clamp_(min=share)
    return (classes * (best > background)).numpy()


def disagreement(masks: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """In each voxel, how many of the masks are outvoted."""
    disputed = np.zeros_like(masks[0], bool)
    for mask in masks[1:]:
        disputed |= mask != masks[0]
    where = np.nonzero(disputed)
    votes = np.stack([mask[where] for mask in masks])
    result = np.zeros_like(masks[0], np.uint8)
    result[where] = len(masks) - np.max([(votes == own).sum(0) for own in votes], 0)
    return result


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
        shares = self._mean(windows)
        self.after_empty = self.can_screen and bool(shares.max() < _EMPTY)
        return shares

    def _mean(self, windows: Tensor) -> Tensor:
        total = reduce(Tensor.add_, (network.probabilities(windows).float() for network in self.networks))
        return total.flatten(1, 2).mul_(255 / len(self.networks))


@torch.no_grad()
def infer(plan: Plan, networks: list[Network], scan: Volume) -> Prediction:
    """Floats exist for one slab at a time, so a large scan stays small."""
    image, p, device = plan.prepare(scan), len(networks[0].order), networks[0].order.device
    shares = torch.empty(p * len(plan.labels), *image.shape[1:], dtype=torch.uint8)
    ensemble = _Ensemble(networks, device)
    window = _window(plan, tuple(image.shape[1 : 1 + plan.dims]), len(shares))
    overlap = [min(_OVERLAP / side, 0.5) for side in window]
    # A 2D network sees the slices as a batch.
    stacks = (
        [(image[None], shares[None])]
        if plan.dims == 3
        else zip(
            image.movedim(3, 0).split(at_once := max(1, _WINDOW_VOXELS // 4 // prod(window))),
            shares.movedim(3, 0).split(at_once),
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
    return Prediction(plan, scan, shares.unflatten(0, (p, -1)))


def memory_to_infer(plan: Plan, p: int, scan: Volume) -> float:
    """Bytes, up to the masks on the scan's grid: the network's window, then the working grid, then the scan's own."""
    working = prod(plan.working_shape(scan)) * (4 * plan.channels + p * len(plan.labels) + 4)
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
