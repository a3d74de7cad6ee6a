"""Divides a photo among the paintings of a blend. Drawn to two at once, a place would become a pale average."""

import torch
from torch import Tensor

from mostyle.engine.pixels import blur, fitted, shrink, size_of

_GRID = 48  # the long side on which the photo is divided, so that a part holds whole strokes
_DECISIVENESS = 4.0  # in deviations of suitability; with less, the paintings overlap more
_BALANCING_STEPS = 30


def territories(photo: Tensor, tinted: Tensor, parts: Tensor) -> Tensor:
    """`(n, 1, h, w)` maps that sum to 1, each of which covers about its one of `parts (n,)`.

    A painting gets the places whose colours it changes least. `tinted (n, 3, h, w)` is the photo in each one's colours.
    """
    change = (tinted - photo).square().sum(1, keepdim=True).sqrt()
    suitability = -blur(shrink(change, fitted(size_of(photo), _GRID)))
    suitability -= suitability.mean((2, 3), keepdim=True)
    suitability -= suitability.mean(0)
    scores = _DECISIVENESS * suitability / (suitability.square().mean().sqrt() + 1e-4)
    wanted = parts.to(photo).view(-1, 1, 1, 1)
    for _ in range(_BALANCING_STEPS):
        scores += torch.log(wanted / (scores.softmax(0).mean((2, 3), keepdim=True) + 1e-6))
    return scores.softmax(0)
