"""The form that the content and nearest-feature losses share, so that any number of them cost one operation a step."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Pull:
    """A weighted squared distance from rows to fixed targets. Both fields broadcast against `(n, cells, length)`."""

    stiffness: Tensor
    offset: Tensor

    @staticmethod
    def towards(targets: Tensor, stiffness: Tensor) -> "Pull":
        stiffness = stiffness.to(targets.dtype)
        return Pull(stiffness, -stiffness * targets)

    def __add__(self, other: "Pull") -> "Pull":
        return Pull(self.stiffness + other.stiffness, self.offset + other.offset)

    def gradient(self, rows: Tensor) -> Tensor:
        return torch.addcmul(self.offset, self.stiffness, rows)
