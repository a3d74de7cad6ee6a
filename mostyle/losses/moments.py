"""How far the covariances of an image's features are from a painting's.

It asks for all of the painting's marks, in the painting's proportions: this is what invents swirls in an empty sky.
The means are left to the nearest features.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight

from mostyle.features.descriptors import as_rows
from mostyle.features.network import STRIDES, Features, Network


class Moments:
    """A painting's moments in some layers, within `region (n, 1, h, w)`. It may come as a batch of n pieces."""

    def __init__(self, network: Network, painting: Features, region: Tensor, layers: tuple[str, ...]) -> None:
        self.metrics = {name: network.layers[name].metric for name in layers}
        self.covariances: dict[str, Tensor] = {}
        for name in layers:
            rows, inside = (one.flatten(0, 1)[None] for one in (as_rows(painting[name]), _at_layer(region, name)))
            self.covariances[name] = _covariance(rows, inside)

    def errors(self, features: Features, region: Tensor) -> Tensor:
        """Squared errors `(n, layers)`, within `region (1, 1, h, w)`."""
        errors = []
        for name, metric in self.metrics.items():
            difference = _covariance(as_rows(features[name]), _at_layer(region, name)) - self.covariances[name]
            errors.append((metric.T @ difference @ metric).square().sum((1, 2)))
        return torch.stack(errors, 1)


def _at_layer(region: Tensor, name: str) -> Tensor:
    return as_rows(F.avg_pool2d(region, STRIDES[name]) if STRIDES[name] > 1 else region)


def _covariance(rows: Tensor, inside: Tensor) -> Tensor:
    inside = inside.to(rows.dtype)
    count = inside.sum(dtype=torch.float32).clamp(min=1)
    first, second = _Sums.apply(rows.contiguous(), inside)
    mean = first / count
    return second / count - mean[:, :, None] * mean[:, None]


class _Sums(torch.autograd.Function):
    """The weighted sums of rows `(n, count, c)` and of their products. By hand, the backward pass is one product."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(rows, inside)
        n, count, channels = rows.shape
        weighted = rows * inside
        if _as_convolution(rows):
            gram = conv2d_weight(_as_map(rows[0]), (channels, channels, 1, 1), _as_map(weighted[0]))
            return weighted.sum(1), gram.reshape(1, channels, channels)
        # Each piece is rounded to bfloat16 on its own, so the errors average out in the float32 sum.
        pieces = next(k for k in (16, 8, 4, 2, 1) if count % k == 0 and (k == 1 or count // k >= 8 * channels))
        left = weighted.view(n * pieces, -1, channels)
        right = rows.view(n * pieces, -1, channels)
        first = (left.new_ones(len(left), 1, left.shape[1]) @ left).view(n, pieces, channels)
        second = (left.mT @ right).view(n, pieces, channels, channels)
        return first.sum(1, dtype=torch.float32), second.sum(1, dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        rows, inside = ctx.saved_tensors
        first = slopes[0].to(rows.dtype)
        second = (slopes[1] + slopes[1].mT).to(rows.dtype)
        if _as_convolution(rows):
            gradient = F.conv2d(_as_map(rows[0]), second[0, :, :, None, None], first[0]).squeeze(3).mT
        else:
            gradient = torch.baddbmm(first.unsqueeze(1), rows, second)
        return gradient.mul_(inside), None


def _as_convolution(rows: Tensor) -> bool:
    """In float32 on AMD CPUs, oneDNN's 1 x 1 convolution is twice as fast as the same product through MKL."""
    return len(rows) == 1 and rows.dtype == torch.float32 and rows.device.type == "cpu"


def _as_map(rows: Tensor) -> Tensor:
    return rows[None, :, None].permute(0, 3, 1, 2)
