"""A frozen network of VGG16's shape: VGG16 itself, or the thin one that was trained to stand in for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from core.app.device import fast_dtype

# Each layer's name in VGG16, and how many pixels lie between two of its places.
STRIDES = {
    "1_1": 1, "1_2": 1, "2_1": 2, "2_2": 2, "3_1": 4, "3_2": 4, "3_3": 4, "4_1": 8, "4_2": 8, "4_3": 8, "5_1": 16,
}  # fmt: skip
AFTER_POOLING = ("2_1", "3_1", "4_1", "5_1")
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

Features = dict[str, Tensor]  # `(n, channels, h, w)` maps, by layer name


@dataclass(frozen=True)
class Layer:
    """A 3 x 3 convolution whose outputs have a deviation of about 1, and a ReLU.

    Features times `metric (channels, channels)` lie as far apart as VGG16's, scaled to a total variance of 1.
    """

    kernel: Tensor
    bias: Tensor
    metric: Tensor


class Network:
    """Channels-last, and in bfloat16 where that is native.

    Padding with zeros would make a picture's border a feature, and the optimiser would paint a frame to hide it.
    So VGG16 repeats the outermost values. The thin network has learnt to give nearly that result without the copy.
    """

    def __init__(self, layers: Sequence[Layer], device: torch.device, thin: bool) -> None:
        self.device = device
        self.dtype = fast_dtype(device)
        self.thin = thin
        self.layers = {
            name: Layer(
                layer.kernel.to(device, self.dtype, memory_format=torch.channels_last),
                layer.bias.to(device, self.dtype),
                layer.metric.to(device, torch.float32),
            )
            for name, layer in zip(STRIDES, layers, strict=True)
        }
        self._mean = torch.tensor(_IMAGENET_MEAN, device=device).view(3, 1, 1)
        self._deviation = torch.tensor(_IMAGENET_DEVIATION, device=device).view(3, 1, 1)

    def normalised(self, images: Tensor) -> Tensor:
        return ((images - self._mean) / self._deviation).to(self.dtype, memory_format=torch.channels_last)

    def __call__(self, images: Tensor, deepest: str = "5_1") -> Features:
        """Every layer up to `deepest`."""
        x = self.normalised(images)
        features = {}
        for name, layer in self.layers.items():
            if name in AFTER_POOLING:
                x = F.avg_pool2d(x, 2) if self.thin else F.max_pool2d(x, 2)
            if self.thin:
                x = F.conv2d(x, layer.kernel, layer.bias, padding=1)
            else:
                x = F.conv2d(_with_repeated_border(x), layer.kernel, layer.bias)
            features[name] = x.relu_()
            if name == deepest:
                break
        return features


def _with_repeated_border(maps: Tensor) -> Tensor:
    """Unlike `F.pad`, its gradient is repeatable on CUDA."""
    rows = maps.permute(0, 2, 3, 1)
    rows = torch.cat([rows[:, :1], rows, rows[:, -1:]], 1)
    return torch.cat([rows[:, :, :1], rows, rows[:, :, -1:]], 2).permute(0, 3, 1, 2)
