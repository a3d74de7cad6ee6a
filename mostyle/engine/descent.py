"""One round of Adam on a batch of images."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mostyle.engine.objective import Objective
from mostyle.engine.pixels import blur, shrink, size_of, stretch
from mostyle.engine.pyramid import Pyramid
from mostyle.engine.schedule import Stage


@dataclass(frozen=True)
class Descent:
    """Images, and the running means of their gradient and of its square."""

    images: Tensor
    momentum: Tensor
    energy: Tensor

    def after_round(self, objectives: list[Objective], pyramid: Pyramid, stage: Stage, number: int) -> "Descent":
        memory = pyramid.tuning.memory
        images = self.images
        momentum = self.momentum
        energy = self.energy
        for step in range(number * stage.steps, (number + 1) * stage.steps):
            gradient = _gradient(objectives, images)
            momentum = momentum.lerp(gradient, 1 - memory)
            energy = energy.lerp(gradient.square_(), 1 - memory)
            move = _softened(momentum / gradient.copy_(energy).sqrt_().add_(1e-12), pyramid)
            rate = stage.rate_at(step) / (1 - memory ** (step + 1)) ** 0.5
            images = images.sub(move, alpha=rate).clamp_(0, 1)
        return Descent(images, momentum, energy)


def _gradient(objectives: list[Objective], images: Tensor) -> Tensor:
    """Times the number of pixels, so that its scale is the same in tiles of any size."""
    gradient = torch.zeros_like(images)
    for objective in objectives:
        own = objective.gradient(shrink(images, objective.view.size))
        # The transpose of shrinking, by hand: autograd's is not repeatable on CUDA.
        gradient.add_(stretch(own, size_of(images)), alpha=own[0].numel())
    return gradient


def _softened(move: Tensor, pyramid: Pyramid) -> Tensor:
    """A step's pixel-scale part is speckle in hue, which goes, and partly grain in light and dark."""
    light = move.mean(1, keepdim=True)
    smooth = blur(move)
    return smooth.add(light - smooth.mean(1, keepdim=True), alpha=pyramid.tuning.crispness)
