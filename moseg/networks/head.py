"""From a backbone's features to the logits of several outputs."""

import torch.nn.functional as F
from torch import Tensor, nn

_FIRST_LOGIT = -3.0  # most of a scan is background


class Head(nn.Module):
    """Each output is what all have in common, plus its own deviation from that.

    The deviations start at 0. With p random guesses to undo, a backbone does not recover in a short run.
    """

    def __init__(self, dims: int, features: int, labels: int, outputs: int) -> None:
        super().__init__()
        self.outputs = outputs
        self.convolve = F.conv2d if dims == 2 else F.conv3d
        layer = nn.Conv2d if dims == 2 else nn.Conv3d
        self.common = layer(features, labels, 1)
        self.deviations = layer(features, outputs * labels, 1)
        nn.init.constant_(self.common.get_parameter("bias"), _FIRST_LOGIT)
        for parameter in self.deviations.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        """`(n, outputs * labels, ...)`, in one pass over the features."""
        return self.convolve(features, self._summed("weight"), self._summed("bias"))

    def _summed(self, name: str) -> Tensor:
        deviations = getattr(self.deviations, name).unflatten(0, (self.outputs, -1))
        return (deviations + getattr(self.common, name)).flatten(0, 1)
