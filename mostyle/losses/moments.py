"""The first and second moments of a feature map: all that a style distance sees of an image."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight


class _Moments(torch.autograd.Function):
    """By hand, the backward pass is one product, and channels-last features are never copied."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, shares: Tensor | None) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(rows, shares)
        n, count, channels = rows.shape
        weighted = rows if shares is None else rows * shares
        if _as_convolution(rows):
            gram = conv2d_weight(_as_map(rows[0]), (channels, channels, 1, 1), _as_map(weighted[0]))
            return weighted.sum(1), gram.reshape(1, channels, channels)
        # Each piece is rounded to bfloat16 on its own, so the errors average out in the float32 sum.
        pieces = next(k for k in (16, 8, 4, 2, 1) if count % k == 0 and (k == 1 or count // k >= 8 * channels))
        left, right = weighted.view(n * pieces, -1, channels), rows.view(n * pieces, -1, channels)
        first = (left.new_ones(len(left), 1, left.shape[1]) @ left).view(n, pieces, channels)
        second = (left.mT @ right).view(n, pieces, channels, channels)
        return first.sum(1, dtype=torch.float32), second.sum(1, dtype=torch.float32)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        (rows, shares), (first, second) = ctx.saved_tensors, slopes
        first, second = first.to(rows.dtype), (second + second.mT).to(rows.dtype)
        if _as_convolution(rows):
            gradient = F.conv2d(_as_map(rows[0]), second[0, :, :, None, None], first[0]).squeeze(3).mT
        else:
            gradient = torch.baddbmm(first.unsqueeze(1), rows, second)
        return gradient if shares is None else gradient.mul_(shares), None


def _as_convolution(rows: Tensor) -> bool:
    """In float32 on AMD CPUs, oneDNN's 1x1 convolution is twice as fast as the same product through MKL."""
    return len(rows) == 1 and rows.dtype == torch.float32 and rows.device.type == "cpu"


def _as_map(rows: Tensor) -> Tensor:
    return rows[None, :, None].permute(0, 3, 1, 2)


def moment_sums(features: Tensor, region: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Sums of the features `(n, c)` and their products `(n, c, c)`, weighted by `region (1, 1, h, w)`."""
    rows = features.permute(0, 2, 3, 1).flatten(1, 2).contiguous()
    return _Moments.apply(rows, None if region is None else region.reshape(1, -1, 1).to(rows.dtype))


def at_layer(region: Tensor, layer: int) -> Tensor:
    """A map over the pixels, pooled as the network pools on the way to style layer `layer`."""
    return F.avg_pool2d(region, 2**layer)
