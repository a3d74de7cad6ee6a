"""Linear scalarisation."""

from torch import Tensor

from core.geometry.checks import checked_set
from core.weighting.base import Parameters, PreferenceWeighting


class Linear(PreferenceWeighting):
    """Fixed weights: each member's preference."""

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        return self.preferences_for(checked_set(losses)).to(losses.dtype)
