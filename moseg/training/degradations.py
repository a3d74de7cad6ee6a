"""What another scanner or protocol does to a patch: blur, low resolution, gamma and noise, by MONAI's transforms."""

import numpy as np
import torch
from monai import transforms
from torch import Tensor

from moseg.portable.plan import Plan

# The chance of each for a patch. The patches have a deviation of about 1, and lengths are in voxels.
CHANCES = {"blur": 0.1, "low resolution": 0.1, "gamma": 0.2, "noise": 0.15}
_BLUR = (0.4, 1.0)
_ZOOM = (0.5, 1.0)
_GAMMA = (0.7, 1.5)
_MOST_NOISE = 0.35
_FOR_THIN = 0.25  # of those chances: the faintest lines vanish from a degraded patch, and stay in its outline


def degrade(images: Tensor, plan: Plan, random: np.random.Generator) -> dict[int, Tensor]:
    """In place, on the host. Returns the noise for some of the patches, to be added once they are resampled.

    MONAI draws from the step's own generator, so a resumed run sees the same patches.
    """
    state = np.random.RandomState(random.bit_generator)
    chances = np.array(list(CHANCES.values())) * (_FOR_THIN if plan.thin else 1)
    noise = {}
    for patch, drawn in np.argwhere(random.random((len(images), len(chances))) < chances).tolist():
        kind = list(CHANCES)[drawn]
        transform = _transform(kind, plan.dims)
        transform.set_random_state(state=state)
        scan = images[patch, : plan.channels]  # the channels after these are no intensities
        if kind == "noise":
            noise[patch] = transform(torch.zeros_like(scan)).as_subclass(Tensor)
        else:
            scan.copy_(transform(scan).as_subclass(Tensor))
    return noise


def _transform(kind: str, dims: int) -> transforms.RandomizableTransform:
    """A new one each time, since it holds its random state, and several threads may be drawing."""
    if kind == "blur":
        return transforms.RandGaussianSmooth(_BLUR, _BLUR, _BLUR, prob=1)
    if kind == "low resolution":  # plain "nearest" would move the image half a voxel off its outlines
        return transforms.RandSimulateLowResolution(1, "nearest-exact", "bilinear" if dims == 2 else "trilinear", _ZOOM)
    if kind == "gamma":
        return transforms.RandAdjustContrast(1, _GAMMA, retain_stats=True)
    return transforms.RandGaussianNoise(1, std=_MOST_NOISE)
