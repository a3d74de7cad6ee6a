"""What Pareto MTL and EPO share: both choose weights from the Gram matrix of each member's loss gradients."""

from abc import abstractmethod

import torch
from torch import Tensor

from core.checks import checked_set, require
from core.weighting.base import Parameters, PreferenceWeighting, sample_mean


class GramWeighting(PreferenceWeighting):
    """Weights the mean losses. The solver runs on the host, so each step waits for the device.

    Args:
        preferences: `(p, m)`.
        stacked: member k depends only on index k of each parameter's first axis. Then m backward passes
            give all the gradients, not p x m.
    """

    def __init__(self, preferences: Tensor | None = None, stacked: bool = False) -> None:
        super().__init__(preferences)
        self.stacked = stacked

    @abstractmethod
    def solve(self, losses: Tensor, gram: Tensor, preferences: Tensor) -> Tensor:
        """Weights `(p, m)` from `losses (p, m)`, `gram (p, m, m)` and `preferences (p, m)`, all float64 on the CPU."""

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        means = sample_mean(checked_set(losses)).cpu().double()
        tensors = [tensor for tensor in parameters or () if tensor.requires_grad]
        if not tensors or not losses.requires_grad:
            raise ValueError(
                f"{type(self).__name__} needs the losses' gradients; expected a call like "
                "weighting(losses, model.parameters()) with losses that depend on those parameters"
            )
        gram = self._gram(sample_mean(losses), tensors).cpu().double()
        require(gram.isfinite(), "expected finite loss gradients, got NaN or infinity")
        return self.solve(means, gram, self.preferences_for(means)).to(losses).expand_as(losses)

    def _gram(self, means: Tensor, parameters: list[Tensor]) -> Tensor:
        def gram_of(objectives: Tensor, members: int) -> Tensor:
            rows = []
            for objective in objectives:
                parts = torch.autograd.grad(objective, parameters, retain_graph=True, materialize_grads=True)
                rows.append(torch.cat([part.reshape(members, -1) for part in parts], 1))
            jacobian = torch.stack(rows, 1).to(torch.promote_types(means.dtype, torch.float32))
            return jacobian @ jacobian.mT

        if not self.stacked:
            return torch.cat([gram_of(member, 1) for member in means])
        if any(tensor.shape[:1] != means.shape[:1] for tensor in parameters):
            raise ValueError(f"with stacked=True, expected every parameter's first axis to hold {len(means)} members")
        return gram_of(means.sum(0), len(means))
