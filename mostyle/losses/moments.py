"""How far the covariances of an image's features are from a painting's.

It asks for all of the painting's marks, in the painting's proportions: this is what invents swirls in an empty sky.
The means are left to the nearest features.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight

from core.app.products import long_product
from mostyle.features.descriptors import as_rows
from mostyle.features.network import STRIDES, Features, Network

_PIECES = (16, 8, 4, 2, 1)  # each is rounded to bfloat16 on its own, so the errors average out in their float32 sum
_LEAST_PIECE = 8  # rows for each channel


class Region(NamedTuple):
    """How much each place of one layer counts."""

    inside: Tensor  # (1, places, 1), in the network's number type
    total: Tensor


class Moments:
    """A painting's moments in some layers, within `region (n, 1, h, w)`. It may come as a batch of n pieces."""

    def __init__(self, network: Network, painting: Features, region: Tensor, layers: tuple[str, ...]) -> None:
        self.dtype = network.dtype
        self.forms = {name: network.layers[name].metric @ network.layers[name].metric.T for name in layers}
        self.covariances = {
            name: _mean_and_covariance(as_rows(painting[name]).flatten(0, 1)[None], own)[1]
            for name, own in self.regions(region).items()
        }

    def regions(self, region: Tensor) -> dict[str, Region]:
        """A map over the pixels, for each layer."""
        pooled = {name: F.avg_pool2d(region, STRIDES[name]).reshape(1, -1, 1).to(self.dtype) for name in self.forms}
        return {name: Region(inside, inside.sum(dtype=torch.float32).clamp(min=1)) for name, inside in pooled.items()}

    def errors(self, features: Features, regions: dict[str, Region]) -> Tensor:
        """Squared errors `(n, layers)`."""
        errors = [
            _Error.apply(as_rows(features[name]).contiguous(), regions[name], self.covariances[name], form)
            for name, form in self.forms.items()
        ]
        return torch.stack(errors, 1)


class _Error(torch.autograd.Function):
    """The squared error of the covariance of rows `(n, places, c)`, in the metric whose square is `form`.

    By hand, the backward pass is one product over the rows, and a GPU launches half as many kernels.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, region: Region, target: Tensor, form: Tensor) -> Tensor:
        mean, covariance = _mean_and_covariance(rows, region)
        difference = covariance.sub_(target)
        half_slope = form @ difference @ form
        ctx.save_for_backward(rows, *region, mean, half_slope)
        return difference.mul_(half_slope).sum((1, 2))

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None, None, None]:
        rows, inside, total, mean, half_slope = ctx.saved_tensors
        gain = half_slope * (4 * slopes[0] / total).view(-1, 1, 1)
        offset = torch.baddbmm(mean, mean, gain, beta=0, alpha=-1).to(rows.dtype)
        gain = gain.to(rows.dtype)
        if _as_convolution(rows):
            gradient = F.conv2d(_as_map(rows[0]), gain[0, :, :, None, None], offset[0, 0]).squeeze(3).mT
        else:
            gradient = torch.baddbmm(offset, rows, gain)
        return gradient.mul_(inside), None, None, None


def _mean_and_covariance(rows: Tensor, region: Region) -> tuple[Tensor, Tensor]:
    """`(n, 1, c)` and `(n, c, c)`, in float32."""
    n, places, channels = rows.shape
    weighted = rows * region.inside
    if _as_convolution(rows):
        first = weighted.sum(1, keepdim=True)
        second = conv2d_weight(_as_map(rows[0]), (channels, channels, 1, 1), _as_map(weighted[0]))
        second = second.reshape(1, channels, channels)
    else:
        pieces = next(k for k in _PIECES if places % k == 0 and (k == 1 or places // k >= _LEAST_PIECE * channels))
        left = weighted.reshape(n * pieces, -1, channels)
        right = rows.reshape(n * pieces, -1, channels)
        ones = left.new_ones(len(left), 1, left.shape[1])
        first = long_product(ones, left).view(n, pieces, 1, channels).sum(1, dtype=torch.float32)
        second = long_product(left.mT, right).view(n, pieces, channels, channels).sum(1, dtype=torch.float32)
    mean = first / region.total
    return mean, (second / region.total).addcmul_(mean.mT, mean, value=-1)


def _as_convolution(rows: Tensor) -> bool:
    """In float32 on AMD CPUs, oneDNN's 1 x 1 convolution is twice as fast as the same product through MKL."""
    return len(rows) == 1 and rows.dtype == torch.float32 and rows.device.type == "cpu"


def _as_map(rows: Tensor) -> Tensor:
    return rows[None, :, None].permute(0, 3, 1, 2)
