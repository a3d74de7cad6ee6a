"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray, 2016) for frozen kernels: a quarter of the multiplications.

It serves the wide layers on CPUs without bfloat16, which is too coarse for its transforms.
"""

from functools import cached_property, lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_INPUT = torch.tensor(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])
_INPUT_2D, _KERNEL_2D, _OUTPUT_2D = (torch.kron(matrix, matrix) for matrix in (_INPUT, _KERNEL, _OUTPUT))
_POINTWISE = [0, 0], [1, 1], [1, 1], 36  # padding, stride, dilation and groups
_CHUNK = 96  # tiles in one product; always as many, since oneDNN lays a kernel out for one size


class Winograd:
    """`F.conv2d(x, kernel, bias, padding=1)` on channels-last float32, differentiable in x."""

    def __init__(self, kernel: Tensor, bias: Tensor) -> None:
        self.kernel, self.bias = kernel, bias

    def __call__(self, x: Tensor) -> Tensor:
        if x[:, 0].numel() < 8 * _CHUNK:
            return F.conv2d(x, self.kernel, self.bias, padding=1)
        return _Convolution.apply(x, self)

    @cached_property
    def forward_kernel(self) -> Tensor:
        return _transformed(self.kernel)

    @cached_property
    def backward_kernel(self) -> Tensor:
        return _transformed(self.kernel.transpose(0, 1).flip(2, 3))


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: Winograd) -> Tensor:
        ctx.layer = layer
        return _convolve(x, layer.forward_kernel).add_(layer.bias.view(-1, 1, 1))

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        return _convolve(slopes[0], ctx.layer.backward_kernel), None


def _transformed(kernel: Tensor) -> Tensor:
    """The 36 matrix products go in as one grouped 1x1 convolution: oneDNN's is twice as fast as bmm on AMD."""
    outputs, inputs = kernel.shape[:2]
    grouped = (_KERNEL_2D @ kernel.reshape(-1, 9).T).view(36 * outputs, inputs, 1, 1)
    return torch.ops.mkldnn._reorder_convolution_weight(grouped, *_POINTWISE, [1, 36 * inputs, _CHUNK, 1])


@lru_cache(maxsize=64)
def _tile_pixels(n: int, height: int, width: int, side: int) -> tuple[Tensor, ...]:
    """For each chunk, the pixels of its tiles of this side, one tile every 4 pixels, in n maps of this size."""
    pixels = torch.arange(n * height * width).view(n, height, width)
    return pixels.unfold(1, side, 4).unfold(2, side, 4).flatten().split(_CHUNK * side * side)


def _convolve(x: Tensor, kernel: Tensor) -> Tensor:
    """One chunk goes through all three products before the next, so that it stays in the cache."""
    n, channels, height, width = x.shape
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1 + -width % 4, 1, 1 + -height % 4))
    whole = x.new_empty(n, padded.shape[1] - 2, padded.shape[2] - 2, kernel.shape[0] // 36)
    spectra = x.new_zeros(_CHUNK, 36, channels)
    for source, target in zip(_tile_pixels(*padded.shape[:3], 6), _tile_pixels(*whole.shape[:3], 4), strict=True):
        tiles = padded.flatten(0, 2).index_select(0, source).view(-1, 36, channels)
        count = len(tiles)
        torch.bmm(_INPUT_2D.expand(count, -1, -1), tiles, out=spectra[:count])
        stacked = spectra.view(1, _CHUNK, 1, -1).permute(0, 3, 1, 2)
        products = torch.ops.mkldnn._convolution_pointwise(stacked, kernel, None, *_POINTWISE, "none", [], "")
        blocks = torch.bmm(
            _OUTPUT_2D.expand(count, -1, -1), products.permute(0, 2, 3, 1).reshape(_CHUNK, 36, -1)[:count]
        )
        whole.flatten(0, 2).index_copy_(0, target, blocks.flatten(0, 1))
    return whole[:, :height, :width].contiguous().permute(0, 3, 1, 2)
