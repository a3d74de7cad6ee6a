"""How much a prediction changes under slight changes of its scan that no observer would mind."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from core.app.device import mixed_precision
from moseg.networks.network import Network
from moseg.portable.maps import Maps
from moseg.portable.plan import Plan

_WINDOW_VOXELS = {2: 192**2, 3: 2**17}  # by the network's dimensions; so a large scan takes no longer
# In voxels, in deviations, and in voxels
_SHIFT = 3
_NOISE = 0.3
_BLUR = 0.8


def probe(maps: Maps, network: Network, image: Tensor) -> Callable[[], np.ndarray]:
    """Measures each label's fragility when called, and keeps only a part of the prepared scan until then.

    Anonymous raters differ most on whether there is anything at all, and there it ranks the cases worse.
    """
    if maps.decoding.anonymous:
        return partial(np.zeros, maps.labels)
    return partial(_fragility, maps.decoding.plan, network, _window_round(maps, image))


def _window_round(maps: Maps, image: Tensor) -> Tensor:
    """A copy of the part of a prepared scan that holds the middle of what was found."""
    plan = maps.decoding.plan
    found = maps.outputs[len(maps.outputs) // 2].amax(0).numpy()
    shape = np.array([*image.shape[1 : 1 + plan.dims], 1][:3], float)
    while shape.prod() > _WINDOW_VOXELS[plan.dims]:
        shape[shape.argmax()] *= 0.95
    box = []
    for axis, side in enumerate(shape.astype(int)):
        profile = found.sum(tuple({0, 1, 2} - {axis}), np.int64)
        start = int(np.convolve(profile, np.ones(side), "valid").argmax())
        box.append(slice(start, start + side))
    return image[:, *box].clone()


@torch.no_grad()
def _fragility(plan: Plan, network: Network, window: Tensor) -> np.ndarray:
    """1 minus the mean soft Dice of the window's probabilities to those when it is shifted, noisy or blurred."""
    window = window[..., 0] if plan.dims == 2 else window
    scan = window[: plan.channels]
    sides = window[plan.channels :]
    noisy = scan + _NOISE * torch.randn(scan.shape, generator=torch.Generator().manual_seed(0))
    blurred = torch.from_numpy(ndimage.gaussian_filter(scan.numpy(), [0, *[_BLUR] * plan.dims]))
    views = [(scan, 0), (scan, _SHIFT), (noisy, 1), (blurred, 2)]

    shape = window.shape[1:]
    padded = [side + _SHIFT + -(side + _SHIFT) % step for side, step in zip(shape, plan.multiple, strict=True)]
    batch = torch.zeros(len(views), len(window), *padded)
    boxes = [[slice(shift, shift + side) for side in shape] for _, shift in views]
    for item, (view, _), box in zip(batch, views, boxes, strict=True):
        item[:, *box] = torch.cat([view, sides])
    device = network.order.device
    with mixed_precision(device):
        means = network.probabilities(batch.to(device)).float().mean(1).cpu()
    first, *others = (mean[:, *box].flatten(1) for mean, box in zip(means, boxes, strict=True))
    return np.mean([((first - other).abs().sum(1) / ((first + other).sum(1) + 1)).numpy() for other in others], 0)
