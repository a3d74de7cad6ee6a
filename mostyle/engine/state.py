"""All that the next round depends on."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.engine.pixels import Size, size_of
from mostyle.engine.pyramid import Pyramid
from mostyle.engine.roles import by_mix, ranked_strengths
from mostyle.engine.schedule import Stage
from mostyle.engine.spreading import Spreading

_NOISE = 0.01  # in the first images, so that a plain area has something for marks to grow from
_FIRST_GUESS = 1 / 3  # of the farthest distance from the photo, until the first round has measured it
_LEADS_ITSELF = 0.6  # the strength from which an image finds its own marks for a plain area
_PLAIN_ENOUGH = 0.15  # the part of a photo from which such areas are worth a leader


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
    movable: Tensor | None = None  # (1, 1, h, w): how far each place is repainted, if not all are
    done: int = 0  # rounds, over all stages
    momentum: Tensor = field(default_factory=_nothing)  # these two are Adam's, and like the images
    energy: Tensor = field(default_factory=_nothing)

    @property
    def rounds_left(self) -> list[tuple[Stage, int]]:
        """Each with its number within its stage."""
        return [(stage, number) for stage in self.stages for number in range(stage.rounds)][self.done :]

    @property
    def is_between_stages(self) -> bool:
        return all(number == 0 for _, number in self.rounds_left[:1])

    @property
    def places(self) -> Tensor:
        """Each image's strength: the one that it was given, or else its rank so far."""
        return ranked_strengths(self.distances[:, 0], self.mixes) if self.strengths is None else self.strengths

    def groups(self, p: int) -> list[list[int]]:
        """The images that share a leader."""
        return by_mix(self.mixes) if len(self.mixes) == p else [[image, p + image] for image in range(p)]

    def of_first(self, p: int) -> "State":
        """Without the twins that `with_leaders` may have added."""
        rows = {name: getattr(self, name) for name in ("images", "mixes", "weights", "distances", "aims", "strengths")}
        return replace(self, **{name: one[:p] for name, one in rows.items() if one is not None})

    @property
    def work_left(self) -> float:
        return len(self.images) * sum(stage.work for stage, _ in self.rounds_left)


def first_state(pyramid: Pyramid, stages: tuple[Stage, ...], mixes: Tensor) -> State:
    """Each image starts as the photo in its paintings' colours: broad colour is what steps change most slowly."""
    size: Size = stages[0].size
    noise = torch.randn(1, 1, *size, generator=torch.Generator().manual_seed(pyramid.settings.seed))
    images = torch.cat([pyramid.tinted(mix, size) for mix in mixes])
    weights = Spreading(pyramid.settings, pyramid.tuning, mixes).first_weights()
    distances = torch.ones_like(weights)
    distances[:, 0] = pyramid.tuning.farthest * _FIRST_GUESS
    return State(stages, (images + _NOISE * noise.to(images)).clamp(0, 1), mixes, weights, distances)


def held_state(stages: tuple[Stage, ...], images: Tensor, mixes: Tensor, weights: Tensor, aims: Tensor) -> State:
    """For images that go on from earlier ones, and should end at the distances `aims`."""
    return State(stages, images, mixes, weights / weights.sum(1, keepdim=True), aims, aims)


def aimed_state(
    pyramid: Pyramid, stages: tuple[Stage, ...], mix: Tensor, strength: float, distance: float | None = None
) -> State:
    """One image with no set round it, held at the distance from the photo that its strength has in an average set.

    `distance` is that of an image in the same paintings. It also depends on its own photo, so it counts half.
    """
    weights, aims = _usual(pyramid, mix, strength)
    if distance is not None:
        aims[0, 0] = (aims[0, 0] + distance) / 2
    first = first_state(pyramid, stages, mix[None])
    return with_leaders(replace(first, weights=weights, aims=aims, strengths=torch.tensor([strength])), pyramid)


def with_leaders(state: State, pyramid: Pyramid) -> State:
    """Light images of one mix each get a strong twin to follow, as in a set. See `View`. The twins come last."""
    assert state.aims is not None
    mix = state.mixes[0]
    size = size_of(state.images)
    if (
        state.places.max() >= _LEADS_ITSELF
        or (pyramid.inviting(mix, size) * pyramid.opacity(size)).mean() < _PLAIN_ENOUGH
    ):
        return state
    count = len(state.images)
    weights, aims = (row.expand(count, -1) for row in _usual(pyramid, mix, 1))
    return State(
        state.stages,
        images=state.images.repeat(2, 1, 1, 1),
        mixes=state.mixes.repeat(2, 1),
        weights=torch.cat([state.weights, weights]),
        distances=torch.cat([state.distances, aims]),
        aims=torch.cat([state.aims, aims]),
        strengths=F.pad(state.places, (0, count), value=1),
    )


def _usual(pyramid: Pyramid, mix: Tensor, strength: float) -> tuple[Tensor, Tensor]:
    """The weights and the distances, as one row each, that an image of this strength has in an average set."""
    tuning = pyramid.tuning
    style = 1.0 if pyramid.settings.styles_only else tuning.lightest + strength * (tuning.strongest - tuning.lightest)
    distance = float(np.interp(strength, np.linspace(0, 1, len(tuning.usual_distances)), tuning.usual_distances))
    return F.pad(style * mix, (1, 0), value=1 - style)[None], F.pad(torch.ones_like(mix), (1, 0), value=distance)[None]
