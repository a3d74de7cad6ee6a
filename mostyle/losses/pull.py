"""The form that the content and nearest-feature losses share, so that any number of them cost one operation a step."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Pull:
    """A weighted squared distance from rows to fixed targets. Both fields are `(n, cells, length)`."""

    stiffness: Tensor
    offset: Tensor

    @staticmethod
    def towards(targets: Tensor, stiffness: Tensor) -> "Pull":
        return Pull(stiffness, (stiffness * targets).neg_())

    def add(self, targets: Tensor, stiffness: Tensor) -> None:
        """In place: these are among the largest tensors of a step."""
        stiffness = stiffness.to(targets.dtype)
        self.stiffness.add_(stiffness)
        self.offset.addcmul_(stiffness, targets, value=-1)

    def gradient(self, rows: Tensor) -> Tensor:
        return torch.addcmul(self.offset, self.stiffness, rows)
