"""A step's patches: drawn on the host, ahead of their turn, and then turned and zoomed on the device."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from core.app.device import uploaded
from moseg.portable.plan import Plan

_MOST_THREADS = 6  # for a GPU; each holds a batch


class Batch(NamedTuple):
    images: Tensor  # (n, inputs, *patch)
    targets: Tensor  # (n, observers, labels, *patch), without the background
    outlined: Tensor  # (n, observers): 1 where the observer outlined the patch's case


@dataclass(frozen=True)
class Draw:
    """All that is random in a batch, on the host."""

    images: Tensor  # (n, inputs, *patch)
    classes: Tensor  # (n, observers, *patch), as bytes
    outlined: Tensor
    warps: Tensor | None = None  # (k, dims, dims): for the first k patches, from each place to its source
    noise: dict[int, Tensor] = field(default_factory=dict)  # by patch
    contrast: Tensor | None = None  # (2, n): each patch's gain, and its shift
    seed: int = 0  # for the weighting method

    def pinned(self, device: torch.device) -> "Draw":
        """From such memory, CUDA copies while it computes."""
        with torch.cuda.device(device):
            noise = {patch: values.pin_memory() for patch, values in self.noise.items()}
            return replace(self, images=self.images.pin_memory(), classes=self.classes.pin_memory(), noise=noise)

    def batch(self, plan: Plan, device: torch.device) -> Batch:
        """An augmented draw can be used only once: on a CPU, its images are changed in place."""
        spread = [1] * plan.dims
        labels = torch.arange(1, len(plan.labels) + 1, device=device).view(-1, *spread)
        images = uploaded(self.images, device)
        targets = (uploaded(self.classes, device).unsqueeze(2) == labels).float()
        if self.warps is not None:
            warped = len(self.warps)
            both = torch.cat([images[:warped], targets[:warped].flatten(1, 2)], 1)
            both = F.grid_sample(both, _grid(self.warps, plan.patch, device), "bilinear", "reflection", False)
            images[:warped] = both[:, : plan.inputs]
            targets[:warped] = both[:, plan.inputs :].view_as(targets[:warped])
        for patch, noise in self.noise.items():
            images[patch, : plan.channels] += uploaded(noise, device)
        if self.contrast is not None:
            gain, shift = uploaded(self.contrast, device).view(2, -1, 1, *spread)
            images = images * gain + shift
        return Batch(images, targets, uploaded(self.outlined, device))


def _grid(warps: Tensor, patch: tuple[int, ...], device: torch.device) -> Tensor:
    """`affine_grid` without a shift. torch's own copies its axes from the host, and waits for that."""
    warps = uploaded(warps, device)
    grid = warps.new_zeros(())
    for axis, side in enumerate(patch):
        places = torch.linspace(1 / side - 1, 1 - 1 / side, side, device=device)
        along = places.view(-1, *[1] * (len(patch) - axis))
        grid = grid + along * warps[:, :, axis].flip(1).view(len(warps), *[1] * len(patch), -1)  # the last axis first
    return grid


def drawn_ahead(draw: Callable[[int], Draw], first_step: int, device: torch.device) -> Generator[Draw, None, None]:
    """For each step in turn. A GPU's are drawn by other threads while it works; a CPU has no core to spare."""
    if device.type == "cpu":
        yield from map(draw, count(first_step))
        return

    def ready(step: int) -> Draw:
        return draw(step).pinned(device) if device.type == "cuda" else draw(step)

    threads = max(1, min(torch.get_num_threads() - 1, _MOST_THREADS))
    with ThreadPoolExecutor(threads) as pool:
        waiting = deque(pool.submit(ready, step) for step in range(first_step, first_step + threads + 1))
        for step in count(first_step + len(waiting)):
            yield waiting.popleft().result()
            waiting.append(pool.submit(ready, step))
