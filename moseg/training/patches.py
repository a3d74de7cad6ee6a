"""Random patches from the cache, with their augmentation."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from moseg.portable.midline import body_centre
from moseg.portable.plan import Plan
from moseg.training.batches import Draw
from moseg.training.cache import Cache
from moseg.training.degradations import degrade

_ON_OBJECT = 0.5  # the fraction of patches that are sure to hold some of a label
_ON_TWIN = 0.25  # with a one-sided structure, of patches that lie at its mirror image
_SCATTER = 0.6  # of a patch's side: the range within which that voxel lies
_ISOTROPIC = 0.05  # spacings that differ by less may change places
_AS_FINE = 0.5  # an axis that is coarser by less than this is sometimes turned too
_REPEATS_TO_STRONG = 500  # times that the training has drawn each part of each structure


class Strength(NamedTuple):
    warped: float  # the fraction of patches that are turned and zoomed
    turn: float  # at most, in radians
    zoom: float  # at most, as a logarithm
    contrast: float  # the deviation of the change in brightness, and of that in the contrast's logarithm


# Strong changes help a network that has begun to know its cases by heart, and hold back any other.
_MILD = Strength(warped=0.5, turn=0.3, zoom=0.15, contrast=0.15)
_STRONG = Strength(warped=0.9, turn=0.8, zoom=0.3, contrast=0.25)


class Patches:
    def __init__(self, cache: Cache, plan: Plan, cases: Sequence[int], outlined: np.ndarray) -> None:
        """`outlined (all cases, observers)` says which masks in the cache are there to be learnt."""
        self.cache = cache
        self.plan = plan
        self.cases = np.array(cases)
        self.outlined = outlined
        self.shapes = cache.shapes()
        self.size = (*plan.patch, 1)[:3]
        self.one_sided = [axis for axis, _ in plan.sides]
        self.body_centres: dict[int, np.ndarray] = {}

    def strength(self, steps: int) -> Strength:
        """After so many steps."""
        repeats = steps * self.plan.batch / self._distinct_patches
        return Strength(*np.array(_MILD) + min(repeats / _REPEATS_TO_STRONG, 1) * np.subtract(_STRONG, _MILD))

    @cached_property
    def _distinct_patches(self) -> int:
        """How many it takes to cover the structure in every case."""
        count = 0
        for index in self.cases.tolist():
            if len(marked := self.cache.centres(index)):
                extent = np.ptp(np.unravel_index(marked, self.shapes[index][1:]), axis=1) + 1
                count += int(np.ceil(extent / self.size).prod())
        return max(count, 1)

    def draw(self, count: int, random: np.random.Generator, augment: Strength | None) -> Draw:
        plan = self.plan
        cases = random.choice(self.cases, count)
        crops = [self._crop(index, random) for index in cases.tolist()]
        # Mirroring would swap structures that differ only in their side, so only a lone label gets it.
        if augment and len(plan.labels) == 1:
            crops = [self._mirrored(crop, random) for crop in crops]
        stacked = torch.from_numpy(np.stack(crops)).view(count, -1, *plan.patch)
        images = stacked[:, : plan.inputs].float()
        classes = stacked[:, plan.inputs :].byte()
        outlined = _floats(self.outlined[cases])
        if not augment:
            return Draw(images, classes, outlined)

        warps = [self._warp(random, augment) for _ in range(int(count * augment.warped + random.random()))]
        noise = degrade(images, plan, random)
        log_gain, shift = augment.contrast * random.normal(size=(2, count))
        contrast = _floats([np.exp(log_gain), shift])
        seed = int(random.integers(2**62))
        return Draw(images, classes, outlined, _floats(warps) if warps else None, noise, contrast, seed)

    def _crop(self, index: int, random: np.random.Generator) -> np.ndarray:
        """The scan's channels, those that say where a voxel lies, and each observer's classes."""
        shape = self.shapes[index]
        channels = self.plan.channels
        source = []
        target = []
        for middle, side, length in zip(self._centre(index, random).tolist(), self.size, shape[1:], strict=True):
            start = min(max(int(middle) - side // 2, 0), max(length - side, 0))
            offset = int(random.random() * (side - length + 1)) if side > length else 0
            source.append(slice(start, start + min(side, length)))
            target.append(slice(offset, offset + min(side, length)))
        voxels = self.cache.voxels(index, shape)[:, *source]
        crop = np.zeros((shape[0] + self.plan.inputs - channels, *self.size), np.float16)
        filled = crop[:, *target]
        filled[:channels] = voxels[:channels]
        filled[self.plan.inputs :] = voxels[channels:]
        for k, place in enumerate(self.plan.places(shape[1:], source, lambda: self._body_centre(index)), channels):
            filled[k] = place
        return crop

    def _centre(self, index: int, random: np.random.Generator) -> np.ndarray:
        shape = self.shapes[index][1:]
        anywhere = random.random(3) * shape
        kind = random.random()
        if kind >= _ON_OBJECT + (_ON_TWIN if self.one_sided else 0) or not len(marked := self.cache.centres(index)):
            return anywhere
        voxel = np.unravel_index(marked[random.integers(len(marked))], shape)
        centre = voxel + (random.random(3) - 0.5) * _SCATTER * (np.array(self.size) - 1)
        if kind >= _ON_OBJECT:
            axis = random.choice(self.one_sided)
            centre[axis] = 2 * self._body_centre(index)[axis] - centre[axis]
        return centre

    def _body_centre(self, index: int) -> np.ndarray:
        if index not in self.body_centres:
            self.body_centres[index] = body_centre(self.cache.voxels(index, self.shapes[index])[0])
        return self.body_centres[index]

    def _mirrored(self, crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
        *flips, transposed = random.random(4) < 0.5
        is_isotropic = np.ptp(self.plan.spacing) < _ISOTROPIC * self.plan.spacing[0]
        square = self.plan.dims == 2 and self.size[0] == self.size[1] and is_isotropic
        crop = np.flip(crop, tuple(axis + 1 for axis in range(3) if flips[axis] and axis not in self.one_sided))
        return crop.swapaxes(1, 2) if square and transposed and not self.one_sided else crop

    def _warp(self, random: np.random.Generator, strength: Strength) -> np.ndarray:
        """A turn in the plane of the two finest axes and a zoom, in coordinates from -1 to 1."""
        dims = self.plan.dims
        extent = np.multiply(self.plan.patch, self.plan.spacing)
        a, b = np.argsort(np.multiply(self.plan.spacing, 1 + _AS_FINE * random.random(dims)))[:2]
        angle, zoom = random.uniform(-1, 1, 2) * (strength.turn, strength.zoom)
        turn = np.eye(dims)
        turn[[a, a, b, b], [a, b, a, b]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
        return np.exp(zoom) * turn * extent / extent[:, None]


def _floats(values: object) -> Tensor:
    return torch.from_numpy(np.asarray(values, np.float32))
