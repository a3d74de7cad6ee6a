"""One row of numbers for each cell of 4 x 4 pixels: what the network sees there, and the pixels themselves."""

import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.features.network import STRIDES, Features, Network

CELL = 4
LAYERS = ("1_2", "2_2", "3_1", "3_3")
_COLOURS = 3


def as_rows(maps: Tensor) -> Tensor:
    """`(n, c, h, w)` as `(n, h * w, c)`. Channels-last maps are not copied."""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def cell_means(maps: Tensor) -> Tensor:
    """A map over the pixels as `(n, cells, c)`."""
    return as_rows(F.avg_pool2d(maps, CELL))


class Describer:
    """A row holds each of `LAYERS`, then the cell's mean colour, then its pattern: the pixels less that mean.

    `colour` and `pattern` scale those last two parts against a layer.
    """

    def __init__(self, network: Network, colour: float, pattern: float) -> None:
        self.dtype = network.dtype
        self._metrics = {name: network.layers[name].metric.T[..., None, None].to(self.dtype) for name in LAYERS}
        self._pixel_kernel = _pixel_kernel(colour, pattern).to(network.device, self.dtype)

    def __call__(self, images: Tensor, features: Features) -> Tensor:
        """`(n, cells, length)`."""
        parts = []
        for name, metric in self._metrics.items():
            pooling = CELL // STRIDES[name]
            parts.append(F.conv2d(F.avg_pool2d(features[name], pooling) if pooling > 1 else features[name], metric))
        centred = (images - 0.5).to(self.dtype, memory_format=torch.channels_last)
        parts.append(F.conv2d(centred, self._pixel_kernel, stride=CELL))
        return torch.cat([as_rows(part) for part in parts], 2)

    def layers_only(self) -> Tensor:
        """1 for each number of a row that comes from the network, and 0 for the pixels'."""
        widths = sum(len(metric) for metric in self._metrics.values())
        return self._pixel_kernel.new_tensor([1] * widths + [0] * len(self._pixel_kernel))


def _pixel_kernel(colour: float, pattern: float) -> Tensor:
    """The cosine basis of each channel. It is orthonormal, so distances between rows are those between pixels."""
    places = torch.arange(CELL)
    waves = F.normalize((torch.pi * places[:, None] * (places + 0.5) / CELL).cos())
    basis = torch.einsum("ay,bx,cd->abcdyx", waves, waves, torch.eye(_COLOURS)).flatten(0, 2)
    return torch.cat([colour * basis[:_COLOURS], pattern * basis[_COLOURS:]])
