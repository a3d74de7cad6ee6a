"""The frozen VGG16 features that the distances are measured in."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from core.app.device import fast_dtype
from mostyle.winograd import Winograd

BLOCKS = (2, 2, 3, 3, 1)  # convolutions between poolings; the first of each block is a style layer
CONTENT = (3, 1)  # relu4_2, as block and place
_SPREADS = (0.7, 2.0, 3.6, 4.9, 7.4, 8.7, 9.4, 10.5, 9.2, 6.8, 4.2)  # each convolution's typical deviation on photos


class Features(NamedTuple):
    content: Tensor
    style: list[Tensor]


class _SoftGate(torch.autograd.Function):
    """ReLU with the slope of a softplus of the given width.

    A step moves many units across zero. The true slope is blind to them, and its noise shows as grain.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, width: float) -> Tensor:
        ctx.save_for_backward(x)
        ctx.width = width
        return x.relu()

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.softplus_backward(slopes[0], ctx.saved_tensors[0], 1 / ctx.width, 20), None


class Network:
    """Channels-last, in bfloat16 where that is native, and with Winograd's convolution on other CPUs."""

    def __init__(self, weights: list[tuple[Tensor, Tensor]], device: torch.device) -> None:
        self.device, self.dtype = device, fast_dtype(device)
        winograd = device.type == "cpu" and self.dtype == torch.float32 and torch.backends.mkldnn.is_available()
        self.layers: list[Callable[[Tensor], Tensor]] = []
        for kernel, bias in weights:
            kernel, bias = kernel.to(device, self.dtype, memory_format=torch.channels_last), bias.to(device, self.dtype)
            direct = partial(F.conv2d, weight=kernel, bias=bias, padding=1)
            self.layers.append(Winograd(kernel, bias) if winograd and len(kernel) >= 256 else direct)
        self.mean = torch.tensor([0.485, 0.456, 0.406], device=device).view(3, 1, 1)
        self.deviation = torch.tensor([0.229, 0.224, 0.225], device=device).view(3, 1, 1)

    def __call__(self, images: Tensor, depth: int = len(BLOCKS), softness: float = 0) -> Features:
        """The first `depth` style layers. Where that stops short of the content layer, the last one stands in.

        `softness` smooths the gradient, not the features: it is the gates' width over the layers' spread.
        """
        x = ((images - self.mean) / self.deviation).to(self.dtype, memory_format=torch.channels_last)
        layers, style, content = zip(self.layers, _SPREADS, strict=True), [], None
        for block, length in enumerate(BLOCKS[:depth]):
            x = F.max_pool2d(x, 2) if block else x
            for place in range(length if block < depth - 1 else 1):
                convolve, spread = next(layers)
                x = _SoftGate.apply(convolve(x), softness * spread) if softness else convolve(x).relu()
                if place == 0:
                    style.append(x)
                if (block, place) == CONTENT:
                    content = x
        return Features(x if content is None else content, style)
