"""What Pareto MTL and EPO share: both choose weights from the Gram matrix of each member's loss gradients."""

from abc import abstractmethod

import torch
from torch import Tensor

from core.geometry.checks import checked_set
from core.weighting.base import Parameters, PreferenceWeighting, sample_count
from core.weighting.batches import batch_mean, process_sum, sample_sum

# As with GradScaler, the losses are scaled up so that small float16 gradients survive, and down if any overflows.
_LOSS_SCALES = (2.0**12, 1.0, 2.0**-12)


class GramWeighting(PreferenceWeighting):
    """Weights the mean losses. The solver runs on the host, so each step waits for the device.

    Losses that have no gradients, as in validation, get the last step's weights.

    Args:
        preferences: `(p, m)`.
        stacked: member k depends only on index k of each parameter's first axis. Then m backward passes
            give all the gradients, not p x m.
    """

    def __init__(self, preferences: Tensor | None = None, stacked: bool = False) -> None:
        super().__init__(preferences)
        self.stacked = stacked
        self.last_weights = torch.empty(0, 0, device="cpu")

    @abstractmethod
    def solve(self, losses: Tensor, gram: Tensor, preferences: Tensor) -> Tensor:
        """Weights `(p, m)` from `losses (p, m)`, `gram (p, m, m)` and `preferences (p, m)`, all float64 on the CPU.

        The Gram matrices are known only up to a common factor.
        """

    def weights(self, losses: Tensor, parameters: Parameters = None) -> Tensor:
        together = self.is_training_step(losses)
        means = batch_mean(checked_set(losses), together).cpu().double()
        count = int(process_sum(losses.new_full((), sample_count(losses), dtype=torch.long), together))
        if count and (together or losses.requires_grad):
            gram = self._finite_gram(losses, count, parameters, together)
            self.last_weights = self.solve(means, gram, self.preferences_for(means))
        known = self.last_weights if self.last_weights.shape == means.shape else self.preferences_for(means)
        return known.to(losses.dtype).to(losses.device).expand_as(losses)

    def get_extra_state(self) -> Tensor:
        return self.last_weights

    def set_extra_state(self, state: Tensor) -> None:
        self.last_weights = state.cpu().double()

    @torch.enable_grad()
    def _finite_gram(self, losses: Tensor, count: int, parameters: Parameters, together: bool) -> Tensor:
        tensors = [tensor for tensor in parameters or () if tensor.requires_grad]
        if not tensors or not losses.requires_grad:
            raise ValueError(
                f"{type(self).__name__} needs the losses' gradients; expected a call like "
                "weighting(losses, model.parameters()) with losses that depend on those parameters"
            )
        if self.stacked and any(tensor.shape[:1] != losses.shape[-2:-1] for tensor in tensors):
            raise ValueError(
                f"with stacked=True, expected every parameter's first axis to hold {losses.shape[-2]} members"
            )
        for scale in _LOSS_SCALES:
            means = sample_sum(losses) * (scale / count)
            if self.stacked:
                gram = _gram(means.sum(0), tensors, len(means), together)
            else:
                gram = torch.cat([_gram(member, tensors, 1, together) for member in means])
            if (gram := gram.cpu().double()).isfinite().all():
                return gram
        raise ValueError("expected finite loss gradients, got NaN or infinity")


def _gram(objectives: Tensor, tensors: list[Tensor], members: int, together: bool) -> Tensor:
    """`(members, m, m)`, from this process's part of the mean `objectives (m,)`.

    Every process has the same leaves, so their gradients add up. An activation belongs to one process's own samples.
    """
    gradients = [torch.autograd.grad(one, tensors, retain_graph=True, materialize_grads=True) for one in objectives]

    def jacobian(of_leaves: bool) -> Tensor:
        """`(members, m, numbers)`, in the objectives' type."""
        parts = [
            torch.stack([gradient.reshape(members, tensor.numel() // members) for gradient in own], 1)
            for tensor, *own in zip(tensors, *gradients, strict=True)
            if tensor.is_leaf == of_leaves
        ]
        return torch.cat([objectives.new_empty(members, len(objectives), 0), *parts], 2)

    of_leaves = _products(process_sum(jacobian(of_leaves=True), together))
    of_activations = process_sum(_products(jacobian(of_leaves=False)), together)
    return of_leaves + of_activations


def _products(jacobian: Tensor) -> Tensor:
    """No matrix product: autocast would take it in float16, and Apple's GPUs get long ones wrong."""
    return torch.stack([(jacobian * row).sum(2) for row in jacobian.split(1, 1)], 1)
