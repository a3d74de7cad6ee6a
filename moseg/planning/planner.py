"""Makes the plan from each case's fingerprint, by rules in the manner of nnU-Net (Isensee et al., 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, prod

import numpy as np

from moseg.planning.centring import centre_reach
from moseg.planning.fingerprint import Fingerprint
from moseg.planning.intensities import ct_window, outlier_limits
from moseg.portable.plan import Plan

_MOST_COARSENED = 4  # times the finest spacing
_LEAST_SIDE = 8  # of a patch, in voxels
_SHORTENING = 0.98  # of a patch's longest side at a time, until it fits
_BATCH = (2, 32)  # at least two for batch norm; more small patches teach no more
_LEAST_LEVELS = 3
_LEAST_POOLED = 7  # voxels along an axis that is still halved
_FEW_SLICES = 8  # thinner volumes are learnt slice by slice
_THIN = 2.0  # pixels of area for each of edge, as in a line 4 wide
_LEAST_CROP = {2: 64, 3: 32}  # voxels: a patch of a centred crop must also show what lies round the finding


@dataclass(frozen=True)
class Budget:
    patch_voxels: int
    step_voxels: int
    filters: tuple[int, ...]
    # Objects thicker than this, in voxels, are learnt on a coarser grid, so that a patch sees them whole.
    thickest: float


SIZES = ("small", "medium", "large")  # each takes five to ten times the work of the one before
_BUDGETS = {
    ("small", 2): Budget(96**2, 8 * 96**2, (16, 32, 64, 96), 8),
    ("small", 3): Budget(48**3, 2 * 40**3, (16, 32, 64, 96), 4),
    ("medium", 2): Budget(160**2, 10 * 160**2, (24, 48, 96, 160, 192), 16),
    ("medium", 3): Budget(72**3, 2 * 72**3, (24, 48, 96, 160, 192), 8),
    ("large", 2): Budget(256**2, 16 * 256**2, (32, 64, 128, 256, 320, 320), 32),
    ("large", 3): Budget(128**3, 2 * 128**3, (32, 64, 128, 256, 320), 16),
}


def bytes_to_train(filters: int, copies: int, outputs: int, labels: int) -> int:
    """For each voxel of a step: the activations and their gradients, in float32, with room to spare."""
    return 4 * (40 * filters * copies + 8 * outputs * (labels + 1))


def make_plan(
    prints: list[Fingerprint],
    labels: tuple[int, ...],
    *,
    size: str = SIZES[0],
    outputs: int = 1,
    copies: int = 1,
    room: float = inf,
    names: Sequence[str] = (),
) -> Plan:
    """`outputs` masks are to come from `copies` networks, within `room` bytes. `names` are the channels'."""
    shapes = np.array([f.shape for f in prints])
    spacings = np.array([f.spacing for f in prints])
    shape = np.median(shapes, 0)
    spacing = np.median(spacings, 0)
    thin = int(shape.argmin())
    dims = 3
    last_axis = 2
    if shape[thin] < _FEW_SLICES or (shapes == 1).any():
        dims = 2
        last_axis = int(np.median([f.axes[thin] for f in prints]))
        shape = np.delete(shape, thin)
        spacing = np.delete(spacing, thin)
    extent = shape * spacing

    budget = _BUDGETS[size, dims]
    thickness = np.median([f.thickness for f in prints if f.thickness] or [0])
    spacing = np.maximum(spacing, min(thickness / budget.thickest, _MOST_COARSENED * spacing.min()))

    step_voxels = int(min(budget.step_voxels, room / bytes_to_train(budget.filters[0], copies, outputs, len(labels))))
    reach = centre_reach([f.radii for f in prints])
    if reach:
        extent = extent.clip(max=np.maximum(2 * reach, _LEAST_CROP[dims] * spacing))
    patch = _patch(extent, spacing, min(budget.patch_voxels, step_voxels // _BATCH[0]))
    kernels, strides = _levels(patch, spacing, len(budget.filters))
    multiple = np.prod(strides, 0)
    sides = tuple((np.round(patch / multiple) * multiple).astype(int).tolist())

    channels = max(len(f.channels) for f in prints)
    # A grey picture among coloured ones has one channel for all three.
    intensities = [[f.channels[k % len(f.channels)] for f in prints] for k in range(channels)]
    windows = tuple(ct_window(own) if _is_ct(prints, k, names) else None for k, own in enumerate(intensities))
    return Plan(
        dims=dims,
        channels=channels,
        labels=labels,
        pictures=prints[0].grid.affine is None,
        last_axis=last_axis,
        spacing=tuple(spacing.tolist()),
        windows=windows,
        limits=tuple(None if window else outlier_limits(own) for window, own in zip(windows, intensities, strict=True)),
        patch=sides,
        batch=int(np.clip(round(step_voxels / prod(sides)), *_BATCH)),
        kernels=kernels,
        strides=strides,
        filters=budget.filters[: len(strides)],
        features=budget.filters[0],
        thin=bool(dims == 2 and 0 < thickness < _THIN * spacing.min()),
        centre_reach=reach,
    )


def _patch(extent: np.ndarray, spacing: np.ndarray, most_voxels: int) -> np.ndarray:
    """As much of the extent as fits, and as nearly a cube in millimetres as it allows."""
    patch = np.maximum(extent / spacing, _LEAST_SIDE)
    while patch.prod() > max(most_voxels, _LEAST_SIDE ** len(patch)):
        patch[np.where(patch > _LEAST_SIDE, patch * spacing, 0).argmax()] *= _SHORTENING
    return patch


def _levels(patch: np.ndarray, spacing: np.ndarray, most: int) -> tuple[tuple[tuple[int, ...], ...], ...]:
    """Kernels and strides. An axis with thick slices is left alone until the others have been pooled to match."""
    strides: list[tuple[int, ...]] = []
    kernels = []
    stride = np.ones(len(patch), int)
    while len(strides) < _LEAST_LEVELS or (len(strides) < most and stride.max() > 1):
        patch = patch / stride
        spacing = spacing * stride
        fine = spacing < 2 * spacing.min()
        kernels.append(tuple(np.where(fine, 3, 1).tolist()))
        strides.append(tuple(stride.tolist()))
        stride = np.where(fine & (patch >= _LEAST_POOLED), 2, 1)
    return tuple(kernels), tuple(strides)


def _is_ct(prints: list[Fingerprint], channel: int, names: Sequence[str]) -> bool:
    if channel < len(names) and names[channel] == "ct" and prints[0].grid.affine is not None:  # as nnU-Net has it
        return True
    return 2 * sum(f.is_ct(channel) for f in prints if f.grid.affine is not None) > len(prints)
