"""A scan's p probability maps, and from those a mask anywhere along the range."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from core.app.errors import InputError
from moseg.io.volume import Volume
from moseg.planning.plan import Plan
from moseg.planning.transforms import resample


@dataclass(frozen=True)
class Prediction:
    """`maps (p, labels, x, y, z)` are probabilities in 255ths on the working grid, without the background's."""

    plan: Plan
    scan: Volume
    maps: Tensor

    def __len__(self) -> int:
        return len(self.maps)

    def probabilities(self, position: float, label: int) -> Tensor:
        """In 255ths, on the scan's grid as `Plan.orientation` lays it out."""
        shape = tuple(self.plan.orientation(self.scan).ordered(self.scan.shape).tolist())
        return resample(mixed(self.maps[:, label], position)[None], shape)[0]

    def mask(self, position: float) -> np.ndarray:
        """Classes on the scan's own grid, at `position` from 0 (the first observer's end) to 1."""
        classes = most_probable(lambda label: self.probabilities(position, label), len(self.plan.labels))
        return self.plan.orientation(self.scan).undo(classes[None])[0]

    def masks(self) -> list[np.ndarray]:
        return [self.mask(k / max(len(self) - 1, 1)) for k in range(len(self))]


def mixed(maps: Tensor, position: float) -> Tensor:
    """`(p, ...)` at a position from 0 to 1. Between two outputs, cross-entropy's optimum is their mixture."""
    if not 0 <= position <= 1:
        raise InputError(f"The position is {position}. Give a number from 0 to 1.")
    lower, part = divmod(round(float(position) * (len(maps) - 1), 9), 1)
    result = maps[int(lower)].float()
    return result.mul_(1 - part).add_(maps[int(lower) + 1], alpha=part) if part else result


def most_probable(map_of: Callable[[int], Tensor], labels: int) -> np.ndarray:
    """The classes, from each label's probabilities in 255ths, asked for one at a time."""
    best = map_of(0)
    if labels == 1:
        return (best > 127.5).numpy().view(np.uint8)
    classes, background = torch.ones_like(best, dtype=torch.uint8), 255 - best
    for label in range(1, labels):
        probability = map_of(label)
        classes.masked_fill_(probability > best, label + 1)
        background -= probability
        best.clamp_(min=probability)
    return (classes * (best > background)).numpy()


def disagreement(masks: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """In each voxel, how many of the masks are outvoted."""
    disputed = np.zeros_like(masks[0], bool)
    for mask in masks[1:]:
        disputed |= mask != masks[0]
    where = np.nonzero(disputed)
    votes = np.stack([mask[where] for mask in masks])
    result = np.zeros_like(masks[0], np.uint8)
    result[where] = len(masks) - np.max([(votes == own).sum(0) for own in votes], 0)
    return result
