"""The grid that a series' slices lie on: tilted or not, with even or uneven steps."""

from dataclasses import dataclass
from itertools import groupby
from math import ceil
from pathlib import Path

import numpy as np

from core.app.errors import InputError
from moseg.io.dicom.frames import Frame, unit_normal
from moseg.io.volume import affine_from

_ROUNDING = 0.2  # of a voxel: how far a slice may lie from its place on an even grid, as rounded positions do
_GAP = 1.8  # a step this many times its neighbours' has room for a slice
_LEAST_SECTION = 3  # without slice numbers to go by, fewer long steps in a row are taken for missing slices


@dataclass(frozen=True)
class Stack:
    frames: list[Frame]  # in order along the normal
    affine: np.ndarray
    positions: np.ndarray  # each frame's z on the grid

    @property
    def depth(self) -> int:
        return round(self.positions[-1]) + 1


def stack_frames(frames: list[Frame], path: Path) -> Stack:
    """Every frame must have a position. Uneven steps get a grid as fine as the finest of them."""
    axes = np.array([frame.axes for frame in frames])
    sizes = {(frame.header.Rows, frame.header.Columns) for frame in frames}
    if len(sizes) > 1 or np.ptp(axes, axis=0).max() > 1e-3 * max(np.abs(axes).max(), 1):
        raise InputError(f"{path}: the slices differ in orientation or size. Remove the localiser or other odd slices.")
    normal = unit_normal(axes[0])
    corners = np.array([frame.position for frame in frames])
    if len(frames) == 1:
        step = normal * (frames[0].stated_step or 1)
        return Stack(frames, affine_from(np.column_stack([axes[0], step]), corners[0]), np.zeros(1))

    order = (corners @ normal).argsort()
    frames = [frames[k] for k in order]
    corners = corners[order]
    heights = corners @ normal
    gaps = np.diff(heights)
    if gaps.min() < 1e-3:
        raise InputError(
            f"{path}: several slices lie at {heights[gaps.argmin()]:.1f} mm, as echoes or time points do. "
            "Export one of them as a series of its own."
        )
    along = (heights - heights[0]) / (heights[-1] - heights[0])
    positions = np.arange(len(frames), dtype=float)
    if np.abs(along * positions[-1] - positions).max() > _ROUNDING:
        _require_complete(frames, heights, path)
        finest = np.sort(gaps)[1]  # not the one short step where two sections meet
        positions = along * ceil(gaps.sum() / finest - _ROUNDING)
    # The step between positions, not the normal, keeps a tilted gantry's geometry.
    step = (corners[-1] - corners[0]) / positions[-1]
    sideways = corners - corners[0] - along[:, None] * (corners[-1] - corners[0])
    if np.linalg.norm(sideways, axis=1).max() > 0.5 * np.linalg.norm(axes[0], axis=0).min():
        raise InputError(
            f"{path}: the slices are shifted sideways against each other, as separate stacks are. "
            "Export each stack as a series of its own."
        )
    return Stack(frames, affine_from(np.column_stack([axes[0], step]), corners[0]), positions)


def _require_complete(frames: list[Frame], heights: np.ndarray, path: Path) -> None:
    """Tell a protocol with thin and thick sections from a series that has lost slices."""
    gaps = np.diff(heights)
    numbers = np.diff([int(frame.header.get("InstanceNumber") or 0) + frame.index for frame in frames])
    numbered = bool((numbers > 0).all() or (numbers < 0).all())
    long = gaps > _GAP * gaps.min()
    missing = np.flatnonzero(long & (np.abs(numbers) > np.abs(numbers).min())).tolist() if numbered else []

    sections = [list(run) for _, run in groupby(range(len(gaps)), lambda k: round(np.log2(gaps[k] / gaps.min()) * 2))]
    for section in sections:
        beside = [gaps[k] for k in (section[0] - 1, section[-1] + 1) if 0 <= k < len(gaps)]
        short = len(section) < (2 if numbered else _LEAST_SECTION)
        if short and beside and gaps[section[0]] > _GAP * max(beside):
            missing.append(section[0])
    if missing:
        k = min(missing)
        raise InputError(
            f"{path}: a slice is missing between {heights[k]:.1f} and {heights[k + 1]:.1f} mm; the "
            f"others are {np.quantile(gaps, 0.5, method='lower'):.2f} mm apart. Export the whole series again."
        )
