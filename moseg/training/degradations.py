"""What another scanner or protocol does to a patch: noise, blur, gamma and low resolution, by MONAI's transforms."""

import numpy as np
from monai import transforms
from torch import Tensor

from moseg.portable.plan import Plan

# The chance of each for a patch. The patches have a deviation of about 1, and lengths are in voxels.
_NOISY, _MOST_NOISE = 0.15, 0.35
_BLURRED, _BLUR = 0.1, (0.4, 1.0)
_BENT, _GAMMA = 0.2, (0.7, 1.5)
_COARSE, _ZOOM = 0.1, (0.5, 1.0)
_FOR_THIN = 0.25  # of those chances: the faintest lines vanish from a degraded patch, and stay in its outline


class Degradations:
    def __init__(self, plan: Plan) -> None:
        self.channels = plan.channels  # the side channels after them are no intensities
        linear = "bilinear" if plan.dims == 2 else "trilinear"
        self.chances = np.array([_BLURRED, _COARSE, _BENT, _NOISY]) * (_FOR_THIN if plan.thin else 1)
        self.transforms = [
            transforms.RandGaussianSmooth(_BLUR, _BLUR, _BLUR, prob=1),
            # Plain "nearest" would move the image half a voxel off its outlines.
            transforms.RandSimulateLowResolution(1, "nearest-exact", linear, _ZOOM),
            transforms.RandAdjustContrast(1, _GAMMA, retain_stats=True),
            transforms.RandGaussianNoise(1, std=_MOST_NOISE),
        ]

    def apply(self, images: Tensor, random: np.random.Generator) -> None:
        """In place. MONAI draws from the step's own generator, so a resumed run sees the same patches."""
        state = np.random.RandomState(random.bit_generator)
        for patch, kind in np.argwhere(random.random((len(images), len(self.chances))) < self.chances).tolist():
            transform = self.transforms[kind]
            transform.set_random_state(state=state)
            images[patch, : self.channels] = transform(images[patch, : self.channels]).as_subclass(Tensor)
