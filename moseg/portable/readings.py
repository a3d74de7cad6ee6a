"""From the outputs' probabilities, in 255ths, to the classes of one reading of a scan."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

HALF = 127.5
# Both were chosen on validation patients of LIDC, for the energy distance and the matched IoU together.
_SOFTENING = 1.6  # the temperature at which a network's edges are as wide as its raters' spread
_NARROWING = 0.7  # keeps the extreme readings nearer the middle one, where each overlaps a real rater more


def weighted(maps: Tensor, weights: Sequence[float]) -> Tensor:
    """The sum over the first axis. Only one float map exists at a time."""
    (first, weight), *rest = [(one, weight) for one, weight in zip(maps, weights, strict=True) if weight]
    return reduce(lambda total, part: total.add_(part[0], alpha=part[1]), rest, first.float().mul(weight))


def neighbours(position: float, p: int) -> list[float]:
    """The weights of p outputs at a position from 0 to 1. Between two, cross-entropy's optimum is their mixture."""
    place = round(float(position) * (p - 1), 9)
    return [max(1 - abs(place - k), 0.0) for k in range(p)]


def most_probable(map_of: Callable[[int], Tensor], labels: int) -> np.ndarray:
    """The classes, from each label's probabilities, asked for one at a time."""
    best = map_of(0)
    if labels == 1:
        return (best > HALF).numpy().view(np.uint8)
    classes = torch.ones_like(best, dtype=torch.uint8)
    background = 255 - best
    for label in range(1, labels):
        probability = map_of(label)
        classes.masked_fill_(probability > best, label + 1)
        background -= probability
        best.clamp_(min=probability)
    return (classes * (best > background)).numpy()


def peak_logit(peak: float | np.ndarray) -> np.ndarray:
    return logit(np.clip(peak, 0.5, 254.5) / 255)


def anonymous_cut(generosity: float, peak: float, presence: float) -> float:
    """The probability above which a rater marks a voxel, if `generosity`, from 0 to 1, of all raters are tighter.

    A rater first decides whether there is anything to mark, as `presence` of them do, and then where its edge is.
    """
    if generosity <= 1 - presence:
        return 255
    tightness = (1 - generosity) / presence  # among those who mark something
    softened_peak = expit(peak_logit(peak) / _SOFTENING)
    softened_cut = softened_peak * (0.5 + _NARROWING * (tightness - 0.5))
    return 255 * float(expit(logit(softened_cut) * _SOFTENING))


def above(mean: np.ndarray, cuts: Sequence[float]) -> np.ndarray:
    """The classes where a label of `mean (labels, ...)` is over its cut; of several, the most probable."""
    classes = (mean[0] > cuts[0]).view(np.uint8)
    best = mean[0] * classes
    for label in range(1, len(mean)):
        wins = (mean[label] > cuts[label]) & (mean[label] > best)
        np.copyto(classes, label + 1, where=wins)
        np.copyto(best, mean[label], where=wins)
    return classes


def generosity_at(position: float, p: int) -> float:
    """Each of p anonymous masks stands for a p-th of the raters, and is the middle one of those."""
    return (0.5 + position * (p - 1)) / p


def label_counts(classes: np.ndarray, labels: int) -> np.ndarray:
    """The voxels of each label. Nearly all of a large scan is background, which is skipped."""
    return np.bincount(classes[classes > 0], minlength=labels + 1)[1 : labels + 1]
