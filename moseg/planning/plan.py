"""The plan: what is decided from the data and the machine before training, and how a scan is prepared under it."""

from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import torch
from monai.transforms import NormalizeIntensity
from torch import Tensor

from core.app.errors import InputError
from moseg.io.volume import Volume
from moseg.planning.transforms import Orientation, resample
from moseg.settings import MAX_VOXELS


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
    patch: tuple[int, ...]
    batch: int
    kernels: tuple[tuple[int, ...], ...]  # for each level of the network
    strides: tuple[tuple[int, ...], ...]
    filters: tuple[int, ...]

    @property
    def multiple(self) -> tuple[int, ...]:
        """What the network's input sizes must be divisible by."""
        return tuple(prod(along) for along in zip(*self.strides, strict=True))

    def describe(self) -> str:
        def by(values: tuple[float, ...]) -> str:
            return " x ".join(f"{value:.3g}" for value in values)

        return (
            f"{self.dims}D, spacing {by(self.spacing)} {'px' if self.pictures else 'mm'}, "
            f"{'CT window' if any(self.windows) else 'z-score'}, {self.batch} patches of {by(self.patch)} a step, "
            f"{self.filters[0]} to {self.filters[-1]} filters"
        )

    def require_fits(self, scan: Volume, path: Path) -> None:
        recoloured = self.pictures and {len(scan.data), self.channels} == {1, 3}
        if len(scan.data) != self.channels and not recoloured:
            raise InputError(
                f"{path} has {len(scan.data)} channels but the run was trained on {self.channels}. "
                "Give the same channels; several files go in a table's image columns."
            )
        if scan.affine is None and not self.pictures:
            raise InputError(
                f"{path} has no voxel size, but the run was trained in millimetres. Give NIfTI, NRRD or DICOM."
            )
        if self.dims == 3 and 1 in scan.shape:
            raise InputError(
                f"{path} is a single slice but the run was trained on volumes. Give the whole volume or series."
            )
        if prod(self.working_shape(scan)) > MAX_VOXELS:
            raise InputError(
                f"{path} would be too large at the run's spacing. Check its voxel size, {scan.spacing.round(3)} mm."
            )

    def orientation(self, scan: Volume) -> Orientation:
        return Orientation.of(Volume(scan.data) if self.pictures else scan, self.last_axis)

    def working_shape(self, scan: Volume) -> tuple[int, ...]:
        orientation = self.orientation(scan)
        shape, spacing = (
            orientation.ordered(scan.shape),
            np.ones(3) if self.pictures else orientation.ordered(scan.spacing),
        )
        scales = np.append(spacing[: self.dims] / self.spacing, [1] * (3 - self.dims))
        return tuple(np.maximum(1, (shape * np.where(abs(scales - 1) < 0.02, 1, scales)).round()).astype(int).tolist())

    def prepare(self, scan: Volume) -> Tensor:
        """The network's input, `(channels, x, y, z)`."""
        data = torch.from_numpy(self.orientation(scan).apply(scan.data).astype(np.float32, order="C"))
        if not np.isfinite(scan.data).all():
            finite = data.isfinite()
            data = data.where(finite, data.where(finite, torch.inf).amin((1, 2, 3), keepdim=True)).nan_to_num(posinf=0)
        if len(data) != self.channels:
            data = data.mean(0, keepdim=True).repeat(self.channels, 1, 1, 1)
        for channel, window in zip(data, self.windows, strict=True):
            if window:
                channel.clamp_(*window[:2])
            deviation, mean = (window[3], window[2]) if window else map(float, torch.std_mean(channel, correction=0))
            for part in channel.chunk(1 + channel.numel() // 2**22):  # the transform makes copies
                part.copy_(NormalizeIntensity(np.array(mean), np.array(deviation or 1.0))(part))
        return resample(data, self.working_shape(scan))
