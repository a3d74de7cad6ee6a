"""The thin network as it is trained: with batch norms, and a head on each layer that predicts that layer of VGG16."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mostyle.features.network import AFTER_POOLING, STRIDES, Features


class _Block(nn.Module):
    def __init__(self, inputs: int, width: int, teacher_width: int) -> None:
        super().__init__()
        self.convolve = nn.Conv2d(inputs, width, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.norm.weight.requires_grad_(False)  # each channel keeps a deviation of 1, which suits 16-bit numbers
        self.head = nn.Conv2d(width, teacher_width, 1)


class Student(nn.Module):
    def __init__(self, widths: Sequence[int], teacher_widths: Sequence[int]) -> None:
        super().__init__()
        blocks = map(_Block, [3, *widths], widths, teacher_widths)
        self.blocks = nn.ModuleDict(zip(STRIDES, blocks, strict=True))

    def forward(self, x: Tensor) -> Features:
        predictions = {}
        for name, block in self.blocks.items():
            if name in AFTER_POOLING:
                x = F.avg_pool2d(x, 2)
            x = block.norm(block.convolve(x)).relu()
            predictions[name] = block.head(x)
        return predictions

    @torch.no_grad()
    def exported(self, scales: dict[str, float]) -> dict[str, Tensor]:
        """The norms are folded into the convolutions. Of a head, only the distances that it implies are kept."""
        tensors = {}
        for name, block in self.blocks.items():
            gain = (block.norm.running_var + block.norm.eps).rsqrt()
            _, lengths, directions = torch.linalg.svd(block.head.weight.flatten(1), full_matrices=False)
            tensors[f"{name}.kernel"] = block.convolve.weight * gain.view(-1, 1, 1, 1)
            tensors[f"{name}.bias"] = block.norm.bias - block.norm.running_mean * gain
            tensors[f"{name}.metric"] = directions.T * lengths * scales[name]
        return {name: tensor.half() for name, tensor in tensors.items()}
