"""All that the next round depends on."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from mostyle.engine.pixels import Size
from mostyle.engine.roles import ranked_strengths
from mostyle.engine.scene import Scene
from mostyle.engine.schedule import Stage
from mostyle.engine.spreading import Spreading

_NOISE = 0.01  # in the first images, so that a plain area has something for marks to grow from


def _nothing() -> Tensor:
    return torch.zeros(())


@dataclass(frozen=True)
class State:
    """A round makes a new one, so an interruption always leaves a whole one. Only the pictures are on the device."""

    stages: tuple[Stage, ...]
    images: Tensor  # (p, 3, h, w), at the size of the last round
    mixes: Tensor  # (p, styles)
    weights: Tensor  # (p, 1 + styles): the photo's, then each painting's
    distances: Tensor  # as weights; measured at the start of the last round
    aims: Tensor | None = None  # distances at which to hold the images, in place of spreading them
    strengths: Tensor | None = None  # (p,), for such images: their places along the set that they came from
    done: int = 0  # rounds, over all stages
    momentum: Tensor = field(default_factory=_nothing)  # these two are Adam's, and like the images
    energy: Tensor = field(default_factory=_nothing)

    @property
    def rounds_left(self) -> list[tuple[Stage, int]]:
        """Each with its number within its stage."""
        return [(stage, number) for stage in self.stages for number in range(stage.rounds)][self.done :]

    @property
    def places(self) -> Tensor:
        """Each image's strength: the one that it was given, or else its rank so far."""
        return ranked_strengths(self.distances[:, 0], self.mixes) if self.strengths is None else self.strengths

    @property
    def work_left(self) -> float:
        return len(self.images) * sum(stage.work for stage, _ in self.rounds_left)


def first_state(scene: Scene, stages: tuple[Stage, ...], mixes: Tensor) -> State:
    """Each image starts as the photo in its paintings' colours: broad colour is what steps change most slowly."""
    size: Size = stages[0].size
    noise = torch.randn(1, 1, *size, generator=torch.Generator().manual_seed(scene.settings.seed))
    images = torch.cat([scene.tinted(mix, size) for mix in mixes])
    weights = Spreading(scene.settings, scene.tuning, mixes).first_weights()
    distances = torch.ones_like(weights)
    distances[:, 0] = scene.tuning.farthest / 3
    return State(stages, (images + _NOISE * noise.to(images)).clamp(0, 1), mixes, weights, distances)


def held_state(stages: tuple[Stage, ...], images: Tensor, mixes: Tensor, weights: Tensor, aims: Tensor) -> State:
    """For images that go on from earlier ones, and should end at the distances `aims`."""
    return State(stages, images, mixes, weights / weights.sum(1, keepdim=True), aims, aims)
