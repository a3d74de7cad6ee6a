"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray, 2016) for frozen kernels: a quarter of the multiplications.

It serves the wide layers on CPUs without bfloat16, which is too coarse for its transforms.
"""

from functools import cached_property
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


def _convolve(x: Tensor, kernel: Tensor) -> Tensor:
    n, channels, height, width = x.shape
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 1 + -width % 4, 1, 1 + -height % 4))
    tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(0, 1, 2, 4, 5, 3)
    rows, columns = tiles.shape[1:3]
    flat = tiles.reshape(-1, 36, channels)
    spectra, blocks = flat.new_zeros(_CHUNK, 36, channels), flat.new_empty(len(flat), 16, kernel.shape[0] // 36)
    for source, target in zip(flat.split(_CHUNK), blocks.split(_CHUNK), strict=True):
        count = len(source)
        torch.bmm(_INPUT_2D.expand(count, -1, -1), source, out=spectra[:count])
        stacked = spectra.view(1, _CHUNK, 1, -1).permute(0, 3, 1, 2)
        products = torch.ops.mkldnn._convolution_pointwise(stacked, kernel, None, *_POINTWISE, "none", [], "")
        torch.bmm(
            _OUTPUT_2D.expand(count, -1, -1), products.permute(0, 2, 3, 1).reshape(_CHUNK, 36, -1)[:count], out=target
        )
    whole = blocks.view(n, rows, columns, 4, 4, -1).transpose(2, 3).reshape(n, 4 * rows, 4 * columns, -1)
    return whole[:, :height, :width].contiguous().permute(0, 3, 1, 2)
