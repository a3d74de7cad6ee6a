"""The plan: what is decided from the data and the machine before training, and how a scan is prepared under it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor

from .midline import body_centre, centre_channel, side_channel
from .normalising import apply_window, apply_z_score
from .resampling import resample
from .voxels import Orientation, Voxels

_SAME_SPACING = 0.02  # resampling by less would only blur


@dataclass(frozen=True)
class Plan:
    dims: int  # of the network; a 2D network takes a volume slice by slice
    channels: int
    labels: tuple[int, ...]
    pictures: bool  # the scans had no geometry, so spacing is in pixels
    last_axis: int  # see Orientation
    spacing: tuple[float, ...]  # one for each of the network's dimensions
    # For a CT channel: low, high, mean and deviation. For any other, None: each scan gets its own z-score.
    windows: tuple[tuple[float, ...] | None, ...]
    limits: tuple[tuple[float, ...] | None, ...]  # for a z-score: beyond what a value is wild; see apply_z_score
    patch: tuple[int, ...]
    batch: int
    kernels: tuple[tuple[int, ...], ...]  # for each level of the network
    strides: tuple[tuple[int, ...], ...]
    filters: tuple[int, ...]
    features: int  # channels that the backbone hands to the head
    sides: tuple[tuple[int, float], ...] = ()  # the axis and the reach of each side channel; see find_sides
    thin: bool = False  # the structure is a web of lines, such as vessels, that are a few pixels wide
    centre_reach: float = 0  # for crops round a finding: where the channel that marks their middle falls to 0
    other_geometry: bool = False  # the networks learnt from scans laid out by `Voxels.other_affine`

    @property
    def inputs(self) -> int:
        """The network's input channels."""
        return self.channels + len(self.sides) + bool(self.centre_reach)

    @property
    def axes(self) -> list[str]:
        """Where each axis of the working grid points: to the patient's right, front or head."""
        return [name for k, name in enumerate("RAS") if k != self.last_axis] + ["RAS"[self.last_axis]]

    @property
    def multiple(self) -> tuple[int, ...]:
        """What the network's input sizes must be divisible by."""
        return tuple(prod(along) for along in zip(*self.strides, strict=True))

    def describe(self) -> str:
        def by(values: tuple[float, ...]) -> str:
            return " x ".join(f"{value:.3g}" for value in values)

        sides = {"R": "left to right", "A": "top to bottom" if self.pictures else "back to front", "S": "foot to head"}
        parts = [
            f"{self.dims}D",
            f"spacing {by(self.spacing)} {'px' if self.pictures else 'mm'}",
            "CT window" if any(self.windows) else "z-score",
            f"{self.batch} patches of {by(self.patch)} a step",
            f"{self.filters[0]} to {self.filters[-1]} filters",
            *(f"one-sided from {sides[self.axes[axis]]}" for axis, _ in self.sides),
        ]
        if self.centre_reach:
            parts.append("crops centred on the structure")
        return ", ".join(parts)

    def can_recolour(self, scan: Voxels) -> bool:
        """A grey picture stands in for a coloured one, and the other way round."""
        return self.pictures and {len(scan.data), self.channels} == {1, 3}

    def _laid_out(self, scan: Voxels) -> Voxels:
        if self.pictures:
            return Voxels(scan.data)
        return Voxels(scan.data, scan.other_affine) if self.other_geometry and scan.other_affine is not None else scan

    def orientation(self, scan: Voxels) -> Orientation:
        return Orientation.of(self._laid_out(scan), self.last_axis)

    def oriented_grid(self, scan: Voxels) -> tuple[np.ndarray, np.ndarray]:
        """The scan's shape and spacing, in the order of the network's axes."""
        orientation = self.orientation(scan)
        return orientation.ordered(scan.shape), orientation.ordered(self._laid_out(scan).spacing)

    def working_shape(self, scan: Voxels) -> tuple[int, ...]:
        shape, spacing = self.oriented_grid(scan)
        scales = np.append(spacing[: self.dims] / self.spacing, [1] * (3 - self.dims))
        return tuple(
            np.maximum(1, (shape * np.where(abs(scales - 1) < _SAME_SPACING, 1, scales)).round()).astype(int).tolist()
        )

    def prepare(self, scan: Voxels) -> Tensor:
        """The network's input, `(inputs, x, y, z)`."""
        return self.with_places(self.resampled(scan))

    def resampled(self, scan: Voxels) -> Tensor:
        """The scan's own channels, normalised and on the working grid."""
        data = torch.from_numpy(self.orientation(scan).apply(scan.data).astype(np.float32, order="C"))
        if scan.data.dtype.kind == "f" and not np.isfinite(data.numpy()).all():
            finite = data.isfinite()
            data = data.where(finite, data.where(finite, torch.inf).amin((1, 2, 3), keepdim=True)).nan_to_num(posinf=0)
        if len(data) != self.channels:
            data = data.mean(0, keepdim=True).repeat(self.channels, 1, 1, 1)
        for channel, window, limits in zip(data, self.windows, self.limits, strict=True):
            if window:
                apply_window(channel, window)
            else:
                apply_z_score(channel, limits)
        return resample(data, self.working_shape(scan))

    def with_places(self, image: Tensor) -> Tensor:
        if self.inputs == self.channels:
            return image
        shape = tuple(image.shape[1:])
        places = self.places(shape, [slice(0, side) for side in shape], lambda: body_centre(image[0].numpy()))
        return torch.cat([image, *(torch.from_numpy(place).expand(1, *shape) for place in places)])

    def places(self, shape: tuple[int, ...], box: list[slice], body: Callable[[], np.ndarray]) -> list[np.ndarray]:
        """The channels that say where a voxel lies, for a box of a prepared scan. `body` finds the body's centre."""
        indices = [np.arange(part.start, part.stop) for part in box]
        channels = [side_channel(axis, reach, body(), indices[axis]) for axis, reach in self.sides]
        if self.centre_reach:
            channels.append(centre_channel(shape, (*self.spacing, 0)[:3], self.centre_reach, indices))
        return channels
